package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/tools/files"
)

// longestOutput bounds what is shown of a result, in characters.
const longestOutput = 20_000

var kinds = map[string]sdk.ToolKind{
	"read": sdk.ToolKindRead, "read_spill": sdk.ToolKindRead, "list": sdk.ToolKindRead, "skill": sdk.ToolKindRead,
	"write": sdk.ToolKindEdit, "edit": sdk.ToolKindEdit,
	"grep": sdk.ToolKindSearch, "glob": sdk.ToolKindSearch,
	"shell": sdk.ToolKindExecute, "job": sdk.ToolKindExecute, "program": sdk.ToolKindExecute,
	"http": sdk.ToolKindFetch, "fetch": sdk.ToolKindFetch,
	"task": sdk.ToolKindThink, planTool: sdk.ToolKindSwitchMode,
}

// call is a call that has no result yet. The protocol has no calls within
// calls, so its title says how deep it lies, and who made it.
type call struct {
	event.ToolCall
	id    sdk.ToolCallId
	agent string
	depth int
	// label, if set, is the title of changes that belong to no call.
	label string

	shown  bool
	status sdk.ToolCallStatus
	// What the editor shows under the title, in this order.
	subject  []sdk.ToolCallContent
	verdicts []string
	changed  []sdk.ToolCallContent
	output   string

	// change is what the call did to the workspace, and touched are its files that still exist.
	change  event.WorkspaceChange
	touched []sdk.ToolCallLocation
}

// callID is unique in the thread, whereas a call's own ID is only so in its session.
func (t *thread) callID(session, id string) sdk.ToolCallId {
	if session != t.id {
		id = session + "/" + id
	}
	return sdk.ToolCallId(id)
}

// call returns an open call, and creates it if need be. A question to the user can
// arrive before the call's event, and a call that never reached the gate has only a result.
func (t *thread) call(session string, d event.ToolCall) *call {
	id, sessionStory := t.callID(session, d.ID), t.sessionStory(session)
	if t.calls[id] == nil {
		c := &call{ToolCall: d, id: id, agent: sessionStory.agent, depth: sessionStory.depth, status: sdk.ToolCallStatusPending}
		if parent := t.calls[t.callID(session, d.Parent)]; parent != nil {
			c.depth = parent.depth + 1
		}
		t.calls[id] = c
	}
	return t.calls[id]
}

func (t *thread) decided(c *call, d event.GateDecision, verdicts []string) {
	c.verdicts = append(c.verdicts, verdicts...)
	if d.Args != nil {
		c.Args = d.Args
	}
	if d.Runs() {
		c.status = sdk.ToolCallStatusInProgress
		if t.live == nil {
			c.subject = t.replayed(c)
		}
	}
	// A guest's own read is worth showing only if somebody objects to it.
	if c.shown || len(verdicts) > 0 {
		t.update(c)
	}
}

// replayed returns the diff of a stored call, if it has one.
func (t *thread) replayed(c *call) []sdk.ToolCallContent {
	change := (*host.FileChange)(files.Preview(t.workspace, c.Tool, c.Args))
	if change != nil && c.Tool == "write" {
		change.Before = "" // the journal does not keep what a write replaced
	}
	return diff(change)
}

// change keeps the diff of a call that is about to run, to show with its result.
func (t *thread) change(session, id string, change host.FileChange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes[t.callID(session, id)] = change
}

func diff(change *host.FileChange) []sdk.ToolCallContent {
	switch {
	case change == nil:
		return nil
	case change.Before == "":
		return []sdk.ToolCallContent{sdk.ToolDiffContent(change.Path, render.Text(change.After))}
	}
	return []sdk.ToolCallContent{sdk.ToolDiffContent(change.Path, render.Text(change.After), render.Text(change.Before))}
}

// connected puts what a story says of a connection under the call that made it, and
// returns the rest. The connection itself is shown only if the user was asked about it.
func (t *thread) connected(session string, c *call, rows []render.Row) []render.Row {
	parent := t.calls[t.callID(session, c.Parent)]
	if parent == nil {
		return remarks(rows)
	}
	if said := verdicts(rows); said != nil {
		parent.verdicts = append(parent.verdicts, said...)
		t.update(parent)
	}
	return nil
}

