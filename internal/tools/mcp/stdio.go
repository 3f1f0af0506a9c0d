package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
)

// tailSize is how much of a server's last output an error shows.
const tailSize = 1500

// stdio is the link to a server on standard input and output. The SDK's own
// would fail on a banner, and leave the server's children running.
type stdio struct {
	conn    *conn
	timeout time.Duration
	server  *process.Process
	writing sync.Mutex
	lines   *bufio.Scanner
	// log holds the end of standard error, and of the output that was no message.
	log *process.Buffer
}

func (c *conn) openStdio() (link, error) {
	spec := c.spec
	args := []string{spec.Command[0]}
	for _, arg := range spec.Command[1:] {
		args = append(args, c.vars.expand(arg))
	}
	named := c.vars.environment(spec.Env)
	if c.vars.err != nil {
		return nil, c.vars.err
	}
	log := &process.Buffer{Tail: tailSize}
	cmd := process.Command{
		Args: args, Dir: c.rules.Workspace.Root, Env: inherited(c.opts.Shell.Withheld), Stderr: log, Server: true, Limits: &c.opts.Shell.Limits,
	}
	if !c.standing.confined {
		cmd.Env = append(cmd.Env, named...)
	} else if err := c.confine(&cmd, named); err != nil {
		return nil, err
	}
	ended := func() {}
	if lasting := c.opts.Shell.Lasting; lasting != nil && c.standing.writes {
		ended = lasting("", rule.MCPPrefix+spec.Name, nil, c.shields)
	}
	// The connection's end must not kill the server: stop gives it time.
	server, err := process.Start(context.Background(), cmd)
	if err != nil {
		ended()
		if c.network != nil {
			c.network.Close()
		}
		return nil, err
	}
	lines := bufio.NewScanner(metered{server.Out, c.meter})
	lines.Buffer(make([]byte, 64<<10), maxTraffic)
	lines.Split(longLines())
	go func() {
		_ = server.Wait()                      // Read tells how it ended
		time.AfterFunc(shortWait, server.Stop) // a child that left the group may hold the pipe open
		ended()
	}()
	return &stdio{conn: c, timeout: spec.Timeout, server: server, lines: lines, log: log}, nil
}

// longLines is bufio.ScanLines that does not search a line again as it grows.
func longLines() bufio.SplitFunc {
	var searched int
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// Connect has nothing to do, as the server is running already.
func (p *stdio) Connect(context.Context) (sdk.Connection, error) { return p, nil }

// SessionID is empty: only HTTP has sessions.
func (*stdio) SessionID() string { return "" }

// Read returns the next message, and passes over banners and stray logs.
func (p *stdio) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		line := p.lines.Bytes()
		// What a server prints with no newline ends up in front of its next message.
		if i := bytes.IndexByte(line, '{'); i >= 0 {
			if msg, err := jsonrpc.DecodeMessage(bytes.Clone(line[i:])); err == nil {
				return msg, nil
			}
		}
		_, _ = fmt.Fprintf(p.log, "%s\n", line[:min(len(line), tailSize)])
	}
	if err := p.lines.Err(); errors.Is(err, errFlood) || errors.Is(err, bufio.ErrTooLong) {
		return nil, errFlood
	}
	return nil, p.ending()
}

// Write sends a message, and stops waiting for the server to take it when ctx ends.
func (p *stdio) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() {
		defer time.AfterFunc(p.timeout+shortWait, func() { p.conn.end(errHung) }).Stop()
		p.writing.Lock()
		defer p.writing.Unlock()
		_, err := p.server.In.Write(append(data, '\n'))
		written <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-written:
		if err != nil {
			return p.ending()
		}
		return nil
	}
}

// Close stops the process.
func (p *stdio) Close() error {
	go p.stop() // the SDK holds a lock
	return nil
}

// exitError says how a process ended, and what it last said.
type exitError struct{ error }

// ending explains why a pipe has closed.
func (p *stdio) ending() error {
	if !p.server.EndsWithin(shortWait) {
		return exitError{p.annotate(errors.New("it closed its input or output"))}
	}
	return exitError{p.annotate(fmt.Errorf("it ended with %w", cmp.Or(p.server.Wait(), errors.New("exit status 0"))))}
}

func (p *stdio) annotate(err error) error {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	log := p.log.Text()
	text := log.Head
	if log.Cut > 0 { // half a line may be half a secret, which would not be recognised
		_, text, _ = strings.Cut(log.Tail, "\n")
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return err
	}
	return fmt.Errorf("%w; its last output was:\n%s", err, text)
}

func (p *stdio) stop() { p.server.Stop() }
