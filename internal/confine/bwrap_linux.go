package confine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxArgs is the most arguments that bubblewrap takes.
const maxArgs = 9000

func prepareBubblewrap(ctx context.Context, program string, o Options, argv []string) (*Sandbox, error) {
	l, err := layOut(ctx, o)
	if err != nil {
		return nil, err
	}
	sockets, complete := machineSockets()
	v := newView(l, o, sockets)
	// Abstract sockets belong to the network and have no file to hide. With
	// them, or a socket that was not found, only a ban keeps the machine's out.
	filter, err := seccompFilter(o.Network || !complete)
	if err != nil {
		return nil, err
	}
	v.exclude()
	// Descriptor 3 has the arguments, 4 the filter and 5 the report. 6 and 7 are kept
	// for a loopback, and the replaced files follow.
	contents := [][]byte{nil, filter, {}, nil, nil}
	pass := func(content []byte) string {
		contents = append(contents, content)
		return strconv.Itoa(2 + len(contents))
	}
	args := []string{
		"--seccomp", "4", "--info-fd", "5", "--unshare-all", "--cap-drop", "ALL",
		"--die-with-parent", "--chdir", o.Rules.Workspace.Dir,
	}
	joins := o.Loopback != nil && !o.Network
	if o.Network || joins {
		args = append(args, "--share-net")
	}
	args = append(args, v.args(pass)...)
	contents[0] = []byte(strings.Join(args, "\x00") + "\x00")

	launch := []string{program, "--args", "3", "--"}
	if joins {
		launch = o.Loopback.around(launch, 6)
	}
	if len(args)+len(launch)+len(argv) >= maxArgs {
		return nil, fmt.Errorf("the path rules cover %d separate places, and bubblewrap can mount about %d; "+
			"the user can write rules that name folders instead of their files", len(v.mounts), maxArgs/3)
	}
	s := &Sandbox{Cmd: exec.CommandContext(ctx, launch[0], slices.Concat(launch[1:], argv)...), Temp: v.temp, layout: l}
	s.Cmd.Env = []string{}
	// A session of its own keeps the command from the terminal. With --new-session,
	// the first process would leave the group before it is bound to die with its
	// parent, and a kill at that moment would miss it.
	s.Cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	for _, content := range contents {
		if content == nil {
			s.Cmd.ExtraFiles = append(s.Cmd.ExtraFiles, nil)
			continue
		}
		file, err := memoryFile(content)
		if err != nil {
			closeAll(s.Cmd.ExtraFiles)
			return nil, err
		}
		s.Cmd.ExtraFiles = append(s.Cmd.ExtraFiles, file)
	}
	files := slices.Clone(s.Cmd.ExtraFiles)
	s.release = func() {
		reap(files[2])
		closeAll(files)
	}
	if joins {
		s.Cmd.ExtraFiles[3], s.Cmd.ExtraFiles[4] = o.Loopback.user, o.Loopback.net
	}
	return s, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("bridle", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "bridle")
	if _, err := file.WriteAt(content, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// reap kills the sandbox's first process and waits for it, which the kernel
// lets end only after all the others. Bubblewrap itself returns before that.
// report is where bubblewrap names that process.
func reap(report *os.File) {
	var info struct {
		Pid       int    `json:"child-pid"`
		Namespace uint64 `json:"pid-namespace"`
	}
	if json.NewDecoder(io.NewSectionReader(report, 0, 4096)).Decode(&info) != nil {
		return
	}
	fd, err := unix.PidfdOpen(info.Pid, 0)
	if err != nil {
		return // it is gone
	}
	defer unix.Close(fd)
	// The number may by now be another process's.
	var namespace unix.Stat_t
	if unix.Stat(fmt.Sprintf("/proc/%d/ns/pid", info.Pid), &namespace) == nil && namespace.Ino == info.Namespace {
		_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) // it may be dying already
	}
	const patience = 2000 // milliseconds
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, patience)
	}
}
