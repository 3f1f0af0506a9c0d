//go:build unix

package tui

import (
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"

	"github.com/charmbracelet/x/ansi"
)

// restoreScript waits for the first byte of a crash report, restores the terminal, and
// only then reads on. With no crash, its input just ends.
const restoreScript = `trap '' INT QUIT TERM
[ -n "$(dd bs=1 count=1)" ] || exit
stty icanon echo isig iexten icrnl ixon opost <&3
printf %s "$0" >&4
cat`

// restoreOnCrash has the terminal restored after a crash that no deferred call sees, such
// as a panic in another goroutine. The runtime copies its report to a socket too
// small to hold it, so the process cannot end, and hand a raw terminal back to
// the shell, before the script at the other end has done its work.
func restoreOnCrash(keyboard io.Reader, screen io.Writer) (release func()) {
	in, _ := keyboard.(*os.File)
	out, _ := screen.(*os.File)
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return func() {}
	}
	// Where any of this fails, a crash leaves the terminal raw, and no more.
	_ = syscall.SetsockoptInt(ends[0], syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1)
	_ = syscall.SetsockoptInt(ends[1], syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1)
	report, reader := os.NewFile(uintptr(ends[0]), "report"), os.NewFile(uintptr(ends[1]), "reader")
	defer report.Close()
	defer reader.Close()

	cmd := exec.Command("/bin/sh", "-c", restoreScript,
		ansi.ResetStyle+ansi.ResetModeBracketedPaste+ansi.ResetModifyOtherKeys+ansi.PopKittyKeyboard(1)+ansi.SetModeTextCursorEnable+ansi.EraseScreenBelow)
	cmd.Env, cmd.Stdin, cmd.ExtraFiles = []string{"PATH=/usr/bin:/bin"}, reader, []*os.File{in, out}
	if cmd.Start() != nil {
		return func() {}
	}
	_ = debug.SetCrashOutput(report, debug.CrashOptions{})
	return func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_ = cmd.Wait()
	}
}
