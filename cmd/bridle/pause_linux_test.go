package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestCtrlZPausesACommandAndItsClock(t *testing.T) {
	u := newUser(t)
	testenv.Need(t, "setsid")
	const limit = 4 * time.Second
	u.script(fmt.Sprintf(`[[reply]]
		call = [{ tool = 'shell', args = { command = "setsid -w sh -c 'echo $$ > pid; exec cat pipe'", timeout_seconds = %d } }]
		[[reply]]
		expect = ['went on']
		reject = ['timed out']
		text = 'Done.'`, limit/time.Second))
	u.sh(0, "mkfifo pipe")
	run := u.command("bridle", "run", "work")
	run.Stderr = new(strings.Builder)
	u.check(run.Start())
	pipe, err := os.OpenFile(filepath.Join(u.dir, "pipe"), os.O_WRONLY, 0)
	u.check(err)
	defer pipe.Close()
	command, err := os.ReadFile(filepath.Join(u.dir, "pid"))
	u.check(err)

	u.check(run.Process.Signal(syscall.SIGTSTP))
	for stopped := false; !stopped; runtime.Gosched() {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.Process.Pid))
		u.check(err)
		stopped = strings.Contains(string(status), "(stopped)")
	}
	<-time.After(limit) // the pause itself is what is tested
	u.sh(0, "grep State /proc/"+strings.TrimSpace(string(command))+"/status", "stopped")
	u.check(run.Process.Signal(syscall.SIGCONT))
	_, err = pipe.WriteString("went on")
	u.check(err)
	u.check(pipe.Close())
	u.exits(run, 0)
}
