//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

// user has a home and a working folder of their own.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) user {
	t.Parallel()
	testenv.Need(t, "sh")
	return user{t, t.TempDir(), userEnv(t, t.TempDir())}
}

func (u user) check(err error) {
	if u.Helper(); err != nil {
		u.Fatal(err)
	}
}

func (u user) write(name, text string) {
	path := filepath.Join(u.dir, name)
	u.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
}

// script gives the user a trusted recipe with a scripted model, and a shell that needs no sandbox.
func (u user) script(replies string) {
	u.write("replies.toml", replies)
	u.write("harness.toml", "model.script = 'replies.toml'\nshell.confine = 'external'\n")
	u.sh(0, "bridle trust")
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// sh runs a command line, checks its status and that it says each of want, and returns what it said.
func (u user) sh(status int, line string, want ...string) string {
	u.Helper()
	cmd := u.command("sh", "-c", line)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		u.Fatalf("%s: got %v, want exit status %d\n%s", line, err, status, out)
	}
	for _, text := range want {
		if !strings.Contains(string(out), text) {
			u.Errorf("%s does not say %q:\n%s", line, text, out)
		}
	}
	return string(out)
}

func (u user) exits(cmd *exec.Cmd, status int) {
	u.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		u.Fatalf("got %v, want exit status %d\n%s", err, status, cmd.Stderr)
	}
}

// readUntil reads up to the first place where text stands.
func (u user) readUntil(from io.Reader, text string) {
	u.Helper()
	var seen strings.Builder
	for r := bufio.NewReader(from); !strings.HasSuffix(seen.String(), text); {
		b, err := r.ReadByte()
		if err != nil {
			u.Fatalf("no %q in %q", text, &seen)
		}
		seen.WriteByte(b)
	}
}

// inShellCall starts a turn, and returns once its shell call is running. The
// call ends when the pipe is closed.
func (u user) inShellCall(secondReply string) (run *exec.Cmd, pipe *os.File) {
	u.script("[[reply]]\ncall = [{ tool = 'shell', args = { command = 'echo started >> starts; cat pipe' } }]\n[[reply]]\n" + secondReply)
	u.sh(0, "mkfifo pipe")
	run = u.command("bridle", "run", "work")
	run.Stderr = new(strings.Builder)
	u.check(run.Start())
	pipe, err := os.OpenFile(filepath.Join(u.dir, "pipe"), os.O_WRONLY, 0)
	u.check(err)
	u.Cleanup(func() { pipe.Close() })
	return run, pipe
}

func TestAKilledTurnResumesWithoutRunningItsCallAgain(t *testing.T) {
	u := newUser(t)
	run, pipe := u.inShellCall("expect = ['Outcome unknown']\ntext = 'Resumed.'")
	u.check(run.Process.Kill())
	u.exits(run, -1)
	u.check(pipe.Close())

	u.sh(0, "bridle run --resume last 'go on'", "outcome unknown", "turn 1 was interrupted", "Resumed.")
	if starts := u.sh(0, "cat starts"); starts != "started\n" {
		t.Errorf("the command's starts: %q", starts)
	}
	u.sh(0, "bridle replay last --verify", "2 requests rebuilt")
}

func TestOneProcessHoldsASession(t *testing.T) {
	u := newUser(t)
	run, pipe := u.inShellCall("reject = ['me too']\ntext = 'Done.'")
	u.sh(1, "bridle run --resume last 'me too'", "is open elsewhere")
	u.sh(0, "bridle log last", "cat pipe")
	u.check(pipe.Close())
	u.exits(run, 0)
}

func TestASignalCancelsTheTurn(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			run, _ := u.inShellCall("expect = ['The user cancelled']\ntext = 'Stopped.'")
			u.check(run.Process.Signal(signal))
			u.exits(run, 130)
			if said := run.Stderr.(*strings.Builder).String(); !strings.Contains(said, "✗ cancelled") {
				t.Errorf("no summary in:\n%s", said)
			}
			u.sh(0, "bridle run --resume last well", "Stopped.")
		})
	}
}

// blockedOnOutput starts a turn, and returns once it has more to print than its pipe holds.
func (u user) blockedOnOutput() (run *exec.Cmd, stdout io.Closer) {
	u.script("[[reply]]\ntext = '" + strings.Repeat("word ", 40_000) + "'\n[[reply]]\ntext = 'Again.'")
	run = u.command("bridle", "run", "--json", "talk")
	run.Stderr = new(strings.Builder)
	pipe, err := run.StdoutPipe()
	u.check(errors.Join(err, run.Start()))
	u.readUntil(pipe, "assistant/message")
	return run, pipe
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	u := newUser(t)
	run, _ := u.blockedOnOutput()
	go func() {
		// Signals that come too close together count as one.
		for range time.Tick(10 * time.Millisecond) {
			if run.Process.Signal(syscall.SIGINT) != nil {
				return
			}
		}
	}()
	u.exits(run, 130)
	u.sh(0, "bridle replay last --verify")
}

func TestAClosedOutputEndsTheTurnInGoodOrder(t *testing.T) {
	u := newUser(t)
	run, stdout := u.blockedOnOutput()
	u.check(stdout.Close())
	u.exits(run, 1)
	u.sh(0, "bridle log last --json | tail -1", "turn/end")
	u.sh(0, "bridle run --resume last more", "Again.")
}

func TestAnOpenPipeIsNotWaitedForInSilence(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\nexpect = ['late']\ntext = 'Read.'")
	run := u.command("bridle", "run", "read this")
	stdin, inErr := run.StdinPipe()
	stderr, outErr := run.StderrPipe()
	u.check(errors.Join(inErr, outErr, run.Start()))
	u.readUntil(stderr, "waiting for standard input")
	_, err := io.WriteString(stdin, "late")
	u.check(errors.Join(err, stdin.Close()))
	u.exits(run, 0)
}
