package gate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
)

func contents(results []event.ToolResult) string {
	var texts []string
	for _, result := range results {
		texts = append(texts, result.Content)
	}
	return strings.Join(texts, " ")
}

func TestNeighboursThatReadRunSideBySide(t *testing.T) {
	// Each call takes the time that its path names, and returns when it began.
	for want, calls := range map[string][]gate.Call{
		"0s 0s 0s":                         {read("3s"), read("2s"), read("1s")},
		"0s 3s 5s":                         {write("3s"), write("2s"), write("1s")},
		"0s 0s 2s 3s 3s":                   {read("2s"), read("1s"), write("1s"), read("2s"), read("1s")},
		"0s 0s 0s 0s 0s 0s 0s 0s 0s 0s 1s": slices.Repeat([]gate.Call{read("1s")}, 11),
	} {
		synctest.Test(t, func(t *testing.T) {
			f := setup(t)
			start := time.Now()
			f.work = func(_ context.Context, path string) string {
				began := time.Since(start)
				takes, _ := time.ParseDuration(path)
				time.Sleep(takes)
				return began.String()
			}
			for i := range calls {
				calls[i].ID = fmt.Sprint(i)
			}
			results, err := f.Do(t.Context(), calls...)
			must(t, err)
			equal(t, "when the calls began", contents(results), want)
			for i, stored := range all[event.ToolResult](f) {
				equal(t, "the order of the results", results[i].ID, calls[i].ID)
				equal(t, "their order in the journal", stored.ID, calls[i].ID)
			}
		})
	}
}

func TestACallIsJudgedOnlyAfterTheWriteBeforeIt(t *testing.T) {
	f := setup(t, "deny read(secret)")
	f.work = func(context.Context, string) string {
		f.links["b"] = "secret"
		return "linked"
	}
	results, err := f.Do(t.Context(), write("a"), read("b"), read("c"))
	must(t, err)
	f.wantRan("a c")
	contains(t, results[1].Content, "denied by rule read(secret)")
}

func TestCancellation(t *testing.T) {
	errStop := errors.New("stop")
	during := func(at abi.Event, stop func()) hook.Hook {
		return on(at, func(context.Context, abi.Hook) (abi.Decision, error) {
			stop()
			return abi.Continue(), nil
		})
	}
	for name, c := range map[string]struct {
		arrange   func(f *fixture, stop func())
		ran, says string
	}{
		"beforehand":    {func(_ *fixture, stop func()) { stop() }, "", ""},
		"during a hook": {func(f *fixture, stop func()) { f.setHooks(during(abi.PreToolUse, stop)) }, "", "the turn ended before this call began"},
		"during the rules": {func(f *fixture, stop func()) {
			f.OnStep = func(gate.Step) { stop() }
		}, "", "the turn was stopped before the call began"},
		"during an ask": {func(f *fixture, stop func()) {
			f.setRules("ask write")
			f.Approvers = approvers{allowAfter(func(gate.Question) { stop() })}
		}, "", "The question was cancelled"},
		"during the call": {func(f *fixture, stop func()) {
			f.work = func(ctx context.Context, _ string) string {
				stop()
				return fmt.Sprint("ended by ", context.Cause(ctx))
			}
		}, "a", "ended by stop"},
		"during a hook on the result": {func(f *fixture, stop func()) { f.setHooks(during(abi.PreToolResult, stop)) }, "a", "its output is lost"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			c.arrange(f, func() { cancel(errStop) })
			results, err := f.Do(ctx, write("a"), write("b"))
			equal(t, "the error", err, errStop)
			f.wantRan(c.ran)
			contains(t, contents(results), c.says)
			equal(t, "the number of results", len(results), min(len(c.says), 1))
			equal(t, "the number of open calls", f.openCalls(), 0)
		})
	}
}

func TestANestedCallPassesTheGate(t *testing.T) {
	f := setup(t, "deny write(b)")
	f.work = func(ctx context.Context, path string) string {
		if path != "outer" {
			return "did " + path
		}
		results, err := gate.Current(ctx).Gate.Do(ctx, write("a"), write("b"))
		must(t, err)
		return contents(results)
	}
	results, err := f.Do(t.Context(), write("outer"))
	must(t, err)
	contains(t, results[0].Content, "did a", "denied by rule write(b)")
	calls := all[event.ToolCall](f)
	equal(t, "the outer call's parent", calls[0].Parent, "")
	equal(t, "an inner call's", calls[2].Parent, calls[0].ID)
}

func TestNestingIsBounded(t *testing.T) {
	f := setup(t)
	f.work = func(ctx context.Context, _ string) string {
		if len(f.ran) > 20 {
			return "no end"
		}
		results, err := f.Do(ctx, write("a"))
		return fmt.Sprint(contents(results), err)
	}
	contains(t, f.do(write("a")).Content, "nested more than 8 deep")
	equal(t, "the number of calls", len(f.ran), 8)
}

func TestAHookCannotMakeCalls(t *testing.T) {
	f := setup(t)
	f.setHooks(on(abi.PreToolUse, func(ctx context.Context, ev abi.Hook) (_ abi.Decision, err error) {
		if ev.Tool == "write" {
			_, err = f.Do(ctx, read("b"))
		}
		return abi.Continue(), err
	}))
	contains(t, f.do(write("a")).Content, "a hook cannot make calls")
	f.wantRan("")
}

