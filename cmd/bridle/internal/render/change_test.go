package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

const aDiff = "diff --git a/a b/a\nold mode 100644\nnew mode 100755\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n--- x\n+\ty\x1b[A\n@@ -9 +9 @@\n z\n[… 3 more lines]\n"

func tell(story render.Story, events ...event.Data) string {
	var got strings.Builder
	for _, data := range events {
		for _, row := range story.Tell(event.Event{Session: "s1", Data: data}) {
			got.WriteString("\n" + new(render.Printer).Format(row))
		}
	}
	return got.String()
}

func TestAScreenedDiffIsNotCalledContext(t *testing.T) {
	found := []event.Finding{{Verdict: event.Deny, By: event.ByHook, Name: "secrets"}}
	got := tell(render.Story{}, event.HookDecision{Event: abi.PreContext, Subject: "bridle:diff", Findings: found})
	if !strings.Contains(got, "the diff as shown here: ") {
		t.Errorf("got %q", got)
	}
}

func TestChanges(t *testing.T) {
	shell := event.ToolCall{ID: "1", Tool: "shell", Args: []byte(`{"command":"make"}`)}
	change := event.WorkspaceChange{
		ID: "1", Tool: "shell", Kept: "/kept", Left: []event.LeftFile{{Path: "c", Reason: "it is busy"}},
		Findings: []event.Finding{{Verdict: event.Deny, By: event.ByRule, Name: "write(b)"}},
		Files: []event.ChangedFile{
			{Path: "b", Kind: event.Created, PutBack: true}, {Path: "a", Kind: event.Modified, Diff: aDiff, Discarded: true},
		},
	}
	ran := []event.Data{shell, change, event.ToolResult{
		ID: "1", Tool: "shell", Status: event.Ran, IsError: true,
		Content: "made\n[Files changed: modified a.]\n[" + gate.PutBack(change) + "]\n[This discarded uncommitted work.]",
	}}
	const judged = `
└ denied by rule write(b)
└ put back: b
└ could not put back c: it is busy
└ what that replaced is kept in /kept`
	for name, c := range map[string]struct {
		story  render.Story
		events []event.Data
		want   string
	}{
		"progress names the files, and repeats a warning that later calls bury": {render.Story{}, append(ran[:3:3], shell, event.TurnEnd{}), `
● shell make
│ made
± modified a` + judged + `
! this discarded your uncommitted work in a; "bridle undo s1" takes the turn back and restores it
● shell make
! this turn discarded your uncommitted work in a; "bridle undo s1" takes the turn back and restores it`},
		"the terminal has diffs": {render.Story{Interactive: true}, append(ran[:3:3], event.TurnEnd{}), `
● shell make
│ made
± modified a
│ old mode 100644
│ new mode 100755
│ - -- x
│ +     y\x1b[A
│ ⋮
│   z
│ [… 3 more lines]` + judged + `
! this discarded your uncommitted work in a; /undo takes the turn back and restores it`},
		"decisions": {render.Story{View: render.Decisions}, ran, "\n● shell make" + judged},
		"a write is shown once, and its reversal too": {render.Story{Interactive: true}, []event.Data{
			event.ToolCall{ID: "1", Tool: "write", Args: []byte(`{"path":"a"}`)},
			event.WorkspaceChange{ID: "1", Tool: "write", Reversed: "it broke git", Files: []event.ChangedFile{{Path: "a", Announced: true}}},
			event.ToolResult{ID: "1", Tool: "write", Status: event.Ran},
		}, `
● write a
└ all that this call changed was put back, because it broke git`},
		"an unclear change is no running call's": {render.Story{}, []event.Data{
			shell, event.WorkspaceChange{ID: "1", Unclear: true, Files: []event.ChangedFile{{Path: "a", Kind: event.Deleted}}},
		}, `
● shell make
· changes seen beside a job or a server, or after a crash, so they may be your own
± deleted a`},
		"undo and redo": {render.Story{View: render.Full}, []event.Data{
			event.TurnUndo{Turns: []int{2, 4}, Restoration: event.Restoration{
				Files: []event.ChangedFile{{Path: "a", Kind: event.Deleted}}, Left: change.Left, Unclear: []string{"d"},
			}},
			event.TurnRedo{},
		}, `
↶ took back turns 2, 4
± deleted a
└ left alone: c (it is busy)
└ left alone, since you may have made these changes: d
↶ brought back changes to files`},
	} {
		if got := tell(c.story, c.events...); got != c.want {
			t.Errorf("%s: got:%s\nwant:%s", name, got, c.want)
		}
	}
}

func TestALargeChangeIsBounded(t *testing.T) {
	change := event.WorkspaceChange{Unclear: true, More: 7}
	for i := range 500 {
		change.Files = append(change.Files, event.ChangedFile{Path: fmt.Sprint(i), Kind: event.Created, Diff: strings.Repeat("+x\n", 100)})
	}
	got := tell(render.Story{View: render.Full}, change)
	if strings.Count(got, "\n") > 80 || !strings.Contains(got, "│ … 80 more lines") || !strings.HasSuffix(got, "± and 497 more files") {
		t.Error(got)
	}
}

func TestOnlyTurnsThatAreStillUndoneAreHidden(t *testing.T) {
	var events []event.Data
	for turn := 1; turn <= 3; turn++ {
		events = append(events, event.TurnStart{Turn: turn}, event.UserMessage{Text: fmt.Sprint("p", turn)}, event.TurnEnd{Turn: turn})
	}
	events = append(events, event.TurnUndo{Turns: []int{3}}, event.TurnUndo{Turns: []int{2}}, event.TurnRedo{Turns: []int{2}})
	var undone render.Undone
	for _, data := range events {
		undone.Add(event.Event{Data: data})
	}
	var got []string
	for _, data := range events {
		if instead, hidden := undone.Hides(event.Event{Data: data}); hidden {
			got = append(got, instead)
		}
	}
	if strings.Join(got, "|") != "undone: p3|" {
		t.Errorf("got %q", got)
	}
}

func FuzzReadDiff(f *testing.F) {
	f.Add(aDiff)
	f.Add("\n+\n@@ ")
	f.Fuzz(func(t *testing.T, diff string) {
		var lines []string
		for _, line := range render.ReadDiff(diff) {
			lines = append(lines, line.Text)
		}
		if got := strings.Join(lines, "\n"); got != strings.TrimSuffix(diff, "\n") {
			t.Errorf("got %q", got)
		}
		if rows := render.DiffRows(diff); len(rows) > len(lines) {
			t.Errorf("%d lines gave %d rows", len(lines), len(rows))
		}
	})
}