func (t *thread) returned(session string, c *call, d event.ToolResult, rows []render.Row) {
	if change, ok := t.changes[c.id]; ok {
		c.subject = diff(&change)
	}
	delete(t.calls, c.id)
	delete(t.changes, c.id)
	c.status, c.output = sdk.ToolCallStatusCompleted, ""
	if d.IsError {
		// An editor would show the diff as a change that was made.
		c.status = sdk.ToolCallStatusFailed
		c.subject = slices.DeleteFunc(c.subject, func(part sdk.ToolCallContent) bool { return part.Diff != nil })
	}
	if d.Status == event.Ran {
		c.output = d.Content
		if c.change.Files != nil {
			c.output = render.WithoutNotes(d.Content, c.change)
		}
		c.output = t.sessionStory(session).WithoutRefusals(c.output)
		// The status says that it failed. The quiet rows sum up its connections.
		rows = slices.DeleteFunc(rows, func(row render.Row) bool { return row.Tone != render.Quiet })
	}
	c.verdicts = append(c.verdicts, verdicts(rows)...)
	if c.shown || !c.Unmetered {
		t.update(c)
	}
}

// progress shows the latest that a running call has reported.
func (t *thread) progress(id, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.calls {
		if c.ID == id && c.shown {
			c.output = text
			t.update(c)
		}
	}
}

// present shows a call as the user is to be asked about it, and returns that
// view with the question's own content.
func (t *thread) present(session string, d event.ToolCall, subject []sdk.ToolCallContent, question ...sdk.ToolCallContent) sdk.ToolCallUpdate {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.call(session, d)
	c.subject = subject
	if d.Args != nil {
		c.Args = d.Args
	}
	t.update(c)
	view := t.view(c)
	view.Content = sdk.PatchSet(slices.Concat(question, subject))
	return view
}

// update sends a call as it now stands.
func (t *thread) update(c *call) {
	view := t.view(c)
	if c.shown {
		t.send(sdk.SessionUpdate{ToolCallUpdate: &sdk.SessionToolCallUpdate{
			ToolCallId: c.id, Title: view.Title, Status: view.Status, Locations: view.Locations, RawInput: view.RawInput, Content: view.Content,
		}})
		return
	}
	c.shown, t.needsBreak = true, false
	t.send(sdk.SessionUpdate{ToolCall: &sdk.SessionUpdateToolCall{
		ToolCallId: c.id, Title: c.title(), Kind: c.kind(), Status: c.status, Locations: t.locations(c), RawInput: c.Args, Content: c.content(),
	}})
}

func (t *thread) view(c *call) sdk.ToolCallUpdate {
	view := sdk.ToolCallUpdate{
		ToolCallId: c.id, Title: sdk.PatchSet(c.title()), Kind: sdk.PatchSet(c.kind()), Status: sdk.PatchSet(c.status),
		Locations: sdk.PatchSet(t.locations(c)), Content: sdk.PatchSet(c.content()),
	}
	if c.Args != nil {
		view.RawInput = sdk.PatchSet(c.Args)
	}
	return view
}

func (c *call) kind() sdk.ToolKind { return cmp.Or(kinds[c.Tool], sdk.ToolKindOther) }

func (c *call) title() string {
	title := cmp.Or(c.label, map[string]string{questionTool: "Question", planTool: "Plan"}[c.Tool],
		strings.TrimSpace(cmp.Or(clip.Chars(c.Tool, 80), "(no name)")+" "+render.Args(c.Tool, c.Args)))
	if c.IsConnection() {
		title = "Connect to " + render.ConnectionOf(c.Args).Host
	}
	title = strings.Repeat("↳ ", c.depth) + title
	if c.Caller != "" {
		title += " (by " + c.Caller + ")"
	}
	if c.agent != "" {
		title += " (agent " + c.agent + ")"
	}
	return render.Line(title)
}

func (c *call) content() []sdk.ToolCallContent {
	content := slices.Clone(c.subject)
	for _, verdict := range c.verdicts {
		content = append(content, paragraph(literal(verdict)))
	}
	content = append(content, c.changed...)
	if c.output != "" {
		content = append(content, paragraph(fenced(clip.Chars(c.output, longestOutput))))
	}
	return content
}

// locations returns the files that a call reads or changes, for an editor to follow.
func (t *thread) locations(c *call) []sdk.ToolCallLocation {
	if c.touched != nil {
		return c.touched
	}
	var args struct {
		Path   string
		Offset *int64
	}
	if kind := c.kind(); kind != sdk.ToolKindRead && kind != sdk.ToolKindEdit || json.Unmarshal(c.Args, &args) != nil || args.Path == "" {
		return nil
	}
	path, err := t.workspace.Resolve(args.Path)
	if err != nil {
		return nil
	}
	return []sdk.ToolCallLocation{{Path: path.Real, Line: args.Offset}}
}
