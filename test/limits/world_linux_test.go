package limits

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// patience bounds what should take a moment, on a machine that is very busy.
const patience = 5 * time.Minute

var (
	binary  = flag.String("bridle", "", "test this `binary` in place of a new build")
	scratch string
)

func TestMain(m *testing.M) {
	actAsLauncher()
	var err error
	if scratch, err = os.MkdirTemp("", "bridle"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	if *binary != "" {
		return nil, nil
	}
	return testenv.BuildBridle(scratch, "-ldflags=-s")
})

// world is a user's machine: a workspace, and a home that has their recipe.
type world struct {
	t          testing.TB
	work, home string
	program    string
	caps       caps
	// recipe follows the keys of [model] in the user's recipe.
	recipe string
	// instructions leaves the default guest on.
	instructions bool
}

func newWorld(t testing.TB) *world {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	top := t.TempDir()
	w := &world{
		t: t, work: filepath.Join(top, "work"), home: filepath.Join(top, "home"),
		program: cmp.Or(*binary, filepath.Join(scratch, "bridle")), caps: tightCaps,
	}
	cache, err := os.UserCacheDir()
	check(t, err)
	compiled := filepath.Join(cache, "bridle-test", "wasm") // as in every test, so that a guest is compiled once
	for _, dir := range []string{w.work, filepath.Join(w.home, "cache"), compiled} {
		check(t, os.MkdirAll(dir, 0o700))
	}
	check(t, os.Symlink(compiled, filepath.Join(w.home, "cache", "wasm")))
	w.configure("http://127.0.0.1:1/v1")
	return w
}

// compileGuests fills the cache, since compiling is no part of what is measured.
func compileGuests(t testing.TB) {
	w := newWorld(t)
	w.caps = roomyCaps
	w.succeeds("guest", "inspect", "builtin:clock")
	w.succeeds("guest", "inspect", w.write("g.js", "function pre_prompt() {}"))
}

// configure writes the user's recipe.
func (w *world) configure(model string) {
	w.write("../home/base.toml", fmt.Sprintf("[context]\ninstructions = %t\n[shell]\nconfine = 'external'\n", w.instructions))
	w.write("../home/harness.toml", fmt.Sprintf("extends = ['base.toml']\n[model]\nname = 'test'\nbase_url = %q\nretries = 0\ncontext_window = 100_000_000\n%s\n", model, w.recipe))
}

// write makes a file, given its path from the workspace, and returns its whole path.
func (w *world) write(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.work, name)
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(w.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// writeSized makes a file of just that size, from a head and then a filler. A
// huge one is sparse after its first megabyte.
func (w *world) writeSized(name, head, filler string, size int) string {
	w.t.Helper()
	written := size
	if size > 256*mib {
		written = mib
	}
	path := w.write(name, head+fill(filler, written-len(head)))
	check(w.t, os.Truncate(path, int64(size)))
	return path
}

// outcome is how a process ended.
type outcome struct {
	cost
	// said holds standard error, and then standard output.
	said string
}

// process is a running program.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
	report         *os.File
}

func (w *world) command(stdin io.Reader, args ...string) *process {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	self, err := os.Executable()
	check(w.t, err)
	p := &process{Cmd: exec.CommandContext(ctx, self, append([]string{w.program}, args...)...), t: w.t}
	p.report, err = os.CreateTemp(scratch, "cost")
	check(w.t, err)
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.work + "-user", "BRIDLE_HOME=" + w.home, fmt.Sprintf("%s=%d %d", capVariable, w.caps.memory, w.caps.seconds)}
	p.Dir, p.ExtraFiles, p.WaitDelay = w.work, []*os.File{p.report}, patience
	p.Stdin, p.Stdout, p.Stderr = stdin, &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return p
}

func (p *process) wait() (o outcome) {
	p.t.Helper()
	defer p.report.Close()
	if err := p.Wait(); err != nil {
		p.t.Fatalf("%.80q: %v\n%.2000s", p.Args[1:], err, &p.stderr)
	}
	check(p.t, json.NewDecoder(io.NewSectionReader(p.report, 0, kib)).Decode(&o.cost))
	o.said = p.stderr.String() + p.stdout.String()
	return o
}

func (w *world) run(stdin io.Reader, args ...string) outcome {
	w.t.Helper()
	p := w.command(stdin, args...)
	check(w.t, p.Start())
	return p.wait()
}

// succeeds runs a command that prepares another.
func (w *world) succeeds(args ...string) {
	w.t.Helper()
	if o := w.run(nil, args...); o.Status != 0 {
		w.t.Fatalf("%.80q exited with %d:\n%.2000s", args, o.Status, o.said)
	}
}

// fill repeats a text, and cuts it to a size.
func fill(text string, size int) string { return strings.Repeat(text, size/len(text)+1)[:size] }

// each joins n copies of a format, in which # stands for the copy's number.
func each(n int, format string) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return out.String()
}

// nested puts a core in n pairs of brackets.
func nested(n int, open, core, shut string) string {
	return strings.Repeat(open, n) + core + strings.Repeat(shut, n)
}

// cycle reads as its text, over and over.
type cycle struct {
	text string
	at   int
}

func endless(text string) io.Reader { return &cycle{text: strings.Repeat(text, 32*kib/len(text)+1)} }

func (c *cycle) Read(p []byte) (int, error) {
	n := copy(p, c.text[c.at:])
	c.at = (c.at + n) % len(c.text)
	return n, nil
}

// sized streams just size bytes: a head, a filler and a tail.
func sized(size int, head, filler, tail string) io.Reader {
	return io.MultiReader(strings.NewReader(head), io.LimitReader(endless(filler), int64(size-len(head)-len(tail))), strings.NewReader(tail))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
