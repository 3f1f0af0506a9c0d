package confine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/confine/process"
)

// maxArgs is the most arguments that bubblewrap takes, less room for the command's own.
const maxArgs = 9000 - 64

// The descriptors that bubblewrap gets. The replaced files follow them.
const (
	argsFD = process.FirstFile + iota
	filterFD
	reportFD
	userNamespaceFD
	netNamespaceFD
)

func prepareBubblewrap(ctx context.Context, program string, o Options) (*Sandbox, error) {
	l, err := newLayout(ctx, o)
	if err != nil {
		return nil, err
	}
	sockets, ban := machineSockets(ctx, l)
	// Abstract sockets belong to the network, and have no file to hide.
	if o.Network && ban == nil {
		ban = canScope(program)
	}
	v := newView(l, o, sockets)
	filter, err := seccompFilter(ban != nil)
	if err != nil {
		return nil, err
	}
	v.exclude()
	contents := map[int][]byte{filterFD: filter, reportFD: nil}
	lastFD := netNamespaceFD
	pass := func(content []byte) string {
		lastFD++
		contents[lastFD] = content
		return strconv.Itoa(lastFD)
	}
	args := []string{
		"--seccomp", strconv.Itoa(filterFD), "--info-fd", strconv.Itoa(reportFD), "--unshare-all", "--cap-drop", "ALL",
		"--die-with-parent", "--chdir", o.Rules.Workspace.Dir,
	}
	joins := o.Loopback != nil && !o.Network
	if o.Network || joins {
		args = append(args, "--share-net")
	}
	args = append(args, v.args(pass)...)
	if len(args) >= maxArgs {
		return nil, fmt.Errorf("the path rules cover %d separate places, and bubblewrap can mount about 3000; "+
			"the user can write rules that name folders instead of their files", len(v.mounts))
	}
	contents[argsFD] = []byte(strings.Join(args, "\x00") + "\x00")

	files := make([]*os.File, lastFD+1) // by descriptor
	for fd, content := range contents {
		files[fd], err = memoryFile(content)
		if err != nil {
			closeAll(files)
			return nil, err
		}
	}
	outer := process.Command{Args: []string{program, "--args", strconv.Itoa(argsFD), "--"}, Files: slices.Clone(files[process.FirstFile:])}
	if o.Network && ban == nil {
		outer.Restrict = scopeAbstractSockets
	}
	outer.MemoryFolders = []string{"/dev"}
	for path, got := range v.mounts {
		if got == private && (path != v.temp || v.workspace.Temp == "") {
			outer.MemoryFolders = append(outer.MemoryFolders, path)
		}
	}
	if joins {
		outer = o.Loopback.join(outer)
	}
	release := func() {
		reap(files[reportFD])
		closeAll(files)
	}
	return &Sandbox{Temp: v.temp, SocketBan: ban, outer: outer, layout: l, release: release}, nil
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
	const timeout = 2000 // milliseconds
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, timeout)
	}
}
