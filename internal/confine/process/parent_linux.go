package process

import "syscall"

// dieWithParent has the kernel kill a program when the thread that started it ends.
// It reports whether this system can do that.
func dieWithParent(attributes *syscall.SysProcAttr) bool {
	attributes.Pdeathsig = syscall.SIGKILL
	return true
}
