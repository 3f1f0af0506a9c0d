package backtest_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

var writeHooks = map[string]string{
	"frozen.js": `function pre_tool_use(e) {
		if (e.effects?.some((x) => x.kind == "write" && x.path == "go.mod")) return {action: "block", reason: "frozen"}
	}`,
	// tally lets three observed writes pass.
	"tally.js": `function pre_tool_use(e) {
		if (!e.observed) return
		const n = (bridle.call("state.get", {key: "n"}) || 0) + e.effects.length
		bridle.call("state.put", {key: "n", value: n})
		if (n > 3) return {action: "block"}
	}`,
	"jobs.js": `function pre_tool_use(e) { if (e.observed) return {action: "block", reason: e.args.command ?? "no call"} }
	function pre_context(e) { if (e.source == "bridle:diff") return {action: "block"} }`,
	"nobody.js": `function permission_request(e) { if (e.observed) return {action: "block"} }`,
	"careful.js": `function pre_tool_use(e) { if (!e.checkpointed) return {action: "ask"} }
	function pre_tool_result(e) { if (!e.confined) return {action: "block"} }`,
}

const (
	frozen      = "[[guest]]\nsource = \"frozen.js\"\n"
	writePolicy = "[permissions]\ndeny = [\"write(vendor/**)\"]\nask = [\"write(*.lock)\"]\n" + frozen
)

var (
	vendorDenies = event.Finding{Verdict: event.Deny, By: event.ByRule, Name: "write(vendor/**)", Origin: "old.toml:2"}
	lockAsks     = event.Finding{Verdict: event.Ask, By: event.ByRule, Name: "write(*.lock)", Origin: "old.toml:3"}
	frozenBlocks = event.Finding{Verdict: event.Deny, By: event.ByHook, Name: "frozen"}
	mineAsks     = event.Finding{Verdict: event.Ask, By: event.ByHook, Name: "mine"}
	hostAsks     = event.Finding{Verdict: event.Ask, By: event.ByHost, Name: gate.Checkpoint}
	approved     = &event.Approval{Outcome: event.AllowedOnce}
)

// begin starts a session under writePolicy, and a developer's hook.
func begin() event.SessionStart {
	return event.SessionStart{Workspace: "/gone", Dir: "/gone", Setup: event.Setup{
		Preset: "workspace-write", Terms: &event.Terms{}, Policies: []event.File{{Name: "old.toml"}},
		Guests: []event.Guest{{Name: "frozen", Policy: true}, {Name: "nobody", Policy: true}, {Name: "mine"}},
		Rules: []event.Rule{
			{Verdict: event.Deny, Rule: vendorDenies.Name, Origin: vendorDenies.Origin},
			{Verdict: event.Ask, Rule: lockAsks.Name, Origin: lockAsks.Origin},
		},
	}}
}

// command returns the events of an allowed command, with others before its result.
func command(text string, during ...event.Data) []event.Data {
	return slices.Concat([]event.Data{
		event.ToolCall{ID: "c", Tool: "shell", Args: []byte(`{"command":"` + text + `"}`)},
		event.GateDecision{ID: "c", Tool: "shell", Verdict: event.Allow},
	}, during, []event.Data{event.ToolResult{ID: "c", Tool: "shell", Status: event.Ran}})
}

func changed(paths ...string) event.WorkspaceChange {
	change := event.WorkspaceChange{ID: "c", Tool: "shell"}
	for _, path := range paths {
		change.Files = append(change.Files, event.ChangedFile{Path: path})
	}
	return change
}

