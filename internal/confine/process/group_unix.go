//go:build unix

package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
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
	watchdog *exec.Cmd // nil if it needs none, or the system has no shell
	lifeline *os.File  // the watchdog's input
}

// startGroup starts cmd in a new group, which cannot outlive Bridle.
func startGroup(cmd *exec.Cmd, c Command) (g *group, err error) {
	g = new(group)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if !c.childless || c.Launcher != "" || !dieWithParent(cmd.SysProcAttr) {
		err = g.startWatchdog(cmd, c)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	g.id = cmp.Or(g.id, cmd.Process.Pid)
	if c.Launcher != "" {
		launched.Lock()
		defer launched.Unlock()
		launched.groups[g] = true
	}
	return g, nil
}

// startWatchdog starts the watchdog, and changes cmd so that the watchdog knows its group before it runs.
func (g *group) startWatchdog(cmd *exec.Cmd, c Command) error {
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
	switch err := watchdog.Start(); {
	case errors.Is(err, fs.ErrNotExist) && c.Launcher == "":
		return nil // a system with no shell can still run servers
	case err != nil:
		return err
	}
	g.watchdog = watchdog
	if c.Launcher == "" { // the program joins the watchdog's own group
		g.id = watchdog.Process.Pid
		cmd.SysProcAttr.Pgid = g.id
		_, err = fmt.Fprintln(lifeline, g.id)
		return err
	}
	// Under the name sh, bash reads no start-up file.
	cmd.Args = slices.Concat([]string{"sh", "-c", launch, "sh"}, cmd.Args)
	cmd.Path = c.Launcher
	cmd.ExtraFiles = append([]*os.File{lifeline}, c.Files...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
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
	launched.Lock()
	delete(launched.groups, g)
	launched.Unlock()
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill() // it may have died with the group
		_ = g.watchdog.Wait()         // it says that it was killed
	}
	g.lifeline.Close()
}

// launched holds the running groups that have a session of their own.
var launched = struct {
	sync.Mutex
	groups map[*group]bool
}{groups: map[*group]bool{}}

// PauseTogether makes Ctrl-Z stop the commands too. They have no terminal, so the
// signal does not reach them. It is for the main function of a program.
func PauseTogether() {
	if signal.Ignored(syscall.SIGTSTP) {
		return
	}
	asked, continued := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTSTP)
	go func() {
		for range asked {
			launched.Lock()
			signal.Notify(continued, syscall.SIGCONT)
			stopped := stopAll()
			// Go cannot give SIGTSTP its usual action back.
			if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
				<-continued
			}
			signal.Stop(continued)
			for _, pid := range slices.Backward(stopped) {
				_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed meanwhile
			}
			launched.Unlock()
		}
	}()
}

// stopAll stops the groups, and on Linux also their descendants that have left
// them. It returns what it has stopped, as kill takes it.
func stopAll() (stopped []int) {
	var stop func(pid int)
	stop = func(pid int) {
		if syscall.Kill(pid, syscall.SIGSTOP) != nil {
			return
		}
		stopped = append(stopped, pid)
		lists, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list) // the thread may have ended
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil {
					stop(pid)
				}
			}
		}
	}
	for g := range launched.groups {
		stop(-g.id)
		stop(g.id)
	}
	return stopped
}
