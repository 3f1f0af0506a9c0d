package process

import (
	"context"
	"errors"
	"os"
)

// Server is a program that Bridle talks to over its standard input and output.
// If Bridle dies, a server gets SIGTERM a second before it is killed.
type Server struct {
	*Process
	// In leads to its input. Out can be read even after its end, until [Server.Stop].
	In, Out *os.File
}

func (c Command) isServer() bool { return c.stdin != nil }

// StartServer is [Start] with pipes in place of the command's Input and Stdout.
// The caller must call [Server.Stop].
func StartServer(ctx context.Context, c Command) (*Server, error) {
	var s Server
	var inErr, outErr error
	c.stdin, s.In, inErr = os.Pipe()
	s.Out, c.stdout, outErr = os.Pipe()
	defer c.stdin.Close()
	defer c.stdout.Close()
	err := errors.Join(inErr, outErr)
	if err == nil {
		s.Process, err = Start(ctx, c)
	} else if c.Sandbox != nil {
		err = errors.Join(err, c.Sandbox.Close())
	}
	if err != nil {
		s.In.Close()
		s.Out.Close()
		return nil, err
	}
	return &s, nil
}

// Stop closes the server's input, then sends SIGTERM, and then kills it, with a pause
// between the steps. It returns when the server is gone. It may be called more than once.
func (s *Server) Stop() {
	s.In.Close()
	if !s.EndsWithin(grace) {
		s.group.terminate()
	}
	if !s.EndsWithin(grace) {
		_ = s.cmd.Process.Kill() // it may just have ended
	}
	<-s.done
	s.Out.Close()
}