// trial returns a function that takes a journal through a policy. A start with
// a parent begins a sub-agent's session, which lasts to the end.
func trial(t *testing.T) func(policy string, start event.SessionStart, events ...[]event.Data) backtest.Result {
	dir, dataDir := t.TempDir(), t.TempDir()
	ht.ShareCompiled(t, dataDir)
	ht.WriteFiles(t, dir, writeHooks)
	return func(policy string, start event.SessionStart, events ...[]event.Data) backtest.Result {
		t.Helper()
		ht.WriteFiles(t, dir, map[string]string{"policy.toml": policy})
		walk := func(_ context.Context, yield func(event.Event) error) error {
			session := "top"
			for _, data := range append([]event.Data{start}, slices.Concat(events...)...) {
				if child, ok := data.(event.SessionStart); ok && child.Parent != "" {
					session = "child"
				}
				if err := yield(event.Event{Session: session, Data: data}); err != nil {
					return err
				}
			}
			return nil
		}
		candidate := load(t, dataDir, recipe.Sources{Policies: []string{filepath.Join(dir, "policy.toml")}})
		result, err := backtest.Run(t.Context(), candidate, history.History{Sources: []history.Source{{Walk: walk}}})
		must(t, err)
		return result
	}
}

func TestObservedWritesAreJudgedAgain(t *testing.T) {
	try := trial(t)
	change := changed()
	change.Findings = []event.Finding{vendorDenies, lockAsks, frozenBlocks, mineAsks, {Verdict: event.Ask, By: event.ByHost, Reason: "it runs a program"}}
	change.Approval, change.More = approved, 7
	change.Files = []event.ChangedFile{
		{Path: "vendor/x", Verdict: event.Deny},
		{Path: "moved", From: "vendor/y", Verdict: event.Deny},
		{Path: "go.mod", Verdict: event.Deny},
		{Path: "a.lock", Verdict: event.Ask},
		{Path: "mine.txt", Verdict: event.Ask},
		{Path: "sub/.git/other", Verdict: event.Ask},
		{Path: "new/.git/config", Harmless: true},
		{Path: `gen/a\x09b`},
		{Path: "gen/named", Announced: true},
	}
	unclear := event.WorkspaceChange{Unclear: true, Files: []event.ChangedFile{{Path: "gen/late"}}}
	events := append(command("make", change), event.TurnUndo{Turns: []int{1}}, event.TurnRedo{Turns: []int{1}}, unclear)

	same := try(writePolicy, begin(), events)
	expect(t, "the same policy", lines(same))
	if same.Writes != 9 || same.Unlisted != 7 {
		t.Errorf("got %+v, want 9 writes and 7 unlisted", same)
	}
	expect(t, "an empty policy", lines(try("", begin(), events)),
		"ask>allow lifted rule write(*.lock): [a.lock, by shell make]",
		"deny>allow lifted hook frozen: [go.mod, by shell make]",
		"deny>allow lifted rule write(vendor/**): [vendor/x, by shell make] [vendor/y → moved, by shell make]")
	expect(t, "other rules", lines(try("[permissions]\ndeny = [\"write(gen/{a?b,named,late})\", \"write(*.lock)\"]\nask = [\"write(vendor/**)\", \"write(new/**)\"]\n"+frozen, begin(), events)),
		"allow>ask rule write(new/**): [new/.git/config, by shell make]",
		`allow>deny rule write(gen/{a?b,named,late}): [gen/a\x09b, by shell make]`,
		"allow>deny rule write(gen/{a?b,named,late}): [gen/late]",
		"ask>deny rule write(*.lock): [a.lock, by shell make]",
		"deny>ask lifted rule write(vendor/**): [vendor/x, by shell make] [vendor/y → moved, by shell make]")
	expect(t, "a rule against the call", lines(try("[permissions]\ndeny = [\"shell(make)\"]\n", begin(), events)),
		"allow>deny rule shell(make): [shell make]")
}

func TestObservedWritesAdvanceTheStateOfHooks(t *testing.T) {
	child := begin()
	child.Parent, child.Terms = "top", nil
	result := trial(t)("[[guest]]\nsource = \"tally.js\"\ngrants = { state = true }\n", begin(),
		command("one", changed("a", "b")), []event.Data{event.TurnUndo{Turns: []int{1}}, child},
		command("two", changed("c")), command("three", changed("d")))
	expect(t, "a hook with state", lines(result), "allow>deny hook tally: [d, by shell three]")
}

