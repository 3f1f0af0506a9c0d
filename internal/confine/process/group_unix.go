//go:build unix

package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"github.com/bridle/bridle/internal/confine/awake"
)

// watch is the watchdog's script. It reads the number of a process group, and kills
// the group when its input ends. That happens however Bridle dies. Its argument
// says whether to send SIGTERM first.
const watch = `trap '' TERM HUP
read -r group || exit
read -r _
[ "$1" = true ] && kill -s TERM -- "-$group" && sleep 1
kill -s KILL -- "-$group"`

// launch is the launcher's script. It tells the watchdog its group, and then becomes the
// program. If Bridle told the watchdog, a kill just before that would leave the program running.
const launch = `echo $$ >&3 && exec "$@" 3>&-`

// group is a process group, with a watchdog that ends it if Bridle dies.
type group struct {
	id       int
	watchdog *exec.Cmd // nil on a system with no shell
	lifeline *os.File  // the watchdog's input
	unfollow func()
}

// startGroup starts cmd in a new group. The watchdog knows that group before the program runs.
func startGroup(cmd *exec.Cmd, c Command) (*group, error) {
	g := &group{unfollow: func() {}}
	err := g.startWatchdog(c)
	switch {
	case err == nil && c.Launcher != "":
		// Under the name sh, bash reads no start-up file.
		cmd.Args = slices.Concat([]string{"sh", "-c", launch, "sh"}, cmd.Args)
		cmd.Path = c.Launcher
		cmd.ExtraFiles = append([]*os.File{g.lifeline}, c.Files...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	case err == nil: // the program joins the watchdog's own group
		g.id = g.watchdog.Process.Pid
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
		_, err = fmt.Fprintln(g.lifeline, g.id)
	case errors.Is(err, fs.ErrNotExist) && c.Launcher == "":
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		err = nil
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	if c.Launcher != "" {
		g.unfollow = awake.Follow(g.id)
	}
	return g, nil
}

func (g *group) startWatchdog(c Command) error {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	g.lifeline = lifeline
	watchdog := exec.Command("/bin/sh", "-c", watch, "bridle-watchdog", strconv.FormatBool(c.Server))
	watchdog.Dir, watchdog.Env, watchdog.Stdin = "/", []string{"PATH=/usr/bin:/bin"}, input
	// A program can join the watchdog's group only if both are in Bridle's session.
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: c.Launcher != "", Setpgid: c.Launcher == ""}
	if err := watchdog.Start(); err != nil {
		return err
	}
	g.watchdog = watchdog
	return nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) kill() { g.signal(syscall.SIGKILL) }

func (g *group) signal(signal syscall.Signal) {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal) // the group may be empty
	}
}

// close kills the group and its watchdog.
func (g *group) close() {
	g.kill()
	g.unfollow()
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill() // it may have died with the group
		_ = g.watchdog.Wait()         // it says that it was killed
	}
	g.lifeline.Close()
}
