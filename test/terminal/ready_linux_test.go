package terminal

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// BenchmarkTargetPromptReady times each program from its start until it draws
// a key that was typed. The target is 8 times sooner than pi. Bridle opens its
// host behind the prompt, so the time until that is done is reported too.
func BenchmarkTargetPromptReady(b *testing.B) {
	const rounds = 9
	testenv.Need(b, "bwrap")
	pi, bridle, home := testenv.Pi(b), binary(b), b.TempDir()
	var ours, opened, theirs []time.Duration
	// The first round fills the caches of both.
	for range 1 + rounds {
		times := timeTerminal(b, home, []string{bridle, "--model", "gpt-4o"}, typed, "workspace-write")
		ours, opened = append(ours, times[0]), append(opened, times[1])
		theirs = append(theirs, timeTerminal(b, home, []string{pi, "--offline", "--model", "openai/gpt-4o"}, typed)[0])
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times[1:]))[rounds/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "ms-prompt")
	b.ReportMetric(median(opened), "ms-host-open")
	b.ReportMetric(median(theirs), "ms-pi")
	b.ReportMetric(median(theirs)/median(ours), "x-sooner")
}

// typed is a character that neither program draws by itself.
const typed = "Ω"

// timeTerminal starts a program with no network but a loopback of its own,
// types at once, and returns how long each text took to appear.
func timeTerminal(b *testing.B, home string, command []string, texts ...string) []time.Duration {
	const begun = "<begun>"
	screen, tty := openPTY(b)
	defer screen.Close()
	cmd := exec.CommandContext(b.Context(), "bwrap", append([]string{
		"--ro-bind", "/", "/", "--bind", home, home, "--dev", "/dev", "--proc", "/proc", "--unshare-net", "--unshare-pid", "--die-with-parent",
		"sh", "-c", `printf '` + begun + `'; read -r go; exec "$@"`, "sh",
	}, command...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = home, tty, tty, tty
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "TERM=xterm-256color", "LC_ALL=C.UTF-8", "OPENAI_API_KEY=none", "OPENAI_BASE_URL=" + modeltest.Start(b).URL}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(b, cmd.Start())
	check(b, tty.Close())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	}()

	check(b, screen.SetReadDeadline(time.Now().Add(2*time.Minute)))
	var output []byte
	var began time.Time
	times, piece := make([]time.Duration, len(texts)), make([]byte, 64<<10)
	for slices.Contains(times, 0) {
		n, err := screen.Read(piece)
		if output = append(output, piece[:n]...); err != nil {
			b.Fatalf("%s: %v\n%q", command[0], err, output)
		}
		if began.IsZero() && bytes.Contains(output, []byte(begun)) {
			began = time.Now()
			_, err = screen.WriteString("\n" + typed)
			check(b, err)
		}
		for i, text := range texts {
			if times[i] == 0 && bytes.Contains(output, []byte(text)) {
				times[i] = time.Since(began)
			}
		}
	}
	return times
}

// openPTY returns the two ends of a terminal that echoes nothing by itself.
func openPTY(b *testing.B) (screen, tty *os.File) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	check(b, err)
	check(b, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(b, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	check(b, err)
	modes.Lflag &^= unix.ECHO | unix.ICANON
	check(b, unix.IoctlSetTermios(fd, unix.TCSETS, modes))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(b, err)
	tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(b, err)
	return os.NewFile(uintptr(fd), "ptmx"), tty
}
