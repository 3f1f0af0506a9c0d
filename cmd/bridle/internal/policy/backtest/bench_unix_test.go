//go:build unix

package backtest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	benchSessions, benchCalls = 500, 200

	benchPolicy = `[permissions]
deny = ["read(.env)", "shell(git push --force *)"]
ask = ["shell(git push *)", "write(go.mod)"]
[[guest]]
source = "builtin:secrets"
grants = { rewrite = true }
[[guest]]
source = "builtin:shell-guard"
`
)

// benchCall returns one of a mix of calls, no two of which are the same.
func benchCall(n int) gate.Call {
	mix := [][2]string{
		{"shell", `{"command":"go test ./pkg%d/... | tail -20"}`},
		{"read", `{"path":"pkg%d/main.go"}`},
		{"edit", `{"path":"pkg%d/main.go","old_text":"return nil","new_text":"return err"}`},
		{"shell", `{"command":"git add pkg%d && git status --short"}`},
		{"grep", `{"pattern":"func Name%d"}`},
	}
	call := mix[n%len(mix)]
	if n%1000 == 0 {
		call[1] = `{"command":"git push origin fix-%d"}`
	}
	return gate.Call{ID: fmt.Sprint("call_", n), Tool: call[0], Args: fmt.Appendf(nil, call[1], n)}
}

// benchSession exports one session that ran under no policy, and returns the
// events that its calls and results are to hooks.
func benchSession(b *testing.B, store *journal.Store, plain *dry.Session, number int, file string) (events []abi.Hook) {
	log, err := store.Create(journal.Readers{Fold: func(event.Event) {}})
	must(b, err)
	w := plain.Rules.Workspace
	must(b, log.Append(event.SessionStart{Workspace: w.Root, Dir: w.Dir, Setup: event.Setup{Preset: "workspace-write", Home: w.Home}}, event.TurnStart{Turn: 1}))
	for i := range benchCalls {
		call := benchCall(number*benchCalls + i)
		d, err := plain.Judge(b.Context(), call)
		must(b, err)
		result := event.ToolResult{ID: call.ID, Tool: call.Tool, Status: event.Ran, Content: "ok  \texample.com/app/" + call.ID + "\t0.012s"}
		must(b, log.Append(event.ToolCall{ID: call.ID, Tool: call.Tool, Args: call.Args}, d, result))
		ev := abi.Hook{Event: abi.PreToolUse, Cwd: w.Dir, Turn: 1, CallID: call.ID, Tool: call.Tool, Args: call.Args, Effects: d.Effects}
		events = append(events, ev)
		ev.Event, ev.Text = abi.PreToolResult, result.Content
		events = append(events, ev)
	}
	must(b, log.Close())
	f, err := os.Create(file)
	must(b, err)
	must(b, store.Export(b.Context(), log.ID(), f))
	must(b, f.Close())
	return events
}

// BenchmarkTargetBacktest sets a backtest of 100,000 exported calls beside the
// calls of its two hooks alone. The two take turns, so that both meet the same load.
func BenchmarkTargetBacktest(b *testing.B) {
	const rounds = 10
	dir, ctx := b.TempDir(), b.Context()
	ht.ShareCompiled(b, dir)
	ht.WriteFiles(b, dir, map[string]string{"policy.toml": benchPolicy})
	candidate, none := load(b, dir, recipe.Sources{Policies: []string{filepath.Join(dir, "policy.toml")}}), load(b, dir, recipe.Sources{}).Agent
	w := workspace.Workspace{Root: "/home/dev/app", Dir: "/home/dev/app", Home: "/home/dev", Past: true}
	plain := dry.Open(none, dry.Options{Rules: none.Rules(w, none.Recipe.Preset, nil)})
	store, err := journal.Open(ctx, filepath.Join(dir, "journal"))
	must(b, err)
	defer store.Close()

	var files []string
	var alone, whole stopwatch
	for range rounds {
		var events []abi.Hook
		first := len(files)
		for range benchSessions / rounds {
			file := filepath.Join(dir, fmt.Sprint(len(files), journal.ExportSuffix))
			events, files = append(events, benchSession(b, store, plain, len(files), file)...), append(files, file)
		}
		alone.time(b, func() { callHooks(b, candidate, events) })
		whole.time(b, func() {
			result, err := backtest.Run(ctx, candidate, history.History{Sources: history.Exported(files[first:])})
			if calls := len(events) / 2; err != nil || result.Calls != calls || result.Texts != calls || result.Changed != calls/1000 {
				b.Fatalf("got %+v, %v", result, err)
			}
		})
	}
	early, late := heapDuring(b, candidate, files)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(whole.wall)/float64(alone.wall), "x-hooks(<1.5)")
	b.ReportMetric(float64(whole.cpu)/float64(alone.cpu), "x-hooks-cpu")
	b.ReportMetric(float64(whole.cpu.Microseconds())/(benchSessions*benchCalls), "µs-cpu/call")
	b.ReportMetric(late-early, "MiB-grown")
}

// stopwatch adds up the time of the clock, and of all the process's threads.
type stopwatch struct{ wall, cpu time.Duration }

func (s *stopwatch) time(b *testing.B, work func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	began, before := time.Now(), used()
	work()
	s.wall, s.cpu = s.wall+time.Since(began), s.cpu+used()-before
}

func callHooks(b *testing.B, c backtest.Candidate, events []abi.Hook) {
	session := &guest.Session{Hooks: hook.NewChain(nil, nil, new(fold.State))}
	secrets, shellGuard := session.Hook(c.Agent.Guests[0]), session.Hook(c.Agent.Guests[1])
	for _, ev := range events {
		_, _, err := secrets.Call(b.Context(), ev)
		if err == nil && ev.Event == abi.PreToolUse {
			_, _, err = shellGuard.Call(b.Context(), ev)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// heapDuring returns the live heap in MiB after a tenth of one backtest of all
// the files, and at its end.
func heapDuring(b *testing.B, c backtest.Candidate, files []string) (early, late float64) {
	sources := history.Exported(files)
	for at, into := range map[int]*float64{len(files) / 10: &early, len(files) - 1: &late} {
		walk := sources[at].Walk
		sources[at].Walk = func(ctx context.Context, yield func(event.Event) error) error {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			*into = float64(stats.HeapAlloc) / (1 << 20)
			return walk(ctx, yield)
		}
	}
	_, err := backtest.Run(b.Context(), c, history.History{Sources: sources})
	must(b, err)
	return early, late
}
