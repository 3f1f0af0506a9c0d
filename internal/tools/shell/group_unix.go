//go:build unix

package shell

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/bridle/bridle/internal/confine/awake"
)

// watch is told a process group, and kills it when its input ends, as that does
// however Bridle dies.
const watch = `read group && { read end; kill -s KILL -- "-$group"; }`

// announce tells the watcher its group, and then becomes the command. Were
// Bridle to tell it, a kill just before that would leave the command running.
const announce = `echo $$ >&0 && exec "$@" </dev/null`

// startGroup starts a command in a session of its own, and so with a process
// group and no terminal. Until release, the group cannot outlive Bridle. The
// launcher is a shell, which runs outside any sandbox.
func startGroup(cmd *exec.Cmd, launcher string) (release func(), err error) {
	watcher := exec.Command("/bin/sh", "-c", watch)
	watcher.Dir, watcher.Env = "/", []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	watcher.Stdin = input
	if err := watcher.Start(); err != nil {
		lifeline.Close()
		return nil, err
	}
	stopWatching := func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait() // it says that the watcher was killed
		lifeline.Close()
	}
	// Under the name sh, bash reads no start-up file.
	cmd.Path, cmd.Args = launcher, append([]string{"sh", "-c", announce, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Stdin = lifeline
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		stopWatching()
		return nil, err
	}
	forget := awake.Follow(cmd.Process.Pid)
	return func() {
		forget()
		stopWatching()
	}, nil
}

func killGroup(leader *os.Process) error {
	if syscall.Kill(-leader.Pid, syscall.SIGKILL) != nil {
		return os.ErrProcessDone
	}
	return nil
}
