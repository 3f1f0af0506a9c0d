//go:build unix

package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody runs Postgres in the place of root, which it refuses.
const nobody = 65534

// detach keeps a terminal's signals from a command, and root's rights.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// handOver gives a file to the user who runs Postgres.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
