package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/testguest"
)

func buildBridle(b *testing.B) string {
	dir := b.TempDir()
	if out, err := testenv.BuildBridle(dir); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "bridle")
}

// BenchmarkTargetHookProcess compares "bridle hook", as a whole process that
// also applies the rules and syncs its journal, with the same hook in Node.
func BenchmarkTargetHookProcess(b *testing.B) {
	const rounds, longSession = 60, 1000
	dir, binary := b.TempDir(), buildBridle(b)
	var processor time.Duration // of the latest process
	process := func(argv ...string) func(session, command string) int {
		return func(session, command string) int {
			var reason bytes.Buffer
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Env, cmd.Stderr = []string{"BRIDLE_HOME=" + filepath.Join(dir, "home")}, &reason
			cmd.Stdin = strings.NewReader(fmt.Sprintf(
				`{"hook_event_name":"PreToolUse","session_id":%q,"cwd":%q,"tool_name":"Bash","tool_input":{"command":%q}}`, session, dir, command))
			if err := cmd.Run(); err != nil && !strings.Contains(reason.String(), "destructive") {
				b.Fatalf("%s: %v\n%s", argv, err, &reason)
			}
			processor = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return cmd.ProcessState.ExitCode()
		}
	}
	bridle := func(name string, wasm []byte) func(session, command string) int {
		policy := filepath.Join(dir, name+".toml")
		check(b, os.WriteFile(filepath.Join(dir, name+".wasm"), wasm, 0o600))
		check(b, os.WriteFile(policy, fmt.Appendf(nil, "[[guest]]\nsource = '%s.wasm'\n", name), 0o600))
		return process(binary, "hook", "--as", "claude-code", "--policy", policy)
	}
	rust := bridle("rust", testguest.Rust(b, "testdata/rust", "hook.wasm"))
	forms := map[string]func(session, command string) int{
		"rust": rust, "rust-long-session": rust, "go": bridle("go", testguest.Go(b, "testdata/go")),
		"node": process(interpreter(b, "node", "-p", "process.execPath"), "testdata/claude-hook.cjs"),
	}
	for name, run := range forms {
		if got := []int{run(name, smallCommand), run(name, smallCommand+"; rm -rf /")}; !slices.Equal(got, []int{0, 2}) {
			b.Fatalf("%s exited with %v, want 0 and then 2", name, got)
		}
	}
	for range longSession {
		rust("rust-long-session", smallCommand)
	}
	forms["version"] = process(binary, "version") // what any command pays to start
	samples := map[string][]time.Duration{}
	for range rounds {
		for name, run := range forms {
			samples[name] = append(samples[name], timed(func() { run(name, smallCommand) }))
			samples["cpu-"+name] = append(samples["cpu-"+name], processor)
		}
	}
	ms := map[string]float64{}
	for name, times := range samples {
		ms[name] = median(times).Seconds() * 1000
		b.ReportMetric(ms[name], "ms-"+name)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms["node"]/ms["rust"], "x-rust-faster-than-node(>=2)")
	b.ReportMetric(ms["go"]/ms["node"], "x-go-of-node(<=1.5)")
}