// useStore gives f a journal on the disk, and returns a function that tells the latest event there.
func useStore(t *testing.T, f *fixture) (latest func() string) {
	store, err := journal.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { store.Close() })
	f.Log, err = store.Create(journal.Readers{Fold: f.record})
	must(t, err)
	t.Cleanup(func() { f.Log.Close() })
	must(t, f.Log.Sync(event.SessionStart{}))
	f.setHooks()
	return func() (kind string) {
		err := store.Read(t.Context(), f.Log.ID(), func(e event.Event) error {
			kind = fmt.Sprintf("%T", e.Data)
			return nil
		})
		return fmt.Sprint(kind, " ", err)
	}
}

func TestTheJournalIsOnTheDiskBeforeAnAskOrAnEffect(t *testing.T) {
	f := setup(t, "ask write(asked)")
	latest := useStore(t, f)
	f.work = func(context.Context, string) string { return latest() }
	var announced, atAsk []string
	f.OnEffect = func(_, tool string, _ []byte) { announced = append(announced, tool) }
	f.Approvers = approvers{allowAfter(func(gate.Question) { atAsk = append(atAsk, latest()) })}
	equal(t, "at a write", f.do(write("a")).Content, "event.GateDecision <nil>")
	equal(t, "at a write after an ask", f.do(write("asked")).Content, "event.GateDecision <nil>")
	equal(t, "at the ask", fmt.Sprint(atAsk), "[event.ToolCall <nil>]")
	f.SyncReads = true
	equal(t, "at a read that waits too", f.do(read("a")).Content, "event.GateDecision <nil>")
	equal(t, "the calls that were announced", fmt.Sprint(announced), "[write write]")
}

func TestNothingRunsOnceTheJournalFails(t *testing.T) {
	f := setup(t)
	useStore(t, f)
	f.OnStep = func(gate.Step) { f.Log.Close() }
	for range 2 {
		_, err := f.Do(t.Context(), write("a"))
		equal(t, fmt.Sprint("whether this is ErrClosed: ", err), errors.Is(err, journal.ErrClosed), true)
	}
	f.wantRan("")
}

var redact = on(abi.PreToolResult, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
	return abi.RewriteText(strings.ReplaceAll(ev.Text, "hunter2", "***")), nil
})

func TestAResultIsOnlyKnownAsTheHooksLeaveIt(t *testing.T) {
	for name, c := range map[string]struct {
		hook hook.Hook
		want string
	}{
		"rewritten": {redact, "it is ***"},
		"blocked":   {always(abi.PreToolResult, abi.Block("no")), "The call ran, but its result is withheld: blocked by hook h0: no"},
		"failed":    {broken(abi.PreToolResult), "The call ran, but its result is withheld: blocked because hook h0 failed: out of order at pre_tool_result"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.work = func(context.Context, string) string { return "it is hunter2" }
			var observed string
			f.setHooks(c.hook, on(abi.PostToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
				observed = ev.Text
				return abi.Block("too late"), nil
			}))
			result := f.do(read("a"))
			equal(t, "the result", result.Content, c.want)
			equal(t, "whether it is an error", result.IsError, name != "rewritten")
			equal(t, "what the journal has", last[event.ToolResult](f).Content, c.want)
			equal(t, "what post_tool_use saw", observed, c.want)
			equal(t, "what the plan was told", result.File.Path, c.want)
			equal(t, "whether any event has the secret", strings.Contains(fmt.Sprint(f.events), "hunter2"), false)
		})
	}
}

func TestARefusalMeetsTheHooksButCountsAsNoUse(t *testing.T) {
	f := setup(t, "deny write(*)")
	f.setHooks(redact, on(abi.PostToolUse, func(context.Context, abi.Hook) (abi.Decision, error) {
		t.Error("post_tool_use was fired")
		return abi.Continue(), nil
	}))
	result := f.do(write("hunter2"))
	contains(t, result.Content, "it covers ***")
	equal(t, "what the caller knows of a file", result.File, nil)
}

func TestAHooksReasonMeetsTheOtherHooks(t *testing.T) {
	f := setup(t)
	screen := redact
	screen.Events = []abi.Event{abi.PreContext}
	f.setHooks(always(abi.PreToolUse, abi.Block("it has hunter2")), screen)
	contains(t, f.do(write("a")).Content, "it has ***")
	equal(t, "the journaled reason", last[event.GateDecision](f).Findings[0].Reason, "it has ***")
}

func TestOnlyTheDigestOfAGuestsOwnReadIsJournaled(t *testing.T) {
	f := setup(t)
	call := read("a")
	call.Op, call.Caller = f.tool(abi.Read), "notes"
	f.Tools = nil
	equal(t, "the result", f.do(call).Content, "did a")
	stored := last[event.ToolResult](f)
	equal(t, "the journaled content", stored.Content, "")
	equal(t, "the length of the digest", len(stored.Digest), 64)
	equal(t, "the calls that count", f.state.Meter().Session.Calls, 0)
}

func TestACallThatRunsElsewhere(t *testing.T) {
	f := setup(t)
	var observed string
	f.setHooks(redirect("b"), redact, on(abi.PostToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		observed = string(ev.Args) + " " + ev.Effects[0].Path
		return abi.Continue(), nil
	}))
	decision, err := f.Judge(t.Context(), write("a"))
	must(t, err)
	equal(t, "the number of open calls", f.openCalls(), 1)
	out, err := f.Finish(t.Context(), write("a"), decision, abi.ToolResult{Content: "it is hunter2"})
	must(t, err)
	f.wantRan("")
	equal(t, "the result", out.Text, "it is ***")
	equal(t, "what post_tool_use saw", observed, `{"path":"b"} b`)
	equal(t, "the number of open calls", f.openCalls(), 0)
}
