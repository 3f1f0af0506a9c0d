package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/recipe"
)

// grace is how long a process gets at each step of being stopped.
const grace = 500 * time.Millisecond

// stdio is the link to a server on standard input and output. The SDK's own
// would fail on a banner, and leave the server's children running.
type stdio struct {
	conn    *conn
	timeout time.Duration
	cmd     *exec.Cmd
	group   *group
	stdin   io.WriteCloser
	writing sync.Mutex
	stdout  *os.File
	lines   *bufio.Scanner
	// said holds the end of standard error, and of the output that was no message.
	said tail
	// exited is closed when the process and its children are gone.
	exited  chan struct{}
	cutOnce sync.Once
}

func (c *conn) spawn(spec recipe.Server, opts Options) (_ link, err error) {
	cmd := exec.Command(spec.Command[0]) //nolint:noctx // cut stops it, with its children
	for _, arg := range spec.Command[1:] {
		cmd.Args = append(cmd.Args, c.vars.expand(arg))
	}
	p := &stdio{conn: c, timeout: spec.Timeout, cmd: cmd, exited: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = opts.Dir, c.vars.environment(spec.Env, opts.Withheld), &p.said, grace
	if err := errors.Join(cmd.Err, c.vars.err); err != nil {
		return nil, err
	}
	// With StdoutPipe, Wait would throw away the last answer.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Stdout = theirs
	if p.stdin, err = cmd.StdinPipe(); err == nil {
		p.group, err = startGroup(cmd)
	}
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	p.stdout, p.lines = stdout, bufio.NewScanner(metered{stdout, c.meter})
	p.lines.Buffer(make([]byte, 64<<10), allowance)
	p.lines.Split(longLines())
	go func() {
		_ = cmd.Wait() // Read tells how it ended
		p.group.close()
		close(p.exited)
		time.AfterFunc(patience, p.cut) // a child that left the group may hold the pipe open
	}()
	return p, nil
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

// Connect returns the process, which is running already.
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
		_, _ = fmt.Fprintf(&p.said, "%s\n", line[:min(len(line), tailSize)])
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
		defer time.AfterFunc(p.timeout+patience, func() { p.conn.end(errHung) }).Stop()
		p.writing.Lock()
		defer p.writing.Unlock()
		_, err := p.stdin.Write(append(data, '\n'))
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
	go p.cut() // the SDK holds a lock
	return nil
}

// exitError says how a process ended, and what it last said.
type exitError struct{ error }

// ending explains why a pipe has closed.
func (p *stdio) ending() error {
	if !p.exitsWithin(patience) {
		return exitError{p.annotate(errors.New("it closed its input or output"))}
	}
	return exitError{p.annotate(fmt.Errorf("it ended with %s", p.cmd.ProcessState))}
}

func (p *stdio) annotate(err error) error {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	if said := p.said.String(); said != "" {
		return fmt.Errorf("%w; its last output was:\n%s", err, said)
	}
	return err
}

// cut asks the process to go, each time more firmly.
func (p *stdio) cut() {
	p.cutOnce.Do(func() {
		_ = p.stdin.Close() // Wait may have closed it
		if !p.exitsWithin(grace) {
			p.group.terminate()
		}
		if !p.exitsWithin(grace) {
			_ = p.cmd.Process.Kill() // it may just have gone
		}
		<-p.exited
		_ = p.stdout.Close() // it was only read
	})
}

func (p *stdio) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

const tailSize = 1500

// tail keeps the last lines written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.cut || len(t.data)+len(p) > tailSize
	t.data = append(t.data, p[max(0, len(p)-tailSize):]...)
	t.data = t.data[max(0, len(t.data)-tailSize):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.data)
	if t.cut { // half a line may be half a secret, which would not be recognised
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSpace(text)
}
