//go:build unix

package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(dir, launcher, text string) Command {
	return Command{Args: []string{"sh", "-c", text}, Dir: dir, Env: Inherit("PATH"), Launcher: launcher}
}

func startServer(t *testing.T, c Command) (*Process, error) {
	c.Server = true
	return Start(t.Context(), c)
}

// bothWays runs a test with a launcher and without one.
func bothWays(t *testing.T, test func(t *testing.T, launcher string)) {
	t.Parallel()
	for name, launcher := range map[string]string{"direct": "", "launched": "/bin/sh"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, launcher)
		})
	}
}

// witness is a folder with a named pipe, which reads as ended only when all that opened it are dead.
type witness struct {
	*testing.T
	dir  string
	pipe *os.File
}

func newWitness(t *testing.T) *witness {
	w := &witness{T: t, dir: t.TempDir()}
	must(t, syscall.Mkfifo(filepath.Join(w.dir, "fifo"), 0o600))
	return w
}

// opened waits until a script opens the pipe.
func (w *witness) opened() {
	pipe, err := os.Open(filepath.Join(w.dir, "fifo"))
	must(w.T, err)
	w.pipe = pipe
	w.Cleanup(func() { pipe.Close() })
}

// gone waits until nobody has the pipe open, and returns what was written to it.
func (w *witness) gone() string {
	written, err := io.ReadAll(w.pipe)
	must(w.T, err)
	return string(written)
}

