package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound a program together with all that it starts. Zero means the default.
//
// Bridle looks at the processes at intervals, since the kernel's own limits do not serve:
// a cgroup needs delegation, RLIMIT_AS keeps Go and Node from starting, and RLIMIT_NPROC
// does not bind root. Only Linux and macOS have limits.
type Limits struct {
	// Memory is in bytes.
	Memory    int64
	Processes int
}

// DefaultLimits returns four fifths of the memory that Bridle may use, and 4,096
// processes. On a system without limits, the memory is 0.
var DefaultLimits = sync.OnceValue(func() Limits { return Limits{Memory: machineMemory() / 5 * 4, Processes: 4096} })

// The pause between two looks is the time in which a program could reach a limit, at these rates a second.
const (
	memoryRate    = 8 << 30
	processRate   = 4000
	shortestPause = 50 * time.Millisecond
	longestPause  = time.Second
)

// monitor holds one program to its limits.
type monitor struct {
	Limits
	family family
	// memoryFolders are those of [Command.MemoryFolders].
	memoryFolders []string
	// kernelKills counts the processes that the kernel has killed for lack of memory.
	kernelKills func() int64
	// killsBefore is that count at the first look, if looked says that there was one.
	killsBefore int64
	looked      bool
}

func newMonitor(c Command, root, group int) *monitor {
	defaults := DefaultLimits()
	m := &monitor{
		Limits: Limits{cmp.Or(c.Limits.Memory, defaults.Memory), cmp.Or(c.Limits.Processes, defaults.Processes)},
		family: family{root: root, group: group}, memoryFolders: c.MemoryFolders, kernelKills: kernelKills,
	}
	demote(root, m.Processes)
	return m
}

// watch returns nil when ctx ends. Before that, it kills a program that passes a limit, and says why.
func (m *monitor) watch(ctx context.Context, killGroup func()) error {
	pause, wasOver := shortestPause, false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		if !m.looked {
			m.killsBefore, m.looked = m.kernelKills(), true
		}
		began := time.Now()
		for _, pid := range m.family.update() {
			demote(pid, m.Processes) // it may be older than its parent's demotion
		}
		count := len(m.family.members)
		if count > m.Processes {
			return m.kill(killGroup, humanize.Comma(int64(m.Processes))+" processes", fmt.Sprintf("processes = %d", 2*m.Processes))
		}
		used := m.memory()
		// One look can count memory twice, as when a child of vfork has not yet left its parent's.
		if used > m.Memory && wasOver {
			return m.kill(killGroup, humanize.IBytes(uint64(m.Memory))+" of memory", fmt.Sprintf(`memory = "%dMiB"`, m.Memory>>20*5/4+1))
		}
		wasOver = used > m.Memory
		room := min(float64(m.Memory-used)/memoryRate, float64(m.Processes-count)/processRate)
		pause = min(max(time.Duration(room*float64(time.Second)), shortestPause, 4*time.Since(began)), longestPause)
		if wasOver {
			pause = shortestPause
		}
	}
}

func (m *monitor) kill(killGroup func(), limit, setting string) error {
	killGroup()
	m.family.update()
	for pid := range m.family.members { // some may have left the group
		if p, err := os.FindProcess(pid); err == nil {
			_ = p.Kill() // it may be gone
			_ = p.Release()
		}
	}
	return Stopped(fmt.Sprintf("stopped for using more than %s; if the task needs more, the user can raise that under [shell], as with limits = { %s }", limit, setting))
}

// explain adds to a program's failure that the kernel may be behind it.
func (m *monitor) explain(failure error) error {
	if !m.looked || m.kernelKills() == m.killsBefore {
		return failure
	}
	return fmt.Errorf("%w; memory ran out meanwhile, and the kernel killed a process, likely one of this program's", failure)
}

// identity is what the system says of a process.
type identity struct {
	parent, group, session int
	// started tells apart two processes that have had one number.
	started int64
}

// family follows the processes that come from one: its descendants, and those of its group or session.
// One that has been seen stays a member when it leaves those. In a sandbox on Linux none can leave.
type family struct {
	root, group int
	members     map[int]identity
	// strangers are the machine's other processes, which need no second look.
	strangers map[int]bool
}

// update looks at the machine's processes, and returns the new members.
func (f *family) update() (added []int) {
	members, strangers, unsorted := map[int]identity{}, map[int]bool{0: true}, map[int]identity{}
	for _, pid := range allProcesses() {
		if f.strangers[pid] {
			strangers[pid] = true
		} else if id, exists := identify(pid); exists {
			unsorted[pid] = id
		}
	}
	var place func(pid int)
	place = func(pid int) {
		id, found := unsorted[pid]
		if !found {
			return
		}
		delete(unsorted, pid)
		place(id.parent)
		_, isChild := members[id.parent]
		switch before, known := f.members[pid]; {
		case known && before.started == id.started:
			members[pid] = id
		case isChild, pid == f.root && f.members == nil, id.group == f.group, id.session == f.group:
			members[pid] = id
			added = append(added, pid)
		case strangers[id.parent]: // else its parent has just ended, and the next look will tell
			strangers[pid] = true
		}
	}
	for pid := range unsorted {
		place(pid)
	}
	f.members, f.strangers = members, strangers
	return added
}
