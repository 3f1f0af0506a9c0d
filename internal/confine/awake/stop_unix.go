//go:build unix

package awake

import (
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// groups holds the leaders of the running commands.
var groups = struct {
	sync.Mutex
	leaders map[int]bool
}{leaders: map[int]bool{}}

// Follow makes a process group pause with Bridle, until forget is called.
func Follow(leader int) (forget func()) {
	groups.Lock()
	defer groups.Unlock()
	groups.leaders[leader] = true
	return func() {
		groups.Lock()
		defer groups.Unlock()
		delete(groups.leaders, leader)
	}
}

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
			groups.Lock()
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
			groups.Unlock()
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
	for leader := range groups.leaders {
		stop(-leader)
		stop(leader)
	}
	return stopped
}
