package process

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// read returns a file of the kernel's, or "" if that is gone or shut.
func read(file string) string {
	content, _ := os.ReadFile(file)
	return string(bytes.TrimSpace(content))
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// number returns the one that text starts with, or 0.
func number(text string) int64 {
	for word := range strings.FieldsSeq(text) {
		n, _ := strconv.ParseInt(word, 10, 64)
		return n
	}
	return 0
}

// sum adds up the numbers that follow some labels, each at the start of a line.
func sum(text string, labels ...string) (total int64) {
	for _, label := range labels {
		_, rest, _ := strings.Cut("\n"+text, "\n"+label)
		total += number(rest)
	}
	return total
}

func names(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	all, _ := f.Readdirnames(0) // its process may have ended
	return all
}

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	return cgroupMemory(read("/proc/self/cgroup"), "/sys/fs/cgroup", int64(info.Totalram)*int64(info.Unit))
}

// cgroupMemory lowers a number of bytes to the limits of some cgroups, and of those above them.
func cgroupMemory(cgroups, mount string, least int64) int64 {
	for line := range strings.SplitSeq(cgroups, "\n") {
		top, file := mount, "memory.max"
		dir, found := strings.CutPrefix(line, "0::")
		if !found {
			top, file = mount+"/memory", "memory.limit_in_bytes"
			_, dir, found = strings.Cut(line, ":memory:")
		}
		for dir = path.Clean("/" + dir); found; dir = path.Dir(dir) {
			if limit := number(read(path.Join(top, dir, file))); limit > 0 {
				least = min(least, limit)
			}
			found = dir != "/"
		}
	}
	return least
}

func kernelKills() int64 { return sum(read("/proc/vmstat"), "oom_kill ") }

// demote makes a process, and its children to come, the kernel's first choice to kill. It also
// has the kernel refuse forks far past the limit, since a storm of them can starve the monitor.
// That count is of all the user's threads, so it leaves room for those of the machine.
func demote(pid, processes int) {
	_ = os.WriteFile(procFile(pid, "oom_score_adj"), []byte("1000"), 0) // it may have ended, or be another user's
	_, threads, _ := strings.Cut(read("/proc/loadavg"), "/")
	most := uint64(number(threads)) + 4*uint64(max(processes, DefaultLimits().Processes))
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &limit) == nil && limit.Cur > most {
		limit.Cur = most
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &limit, nil) // it may have ended
	}
}

func allProcesses() (pids []int) {
	for _, name := range names("/proc") {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func identify(pid int) (id identity, exists bool) {
	stat := read(procFile(pid, "stat"))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]) // the program's name may hold anything
	if len(fields) < 20 {
		return id, false
	}
	return identity{int(number(fields[1])), int(number(fields[2])), int(number(fields[3])), number(fields[19])}, true
}

// memory returns the bytes that the family holds in memory or swap, without the cache of files on
// disk. An exact count takes a walk of page tables, so within the limit it may return too many.
func (m *monitor) memory() int64 {
	rough := func(pid int) int64 {
		return sum(read(procFile(pid, "status")), "RssAnon:", "RssShmem:", "VmSwap:") << 10
	}
	most := sum(read("/proc/meminfo"), "Shmem:") << 10
	for pid := range m.family.members {
		most += rough(pid)
	}
	if most <= m.Memory {
		return most
	}
	files := m.memoryFiles()
	var total int64
	for _, size := range files {
		total += size
	}
	for pid := range m.family.members {
		shares := read(procFile(pid, "smaps_rollup"))
		if !strings.Contains(shares, "Pss_Anon:") { // it is shut, or the kernel is older than 5.3
			total += rough(pid)
			continue
		}
		shared := sum(shares, "Pss_Shmem:") << 10
		if shared > 0 && len(files) > 0 {
			shared = max(0, shared-mapped(pid, files))
		}
		total += shared + sum(shares, "Pss_Anon:", "SwapPss:")<<10
	}
	return total
}

// memoryFile is a file that lies in memory, with its device as smaps spells it. The inode 0 stands for all of the device.
type memoryFile struct {
	device string
	inode  uint64
}

func deviceName(device uint64) string {
	return fmt.Sprintf("%02x:%02x", unix.Major(device), unix.Minor(device))
}

// memoryFiles returns the sizes of the sandbox's own tmpfs mounts, and of the family's open memfds.
func (m *monitor) memoryFiles() map[memoryFile]int64 {
	sizes := map[memoryFile]int64{}
	for pid, id := range m.family.members {
		var file, machines unix.Stat_t
		for _, fd := range names(procFile(pid, "fd")) {
			link := procFile(pid, "fd/"+fd)
			if target, _ := os.Readlink(link); strings.HasPrefix(target, "/memfd:") && unix.Stat(link, &file) == nil {
				sizes[memoryFile{deviceName(uint64(file.Dev)), file.Ino}] = file.Blocks * 512 //nolint:unconvert // its type varies
			}
		}
		if id.parent != m.family.root { // that is the sandbox's first process
			continue
		}
		for _, dir := range m.memoryFolders {
			var disk unix.Statfs_t
			inside := procFile(pid, "root"+dir)
			_ = unix.Stat(dir, &machines) // the machine need not have it
			// Until the sandbox is set up, the process has the machine's folders.
			if unix.Stat(inside, &file) == nil && file.Dev != machines.Dev && unix.Statfs(inside, &disk) == nil && disk.Type == unix.TMPFS_MAGIC {
				sizes[memoryFile{device: deviceName(uint64(file.Dev))}] = int64(disk.Blocks-disk.Bfree) * int64(disk.Bsize) //nolint:unconvert // their types vary
			}
		}
	}
	return sizes
}

// mapped returns a process's share of the pages that it has mapped from some files.
func mapped(pid int, files map[memoryFile]int64) (total int64) {
	counts := false
	for line := range strings.Lines(read(procFile(pid, "smaps"))) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"): // addresses, mode, offset, device, inode
			counts = files[memoryFile{device: fields[3]}] > 0 || files[memoryFile{fields[3], uint64(number(fields[4]))}] > 0
		case counts:
			total += sum(line, "Pss:") << 10
		}
	}
	return total
}
