package faults

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// patience bounds what should take a moment, on a machine that is very busy.
const patience = 2 * time.Minute

var scratch string

// The tests run one at a time, because each takes every orphan for its own.
func TestMain(m *testing.M) {
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err == nil {
		scratch, err = os.MkdirTemp("", "bridle")
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return testenv.BuildBridle(scratch)
})

// world is a user's machine. When the test ends, no process may be left on it.
type world struct {
	*ht.World
	t    *testing.T
	home string
	// within comes before each command line, to run it in a namespace.
	within []string
	// told holds the events that any process has printed.
	told []event.Event
}

func newWorld(t *testing.T, setup ht.Setup) *world {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	w := &world{World: ht.Prepare(t, setup), t: t}
	w.home = w.Options.DataDir
	t.Cleanup(w.awaitOrphans)
	return w
}

// awaitOrphans fails the test, and ends them, if orphans do not end by themselves.
func (w *world) awaitOrphans() {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for {
			if _, err := unix.Wait4(-1, nil, 0, nil); err == unix.ECHILD {
				return
			}
		}
	}()
	for wait := 20 * time.Second; ; wait = time.Second {
		select {
		case <-gone:
			return
		case <-time.After(wait):
		}
		files, _ := filepath.Glob("/proc/[0-9]*/status")
		for _, file := range files {
			if status, _ := os.ReadFile(file); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) {
				line, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
				w.t.Errorf("a process is left: %.200q", line)
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
	}
}

// process is a running bridle.
type process struct {
	*exec.Cmd
	w      *world
	stdout *bufio.Reader
	stderr strings.Builder
	said   strings.Builder
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	line := append(append(w.within[:len(w.within):len(w.within)], filepath.Join(scratch, "bridle")), args...)
	p := &process{Cmd: exec.CommandContext(ctx, line[0], line[1:]...), w: w}
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(filepath.Dir(w.home), "home"), "BRIDLE_HOME=" + w.home}
	p.Dir, p.Stderr, p.WaitDelay = w.Workspace, &p.stderr, patience
	stdout, err := p.StdoutPipe()
	check(w.t, err)
	p.stdout = bufio.NewReader(stdout)
	check(w.t, p.Start())
	return p
}

// turn starts a turn, whose events are printed.
func (w *world) turn(args ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"run", "--json", "--recipe", w.Options.Recipe}, args...)...)
}

// next reads a line. It returns the event if that is one, and false at the end.
func (p *process) next() (e event.Event, more bool) {
	line, err := p.stdout.ReadBytes('\n')
	p.said.Write(line)
	if json.Unmarshal(line, &e) == nil && e.Seq > 0 {
		p.w.told = append(p.w.told, e)
	}
	return e, err == nil
}

// wait returns the exit status, which is -1 after a kill.
func (p *process) wait() int {
	for more := true; more; {
		_, more = p.next()
	}
	_ = p.Wait() // the status says it
	return p.ProcessState.ExitCode()
}

// succeeds returns the output.
func (p *process) succeeds() string {
	p.w.t.Helper()
	if status := p.wait(); status != 0 {
		p.w.t.Fatalf("%q exited with %d:\n%s", p.Args, status, &p.stderr)
	}
	return p.said.String()
}

// fails checks the exit status, and that the message has each of the parts.
func (p *process) fails(status int, parts ...string) {
	p.w.t.Helper()
	if got := p.wait(); got != status {
		p.w.t.Errorf("%q exited with %d, want %d:\n%s", p.Args, got, status, &p.stderr)
	}
	p.w.t.Log(strings.TrimSpace(p.stderr.String()))
	ht.Contains(p.w.t, p.stderr.String(), parts...)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs a model that reports its usage, which spares each process the loading of a tokenizer.
func serve(t *testing.T, answer func(n int, body []byte) modeltest.Reply) *modeltest.Server {
	return modeltest.StartFunc(t, func(n int, body []byte) modeltest.Reply {
		reply := answer(n, body)
		reply.Usage = &event.Usage{Input: 1000, Output: 10}
		return reply
	})
}
