package process

import (
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a job object that holds a program and its children. Windows ends them when
// the job's handle is closed, as it is when Bridle dies.
type group struct {
	id     int // always 0, since Windows has no numbers for groups
	job    windows.Handle
	closed sync.Once
}

// startGroup starts cmd in a new job, apart from the user's console.
func startGroup(cmd *exec.Cmd, _ Command) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job: job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	// If it cannot join, it has ended already or can still be killed by itself.
	_ = cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return g, nil
}

func (g *group) terminate() { g.close() }

func (g *group) kill() { g.close() }

func (g *group) close() { g.closed.Do(func() { _ = windows.CloseHandle(g.job) }) }

// PauseTogether does nothing, since this system has no Ctrl-Z.
func PauseTogether() {}
