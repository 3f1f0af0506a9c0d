//go:build unix

package terminal

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

var screens = flag.Bool("screens", false, "log each screen that a test waited for")

// scratch holds the binary, and tmux's sockets, whose paths must be short.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "bridle"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return testenv.BuildBridle(scratch)
})

func binary(t testing.TB) string {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(scratch, "bridle")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pane is bridle in a tmux of its own, 80 columns by 24 rows.
type pane struct {
	*hosttest.World
	t   *testing.T
	dir string
	env []string
}

// prepare makes a workspace, a recipe and a model.
func prepare(t *testing.T, setup hosttest.Setup, env ...string) *pane {
	t.Helper()
	testenv.Need(t, "tmux")
	binary(t)
	t.Parallel()
	w := hosttest.Prepare(t, setup)
	return &pane{World: w, t: t, env: append(env,
		"PATH="+os.Getenv("PATH"), "HOME="+filepath.Dir(w.Workspace), "BRIDLE_HOME="+w.Options.DataDir, "LC_ALL=C.UTF-8")}
}

func open(t *testing.T, setup hosttest.Setup, env ...string) *pane {
	t.Helper()
	p := prepare(t, setup, env...)
	p.start()
	p.see("workspace-write")
	return p
}

// session runs bridle as a shell would, and then says how it left the terminal.
const session = `before=$(stty -g)
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@"
status=$?
[ "$before" = "$(stty -g)" ] && echo "exit $status, restored" || echo "exit $status, broken"
exec cat`

func (p *pane) start(args ...string) {
	p.t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	check(p.t, err)
	p.dir = dir
	command := []string{"-f", os.DevNull, "start-server", ";", "set", "-g", "status", "off", ";", "new-session", "-d", "-x", "80", "-y", "24", "-c", p.Workspace}
	command = append(command, "sh", "-c", session, dir, binary(p.t), "--recipe", p.Options.Recipe)
	p.tmux(append(append(command, args...), ";", "pipe-pane", "cat >"+filepath.Join(dir, "output"))...)
	p.t.Cleanup(func() {
		pid := p.pid(dir)
		_ = exec.Command("tmux", "-S", filepath.Join(dir, "socket"), "kill-server").Run() // a test may have done so
		p.until("bridle to end", func() bool { return ended(pid) })
	})
}

func (p *pane) pid(dir string) int {
	pid, err := strconv.Atoi(strings.TrimSpace(p.read(filepath.Join(dir, "pid"))))
	check(p.t, err)
	return pid
}

// ended also counts a process that nobody has reaped.
func ended(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return strings.Contains(string(stat), ") Z ")
	}
	return exec.Command("ps", "-p", strconv.Itoa(pid)).Run() != nil
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-S", filepath.Join(p.dir, "socket")}, args...)...)
	cmd.Env = p.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// bridle runs another command on the same data.
func (p *pane) bridle(args ...string) string {
	p.t.Helper()
	cmd := exec.Command(binary(p.t), args...)
	cmd.Env, cmd.Dir = p.env, p.Workspace
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("bridle %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

func (p *pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }
func (p *pane) write(text string)    { p.press("-l", text) }

func (p *pane) send(text string) {
	p.write(text)
	p.press("Enter")
}

// screen is what is visible, and all has the scrollback too.
func (p *pane) screen() string { return p.tmux("capture-pane", "-p") }
func (p *pane) all() string    { return p.tmux("capture-pane", "-p", "-S", "-") }

func (p *pane) read(path string) string {
	data, _ := os.ReadFile(path) // a missing file reads as empty
	return string(data)
}

func (p *pane) file(name string) string { return p.read(filepath.Join(p.Workspace, name)) }

// output is every byte that bridle has written to the terminal.
func (p *pane) output() string { return p.read(filepath.Join(p.dir, "output")) }

// request returns what the model was last sent.
func (p *pane) request() string {
	bodies := p.Model.Bodies()
	return string(bodies[len(bodies)-1])
}

// until polls, since tmux tells nobody that a screen has changed.
func (p *pane) until(what string, done func() bool) {
	p.t.Helper()
	limit, poll := time.After(90*time.Second), time.Tick(40*time.Millisecond)
	for !done() {
		select {
		case <-poll:
		case <-limit:
			p.t.Fatalf("still waiting for %s:\n%s", what, p.all())
		}
	}
}

// see waits until the screen shows all the texts, and returns it. One that
// starts with ! must be gone.
func (p *pane) see(texts ...string) (screen string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%q", texts), func() bool {
		screen = p.screen()
		for _, text := range texts {
			if text, gone := strings.CutPrefix(text, "!"); strings.Contains(screen, text) == gone {
				return false
			}
		}
		return true
	})
	if *screens {
		p.t.Logf("\n%s", strings.TrimRight(screen, "\n"))
	}
	return screen
}

// What the screen shows when a dialog takes keys, and when nothing runs.
const (
	armed = "enter answers"
	idle  = "!esc cancels"
)