func TestStreamsAndStatus(t *testing.T) {
	bothWays(t, func(t *testing.T, launcher string) {
		out := &Buffer{Head: 100}
		c := script("/", launcher, "cat; echo b >&2; pwd; exit 3")
		c.Input, c.Stdout, c.Stderr = "a\n", out, out
		p, err := Start(t.Context(), c)
		must(t, err)
		err = p.Wait()
		if got := out.Text().Head; got != "a\nb\n/\n" || err == nil || err.Error() != "exit status 3" {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestTheEnvironmentIsExact(t *testing.T) {
	for want, env := range map[string][]string{"": nil, "odd.name=2\n": {"odd.name=1", "odd.name=2"}} {
		got, err := Output(t.Context(), Command{Args: []string{"env"}, Env: env})
		if err != nil || got.Head != want {
			t.Errorf("got %q and %v, want %q", got.Head, err, want)
		}
	}
}

func TestChildrenEndWithTheProgram(t *testing.T) {
	bothWays(t, func(t *testing.T, launcher string) {
		w := newWitness(t)
		p, err := Start(t.Context(), script(w.dir, launcher, "exec 3> fifo; sleep 600 &"))
		must(t, err)
		w.opened()
		must(t, p.Wait())
		w.gone()
	})
}

func TestTheEndOfTheContextKills(t *testing.T) {
	bothWays(t, func(t *testing.T, launcher string) {
		for cause, want := range map[error]error{Stopped("why"): Stopped("why"), io.EOF: ErrCancelled} {
			w := newWitness(t)
			ctx, cancel := context.WithCancelCause(t.Context())
			c := script(w.dir, launcher, "trap '' TERM; sleep 600 > fifo & wait")
			p, err := Start(ctx, c)
			must(t, err)
			w.opened()
			cancel(cause)
			if err := p.Wait(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			w.gone()
			if _, err := Start(ctx, c); !errors.Is(err, want) {
				t.Errorf("a start after the end: got %v, want %v", err, want)
			}
		}
	})
}

func TestAChildThatLeftTheGroupIsNotAwaited(t *testing.T) {
	if Find("setsid") == "" {
		t.Skip("this system has no setsid")
	}
	t.Parallel()
	got, err := Output(t.Context(), script(newWitness(t).dir, "", `setsid sh -c 'echo $$; : > fifo; exec sleep 600' & cat fifo`))
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(got.Head))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
}

// notesTerm is a server that ignores its input, says when it has had SIGTERM, and goes on.
const notesTerm = `trap 'echo term' TERM; exec > fifo; while :; do sleep 600 & wait; done`

// TestNothingOutlivesBridle runs itself as the Bridle that is killed.
func TestNothingOutlivesBridle(t *testing.T) {
	if dir := os.Getenv("KILLED_IN"); dir != "" {
		c := script(dir, os.Getenv("LAUNCHER"), notesTerm)
		if os.Getenv("AS_SERVER") == "true" {
			s, err := startServer(t, c)
			must(t, err)
			must(t, s.Wait())
		}
		_, err := Output(t.Context(), c)
		t.Fatal(err)
	}
	name := t.Name()
	bothWays(t, func(t *testing.T, launcher string) {
		for asServer, want := range map[string]string{"true": "term\n", "false": ""} {
			w := newWitness(t)
			bridle := exec.Command(os.Args[0], "-test.run=^"+name+"$")
			bridle.Env = append(os.Environ(), "KILLED_IN="+w.dir, "LAUNCHER="+launcher, "AS_SERVER="+asServer)
			must(t, bridle.Start())
			w.opened()
			must(t, bridle.Process.Kill())
			_ = bridle.Wait() // it says that it was killed
			if got := w.gone(); got != want {
				t.Errorf("as a server, %s: got %q, want %q", asServer, got, want)
			}
		}
	})
}

// Git has no watchdog on Linux. This test too runs itself as the Bridle that is killed.
func TestGitDoesNotOutliveBridle(t *testing.T) {
	if dir := os.Getenv("KILLED_IN"); dir != "" {
		c := Git("git")
		c.Args, c.Dir = []string{"/bin/sh", "-c", "exec " + Find("sleep") + " 600 > fifo"}, dir
		_, err := Output(t.Context(), c)
		t.Fatal(err)
	}
	t.Parallel()
	w := newWitness(t)
	bridle := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	bridle.Env = append(os.Environ(), "KILLED_IN="+w.dir)
	must(t, bridle.Start())
	w.opened()
	must(t, bridle.Process.Kill())
	_ = bridle.Wait() // it says that it was killed
	w.gone()
}

func TestAServerIsAskedBeforeItIsKilled(t *testing.T) {
	bothWays(t, func(t *testing.T, launcher string) {
		for text, want := range map[string]string{
			"exec > fifo; cat; echo end of input": "end of input\n",
			notesTerm:                             "term\n",
			// The wrapper dies at once, and the server behind it needs a moment.
			`sh -c "trap 'sleep 0.05; echo saved; exit' TERM; exec > fifo; sleep 600 & wait"; :`: "saved\n",
		} {
			w := newWitness(t)
			c := script(w.dir, launcher, text)
			c.Stderr = io.Discard
			s, err := startServer(t, c)
			must(t, err)
			w.opened()
			s.Stop()
			s.Stop()
			if got := w.gone(); got != want {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	})
}

func TestAServersLastAnswerOutlastsIt(t *testing.T) {
	bothWays(t, func(t *testing.T, launcher string) {
		s, err := startServer(t, script("", launcher, `read -r line; echo "$line?"`))
		must(t, err)
		defer s.Stop()
		_, err = io.WriteString(s.In, "hello\n")
		must(t, errors.Join(err, s.Wait()))
		if got, err := bufio.NewReader(s.Out).ReadString('\n'); got != "hello?\n" {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

// fakeSandbox puts a program in the place of the command's, and fails to close.
type fakeSandbox struct {
	outer  Command
	closed int
}

var errSandbox = errors.New("the sandbox's error")

func (s *fakeSandbox) Wrap(c Command) Command {
	c.Args, c.Files, c.Launcher = s.outer.Args, s.outer.Files, s.outer.Launcher
	return c
}

func (s *fakeSandbox) Close() error {
	s.closed++
	return errSandbox
}

func TestASandboxIsClosedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "passed")
	must(t, os.WriteFile(path, []byte("from a file"), 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	for want, outer := range map[string]Command{
		"from a file":               {Args: []string{"sh", "-c", "cat <&" + strconv.Itoa(FirstFile)}, Files: []*os.File{file}, Launcher: "/bin/sh"},
		"first line\nthe sandbox":   {Args: []string{"sh", "-c", "echo first line >&2; echo second >&2; exit 1"}},
		"executable file not found": {Args: []string{"no-such-program"}},
		"no such file":              {Args: []string{"/no/such/program"}},
	} {
		s := &fakeSandbox{outer: outer}
		got, err := Output(t.Context(), Command{Args: []string{"true"}, Env: Inherit("PATH"), Sandbox: s})
		if s.closed != 1 || !errors.Is(err, errSandbox) || !strings.Contains(got.Head+err.Error(), want) {
			t.Errorf("closed %d times, with %q and %v, want %q", s.closed, got.Head, err, want)
		}
	}
}

func TestOutputHasLimits(t *testing.T) {
	got, err := Output(t.Context(), script("", "", "head -c 3000000 /dev/zero"))
	if err != nil || len(got.Head) != maxOutput || got.Cut != 3000000-maxOutput {
		t.Errorf("kept %d bytes and cut %d: %v", len(got.Head), got.Cut, err)
	}
	ctx, cancel := WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Output(ctx, script("", "", "echo busy >&2; sleep 600"))
	if err == nil || err.Error() != "it gave no answer within 50ms" {
		t.Errorf("got %v", err)
	}
}

func TestFindPassesOverUntrustedFolders(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range []string{"work", "linked", "system"} {
		must(t, os.Mkdir(filepath.Join(top, dir), 0o700))
	}
	must(t, errors.Join(os.WriteFile(top+"/work/tool", nil, 0o700), os.Symlink("../work/tool", top+"/linked/tool"), os.WriteFile(top+"/system/tool", nil, 0o700)))
	t.Chdir(top)
	t.Setenv("PATH", "work:"+top+"/work:"+top+"/linked:"+top+"/system")
	for untrusted, want := range map[string]string{"/": top + "/work/tool", top + "/work": top + "/system/tool", top: ""} {
		if got := Find("tool", untrusted); got != want {
			t.Errorf("without %s: got %q, want %q", untrusted, got, want)
		}
	}
}

func FuzzBuffer(f *testing.F) {
	f.Add("abcdefg", uint8(5), uint8(4), uint8(6))
	f.Add("ab", uint8(2), uint8(0), uint8(4))
	f.Add("ab", uint8(9), uint8(3), uint8(0))
	f.Fuzz(func(t *testing.T, chunk string, times, head, tail uint8) {
		b := &Buffer{Head: int(head), Tail: int(tail)}
		for range times {
			if _, err := b.Write([]byte(chunk)); err != nil || len(b.tail) > 2*b.Tail {
				t.Fatalf("holds %d bytes: %v", len(b.tail), err)
			}
		}
		all := strings.Repeat(chunk, int(times))
		want := Text{Head: all}
		if cut := len(all) - b.Head - b.Tail; cut > 0 {
			want = Text{Head: all[:b.Head], Tail: all[b.Head+cut:], Cut: int64(cut)}
		}
		if got := b.Text(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
