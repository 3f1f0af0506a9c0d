package tree

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const mountTable = "/proc/self/mountinfo"

// mounts notices a file system that is mounted in a tree, for which inotify has no event.
type mounts struct {
	// fd is the open mount table. Go's poller must not get it, or it would take its signal.
	fd int
	// root is spelt as in the table, and lines are those that name it.
	root, lines string
}

func openMounts(root string) (*mounts, error) {
	fd, err := unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	m := &mounts{fd: fd, root: strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(root)}
	m.reread()
	return m, nil
}

// changed reports whether the tree's mounts may have changed since the last call.
func (m *mounts) changed() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}, 0)
	return (ready > 0 || err != nil) && m.reread()
}

// reread reports whether the lines may differ from the last ones.
func (m *mounts) reread() bool {
	table, err := os.ReadFile(mountTable)
	var lines strings.Builder
	for line := range strings.Lines(string(table)) {
		if strings.Contains(line, m.root) {
			lines.WriteString(line)
		}
	}
	before := m.lines
	m.lines = lines.String()
	return err != nil || m.lines != before
}

func (m *mounts) close() { unix.Close(m.fd) }