func TestWhatTheJournalLacksMakesNoDifference(t *testing.T) {
	try := trial(t)
	broken := changed("vendor/x", "go.mod")
	broken.Reversed = "it broke the repository"
	expect(t, "a change that was not judged", lines(try(writePolicy, begin(), command("make", broken))))

	for _, through := range []event.Finding{vendorDenies, frozenBlocks} {
		linked := changed("link")
		linked.Files[0].Verdict, linked.Files[0].Diff = event.Deny, "diff --git a/link b/link\nnew file mode 120000\n"
		linked.Findings = []event.Finding{through}
		expect(t, "a path through a link", lines(try(writePolicy, begin(), command("make", linked))))
		expect(t, "the same with no policy", lines(try("", begin(), command("make", linked))),
			"deny>allow lifted "+string(through.By)+" "+through.Name+": [link, by shell make]")
	}
}

func TestAChangeAfterItsCallMeetsTheHooksWithItsArguments(t *testing.T) {
	job, crashed := command("serve"), command("make")
	job[0] = event.ToolCall{ID: "c", Tool: "shell", Args: []byte(`{"command":"serve","background":true}`)}
	crashed[2] = event.ToolResult{ID: "c", Tool: "shell", Status: event.OutcomeUnknown}
	beside := changed("a")
	beside.Unclear = true
	stray := event.WorkspaceChange{Unclear: true, Files: []event.ChangedFile{{Path: "c", Diff: "+c\n"}}}
	result := trial(t)("[[guest]]\nsource = \"jobs.js\"\n", begin(), append(job, beside), append(crashed, changed("b"), stray))
	var got []string
	for _, g := range result.Changes {
		for _, e := range g.Examples {
			got = append(got, g.Noun()+" "+e.What+": "+e.Reason)
		}
	}
	expect(t, "a hook", got, "unclear write a: serve", "unclear write c: no call", "observed write b, by shell make: make", "context item bridle:diff: ")
}

func TestABlockedQuestionCountsAsADeny(t *testing.T) {
	try := trial(t)
	const withNobody = writePolicy + "[[guest]]\nsource = \"nobody.js\"\n"
	asked := changed("a.lock")
	asked.Files[0].Verdict, asked.Findings, asked.Approval = event.Ask, []event.Finding{lockAsks}, approved
	expect(t, "a new hook", lines(try(withNobody, begin(), command("make", asked))), "ask>deny hook nobody: [a.lock, by shell make]")

	block := event.Finding{Verdict: event.Deny, By: event.ByHook, Name: "nobody"}
	asked.Findings, asked.Approval = []event.Finding{lockAsks, block}, nil
	events := command("make", event.HookDecision{Event: abi.PermissionRequest, Subject: "c", Findings: []event.Finding{block}}, asked)
	expect(t, "the same hook", lines(try(withNobody, begin(), events)))
	expect(t, "no hook", lines(try(writePolicy, begin(), events)), "deny>ask lifted hook nobody: [a.lock, by shell make]")
}

func TestHooksAreToldWhatCoveredACall(t *testing.T) {
	try := trial(t)
	const careful = "[[guest]]\nsource = \"careful.js\"\n"
	early, child, foreign := begin(), begin(), begin()
	early.Terms = nil
	child.Parent, child.Terms = "top", nil
	foreign.ForeignID = "other"
	atHome := begin()
	atHome.Home = atHome.Workspace
	const asks = "allow>ask hook careful: [shell make]"
	full := command("make")
	full[1] = event.GateDecision{ID: "c", Tool: "shell", Verdict: event.Ask, Findings: []event.Finding{hostAsks}, Approval: approved}

	expect(t, "a session and its sub-agent", lines(try(careful, begin(), command("make"), []event.Data{child}, command("make"))))
	expect(t, "a full disk", lines(try(careful, begin(), full)))
	expect(t, "an early release", lines(try(careful, early, []event.Data{child}, command("make"))), asks)
	expect(t, "the home folder", lines(try(careful, atHome, command("make"))), asks)
	expect(t, "its resumption", lines(try(careful, early, []event.Data{event.SessionResume{Setup: begin().Setup}}, command("make"))))
	expect(t, "another agent", lines(try(careful, foreign, command("make"))), asks, "allow>deny hook careful: [shell make]")
}
