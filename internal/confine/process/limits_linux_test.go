package process

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// Each script is bounded by itself, and would end well after 20 s.
func TestAProgramIsStoppedAtItsLimits(t *testing.T) {
	const hog = "dd if=/dev/zero bs=12M count=1 | sleep 20"
	bothWays(t, func(t *testing.T, launcher string) {
		for text, want := range map[string]string{
			hog + " & " + hog: `more than 20 MiB of memory; if the task needs more, the user can raise that under [shell], as with limits = { memory = "26MiB" }`,
			"for n in $(seq 20); do (sleep 20 &); done; sleep 20": "more than 16 processes",
			"for n in $(seq 20); do setsid sleep 20 & done; wait": "limits = { processes = 32 }",
		} {
			c := script(t.TempDir(), launcher, text)
			c.Limits = &Limits{Memory: 20 * mebibyte, Processes: 16}
			p, err := Start(t.Context(), c)
			must(t, err)
			if reason, _ := errors.AsType[Stopped](p.Wait()); !strings.Contains(string(reason), want) {
				t.Errorf("%s: got %v, want %q", text, p.Wait(), want)
			}
		}
	})
}

// ready starts a program, and waits for its first line.
func ready(t *testing.T, c Command) *Process {
	p, err := startServer(t, c)
	must(t, err)
	t.Cleanup(p.Stop)
	_, err = bufio.NewReader(p.Out).ReadString('\n')
	must(t, err)
	return p
}

func TestALimitedProgramIsKilledFirstAndCannotForkWithoutEnd(t *testing.T) {
	c := script(t.TempDir(), "/bin/sh", "echo; read end")
	c.Limits = new(Limits)
	p := ready(t, c)
	var forks unix.Rlimit
	must(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NPROC, nil, &forks))
	_, threads, _ := strings.Cut(read("/proc/loadavg"), "/")
	if score := read(procFile(p.cmd.Process.Pid, "oom_score_adj")); score != "1000" || forks.Cur > uint64(number(threads))+5*4096 {
		t.Errorf("its score is %s, and it may have %d threads", score, forks.Cur)
	}
	if got := p.monitor.Limits; got.Processes != 4096 || got.Memory <= 0 || got.Memory >= machineMemory() {
		t.Errorf("the defaults are %+v", got)
	}
}

// With HOLD_MEMFD, this binary fills a memfd of 32 MiB, maps half of that, and waits for the end of its input.
func init() {
	if os.Getenv("HOLD_MEMFD") == "" {
		return
	}
	// After a failure, the test finds too little memory.
	fd, _ := unix.MemfdCreate("held", 0)
	_, _ = unix.Write(fd, make([]byte, 32*mebibyte))
	_, _ = unix.Mmap(fd, 0, 16*mebibyte, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestSharedMemoryCountsOnce(t *testing.T) {
	t.Parallel()
	// measure returns a program's memory, less what its first process has for itself if that is to be left out.
	measure := func(c Command, withoutOwn bool) int64 {
		p := ready(t, c)
		m := &monitor{family: family{root: p.cmd.Process.Pid, group: p.group.id}}
		m.family.update()
		used := m.memory()
		if withoutOwn {
			used -= sum(read(procFile(m.family.root, "status")), "RssAnon:") << 10
		}
		return used / mebibyte
	}
	forks := script(t.TempDir(), "/bin/sh", `exec 4<&0; big=$(head -c 4M /dev/zero | tr '\0' x); for n in $(seq 16); do (read end <&4) & done; echo; wait`)
	if got := measure(forks, false); got < 4 || got > 32 {
		t.Errorf("17 processes that share a text of 4 MiB count as %d MiB", got)
	}
	self, err := os.Executable()
	must(t, err)
	if got := measure(Command{Args: []string{self}, Env: []string{"HOLD_MEMFD=1"}}, true); got < 26 || got > 38 {
		t.Errorf("a memfd of 32 MiB counts as %d MiB", got)
	}
}

func TestTheLowestCgroupLimitCounts(t *testing.T) {
	mount := t.TempDir()
	for file, limit := range map[string]string{"a/b/memory.max": "max", "a/memory.max": "500", "c/memory.max": "2000", "memory/memory.limit_in_bytes": "300"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(mount, file)), 0o700))
		must(t, os.WriteFile(filepath.Join(mount, file), []byte(limit+"\n"), 0o600))
	}
	for cgroups, want := range map[string]int64{"": 1000, "0::/a/b": 500, "0::/c": 1000, "0::/../..": 1000, "5:cpu:/a\n4:memory:/docker/id\n0::/": 300} {
		if got := cgroupMemory(cgroups, mount, 1000); got != want {
			t.Errorf("%q: got %d, want %d", cgroups, got, want)
		}
	}
}

func TestAFailureSaysThatTheKernelHasKilled(t *testing.T) {
	failure := errors.New("exit status 137")
	m := &monitor{kernelKills: func() int64 { return 3 }, killsBefore: 3, looked: true}
	if got := m.explain(failure).Error(); got != failure.Error() {
		t.Errorf("with no kill: %s", got)
	}
	m.killsBefore = 2
	if got := m.explain(failure); !errors.Is(got, failure) || !strings.Contains(got.Error(), "memory ran out") {
		t.Errorf("after a kill: %v", got)
	}
}
