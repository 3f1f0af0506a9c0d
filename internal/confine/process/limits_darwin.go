package process

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func machineMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize") // without it there are no limits
	return int64(size)
}

func kernelKills() int64 { return 0 }

func demote(int, int) {}

func allProcesses() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // the next look tries again
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

func identify(pid int) (id identity, exists bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return id, false
	}
	session, _ := unix.Getsid(pid) // it may have ended
	return identity{int(info.Eproc.Ppid), int(info.Eproc.Pgid), session, info.Proc.P_starttime.Nano()}, true
}

// memory adds up the family's footprints, which are what Activity Monitor shows.
func (m *monitor) memory() (total int64) {
	for pid := range m.family.members {
		// This is proc_pid_rusage, and the kernel's struct rusage_info_v0.
		const pidRusage, version = 9, 0
		var usage struct {
			_         [9]uint64
			footprint int64
			_         [2]uint64
		}
		_, _, failure := syscall.Syscall6(syscall.SYS_PROC_INFO, pidRusage, uintptr(pid), version, 0, uintptr(unsafe.Pointer(&usage)), 0)
		if failure == 0 {
			total += usage.footprint
		}
	}
	return total
}
