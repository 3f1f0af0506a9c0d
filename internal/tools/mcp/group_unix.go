//go:build unix

package mcp

import (
	"errors"
	"io/fs"
	"os/exec"
	"syscall"
)

// watch waits for the end of its input, which comes only when Bridle is gone,
// however that happened. Then it ends its process group.
const watch = `trap '' TERM HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is the process group of a server and its children. Its leader is a
// shell that sees to it that the group does not outlive Bridle.
type group struct {
	id       int
	watchdog *exec.Cmd
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	g := new(group)
	watchdog := exec.Command("/bin/sh", "-c", watch, "bridle-mcp-watchdog") //nolint:noctx // close ends it
	watchdog.Dir, watchdog.Env = "/", []string{"PATH=/usr/bin:/bin"}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := watchdog.StdinPipe() // held open by the Cmd until Wait
	if err == nil {
		err = watchdog.Start()
	}
	if err == nil {
		g.id, g.watchdog = watchdog.Process.Pid, watchdog
	} else if !errors.Is(err, fs.ErrNotExist) { // with no shell, the server leads
		return nil, err
	}

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) close() {
	g.signal(syscall.SIGKILL)
	if g.watchdog != nil {
		_ = g.watchdog.Wait() // it was killed
	}
}

func (g *group) signal(signal syscall.Signal) {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal) // the group may be gone
	}
}
