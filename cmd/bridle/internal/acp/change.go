package acp

import (
	"crypto/rand"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
)

// shownFiles bounds the files that are shown under one call.
const shownFiles = 50

// strayKey stands for a call's ID where changes belong to no running call. No model's ID is empty.
const strayKey = ""

// changer returns the call under which some changes are shown. Those that belong to
// no running call get one of their own, from the question about them to their event.
func (t *thread) changer(session, id, tool string, unclear bool) (c *call, stray bool) {
	if c := t.calls[t.callID(session, id)]; c != nil && id != strayKey && !unclear {
		return c, false
	}
	c = t.call(session, event.ToolCall{ID: strayKey})
	if !c.shown {
		c.id, c.label = sdk.ToolCallId("changes-"+rand.Text()), render.ChangeTitle(tool, unclear)
	}
	return c, true
}

// changed shows what changed in the workspace. A running call is sent with its result.
func (t *thread) changed(session string, d event.WorkspaceChange) {
	c, stray := t.changer(session, d.ID, d.Tool, d.Unclear)
	files := render.Standing(d)
	shown := min(len(files), shownFiles)
	c.change, c.changed = d, t.fileDiffs(files[:shown])
	if more := len(files) - shown + d.More; more > 0 {
		c.changed = append(c.changed, paragraph("and "+render.Count(more, "more file")))
	}
	for _, f := range files[:shown] {
		if f.Kind != event.Deleted {
			c.touched = append(c.touched, sdk.ToolCallLocation{Path: t.absolute(f)})
		}
	}
	c.verdicts = append(c.verdicts, verdicts(render.Judgement(d))...)
	if stray {
		delete(t.calls, t.callID(session, strayKey))
		c.status = sdk.ToolCallStatusCompleted
		t.update(c)
	}
	// An editor may fold a call away, and lets a notice fade.
	if lost := render.Discarded(d); lost != nil {
		t.sendAside(render.DiscardWarning("a call", lost, "/undo"))
	}
}

// presentChanges returns the view with which the user is asked whether some changes may stay.
func (t *thread) presentChanges(r host.ApprovalRequest) sdk.ToolCallUpdate {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, _ := t.changer(r.Session, r.CallID, r.Tool, r.Unclear)
	t.update(c)
	content := []sdk.ToolCallContent{paragraph(render.AboutChanges(r.Unclear))}
	for _, f := range r.Findings {
		content = append(content, paragraph(literal(f.String())))
	}
	view := t.view(c)
	view.Content = sdk.PatchSet(append(content, t.fileDiffs(r.Files)...))
	return view
}

func (t *thread) absolute(f event.ChangedFile) string {
	return filepath.Join(t.workspace.Root, filepath.FromSlash(render.Line(f.Path)))
}

// fileDiffs gives each hunk as a diff of a passage, as for an edit, since the protocol
// has no unified diffs. What such a diff cannot say goes before it in words.
func (t *thread) fileDiffs(files []event.ChangedFile) (content []sdk.ToolCallContent) {
	for _, f := range files {
		hunks, notes := readHunks(f.Diff)
		if len(hunks) == 0 || len(notes) > 0 || f.Kind == event.Deleted || f.Kind == event.Renamed {
			content = append(content, paragraph(literal(strings.Join(append([]string{changes.Summary(f)}, notes...), "; "))))
		}
		for _, h := range hunks {
			h.Path = t.absolute(f)
			content = append(content, diff(&h)...)
		}
	}
	return content
}

// readHunks returns the passages of one file's diff, and what else it says.
func readHunks(unified string) (hunks []host.FileChange, notes []string) {
	var previous render.DiffKind
	for _, line := range render.ReadDiff(unified) {
		switch {
		case line.Implied():
		case line.Kind == render.DiffHunk:
			hunks = append(hunks, host.FileChange{})
		case len(hunks) > 0 && line.Kind >= render.DiffContext:
			h := &hunks[len(hunks)-1]
			if line.Kind != render.DiffAdded {
				h.Before += line.Text[1:] + "\n"
			}
			if line.Kind != render.DiffRemoved {
				h.After += line.Text[1:] + "\n"
			}
		case len(hunks) > 0 && strings.HasPrefix(line.Text, `\ No newline`):
			h := &hunks[len(hunks)-1]
			if previous != render.DiffAdded {
				h.Before = strings.TrimSuffix(h.Before, "\n")
			}
			if previous != render.DiffRemoved {
				h.After = strings.TrimSuffix(h.After, "\n")
			}
		default:
			notes = append(notes, line.Text)
		}
		previous = line.Kind
	}
	return hunks, notes
}
