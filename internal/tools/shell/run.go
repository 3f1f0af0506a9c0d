package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/tools/network"
)

// command is a call as the rules judged it.
type command struct {
	Options
	rules       *rule.Set
	text        string
	confinement cmdline.Confinement
	timeout     time.Duration // or 0 for none
	background  bool
	effects     []abi.Effect
	// link and clock are set by attach.
	link  *network.Link
	clock *process.Clock
	// addresses are where the user reaches a job.
	addresses []string
	// sandbox is set once a confined command has been given one.
	sandbox *confine.Sandbox
	// started holds the same for other goroutines, and for each copy of the command.
	started *atomic.Pointer[confine.Sandbox]
	args    arguments
}

// shields reports whether the command cannot have changed a path. A confined one that has not started has changed none.
func (c command) shields(path string) bool {
	sandbox := c.started.Load()
	return c.confinement == cmdline.Sandboxed && (sandbox == nil || sandbox.Shields(path))
}

// attach gives the command its network, before it runs.
func (c *command) attach(ctx context.Context) {
	c.clock = new(process.Clock)
	from := c.Network
	if c.confinement != cmdline.Sandboxed {
		from = nil
	}
	c.link = from.Attach(ctx, network.Process{Caller: "shell", Command: c.text, Effects: c.effects, Lasting: c.background, Clock: c.clock})
}

// run runs the command to its end, and closes its link. Its error is for the model to read.
func (c *command) run(ctx context.Context, out io.Writer) error {
	defer c.link.Close()
	if c.timeout > 0 {
		reason := fmt.Sprintf("timed out after %g s, and was stopped; timeout_seconds can be up to %d", c.timeout.Seconds(), maxSeconds)
		var cancel context.CancelFunc
		ctx, cancel = c.clock.WithTimeoutCause(ctx, c.timeout, process.Stopped(reason))
		defer cancel()
	}
	p, err := c.start(ctx, out)
	switch {
	case err == nil:
		return p.Wait()
	case ctx.Err() != nil:
		return process.Reason(ctx)
	}
	return err
}

func (c *command) start(ctx context.Context, out io.Writer) (*process.Process, error) {
	shell, err := findShell()
	if err != nil {
		return nil, err
	}
	cmd := process.Command{
		Args: []string{shell, "-c", "--", c.text}, Dir: c.rules.Workspace.Dir, Env: c.environment(), Stdout: out, Stderr: out,
		Limits:   &c.Limits,
		Launcher: shell, // another shell might drop variables with odd names
	}
	if c.confinement == cmdline.Sandboxed {
		if err := c.confine(ctx, &cmd, nil); err != nil {
			return nil, err
		}
	}
	p, err := process.Start(ctx, cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	return p, nil
}

// confine gives cmd its sandbox, and the variables that go with that. It serves commands,
// jobs and MCP servers alike.
func (c *command) confine(ctx context.Context, cmd *process.Command, server *confine.Server) error {
	cache, err := confine.CacheFolder(c.CacheDir, c.rules.Workspace)
	if err != nil {
		return fmt.Errorf("cannot make the cache folder, so nothing ran: %w", err)
	}
	c.sandbox, err = confine.New(ctx, confine.Options{
		Rules: c.rules, Network: c.link.Machine, Loopback: c.link.Loopback, ProxyPort: c.link.ProxyPort, Lasting: c.background, Cache: cache,
		Command: c.text, Server: server,
	})
	if err != nil {
		return fmt.Errorf("cannot set up the OS sandbox, so nothing ran: %w", err)
	}
	c.started.Store(c.sandbox)
	cmd.Sandbox = c.sandbox
	cmd.Env = slices.Concat(cmd.Env, c.sandbox.Env, c.link.Env)
	return nil
}

func findShell() (string, error) {
	for _, name := range []string{"bash", "sh"} {
		if path := process.Find(name); path != "" {
			return path, nil
		}
	}
	if _, err := os.Stat("/bin/sh"); err != nil {
		return "", errors.New("neither bash nor sh is on PATH, so nothing ran; on Windows, Git brings a bash")
	}
	return "/bin/sh", nil
}

// The end of a command's output, where it says what went wrong, gets more room.
const (
	headBytes = 300_000
	tailBytes = 700_000
)

// slack is how far a cut moves to reach the end of a line. Whole lines read
// better, and half a secret would get past a hook that knows the whole.
const slack = 20_000

func newOutput() *process.Buffer { return &process.Buffer{Head: headBytes, Tail: tailBytes} }

// cutUnfinished splits off a short last line that has no end yet.
func cutUnfinished(out process.Text) (finished process.Text, line string) {
	last := &out.Head
	if out.Cut > 0 {
		last = &out.Tail
	}
	end := strings.LastIndexByte(*last, '\n') + 1
	if end > 0 && len(*last)-end <= slack {
		*last, line = (*last)[:end], (*last)[end:]
	}
	return out, line
}

// render returns output as plain text, and says how much of it was cut.
func render(out process.Text) string {
	head, tail := out.Head, out.Tail
	if out.Cut == 0 {
		return plain(head)
	}
	total := out.Cut + int64(len(head)+len(tail))
	if i := strings.LastIndexByte(head, '\n'); i >= headBytes-slack {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail[:slack], '\n'); i >= 0 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[… %d of %d bytes cut; filter the output, or send it to a file, to see them …]\n%s",
		plain(head), total-int64(len(head)+len(tail)), total, plain(tail))
}

var (
	// terminalControls matches escape sequences, and then any other control but \t, \n and \r.
	terminalControls = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]`)
	lineEnd          = lazy.Regexp(`\r+\n`)
	// javaNotice is what each Java prints of the options that name the proxy to it.
	javaNotice = lazy.Regexp(`(?m)^Picked up JAVA_TOOL_OPTIONS: .*-Dhttp\.nonProxyHosts=.*\n`)
	// redrawn matches a line that was written over three times or more, as a progress bar is.
	redrawn = lazy.Regexp(`(?:[^\r\n]+\r+){3,}[^\r\n]*`)
)

// plain returns valid UTF-8 that moves no cursor. Carriage returns and NULs
// end lines, so that nothing is overwritten or run together. Of a progress bar, only the last state stays.
func plain(text string) string {
	text = strings.ToValidUTF8(text, "?")
	// Most output has no control, and the expression is slow on a megabyte.
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		text = terminalControls().ReplaceAllString(text, "")
	}
	if strings.Contains(text, "Picked up JAVA") {
		text = javaNotice().ReplaceAllString(text, "")
	}
	if strings.Contains(text, "\r") {
		text = redrawn().ReplaceAllStringFunc(lineEnd().ReplaceAllString(text, "\n"), lastState)
	}
	return strings.TrimRight(strings.NewReplacer("\r", "\n", "\x00", "\n").Replace(text), "\n")
}

// lastState says how much it leaves out, since the line may be a file whose lines all end in \r.
func lastState(line string) string {
	states := slices.DeleteFunc(strings.Split(line, "\r"), func(state string) bool { return strings.TrimSpace(state) == "" })
	if len(states) < 2 {
		return strings.Join(states, "")
	}
	return fmt.Sprintf("[… %d earlier states of this line, ended by \\r …] %s", len(states)-1, states[len(states)-1])
}
