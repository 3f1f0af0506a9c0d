package tui

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// How many rows the scrollback gets of a prompt, and of a change that was made.
const promptRows, changeRows = 12, 20

// speaker is whose lines are being written. A blank line separates two speakers.
type speaker int

const (
	nobody speaker = iota
	user
	assistant
	harness
	// paused follows a reply, so that a blank line also separates the next one.
	paused
)

// transcript turns a session into lines for the terminal's scrollback. It keeps
// nothing of what it has handed over.
type transcript struct {
	canvas
	// out holds the lines that have yet to be printed.
	out     []string
	speaker speaker

	story  render.Story
	speech markdown
	// streamed says that the text of the coming reply has been seen.
	streamed bool
	// open holds the calls that have no result, with their final arguments.
	open []openCall
	// changes holds what the calls that are running do to files.
	changes map[callID]host.FileChange
	// result is the latest that the model read.
	result event.ToolResult
	// closed says that a turn's end has been told.
	closed bool
}

type callID struct{ session, call string }

type openCall struct {
	event.ToolCall
	session string
	// depth is that of its row.
	depth int
}

func (t *transcript) write(v speaker, lines ...string) {
	if len(lines) == 0 {
		return
	}
	if v != t.speaker && t.speaker != nobody {
		t.out = append(t.out, "")
	}
	t.out, t.speaker = append(t.out, lines...), v
}

// nesting is what indents a row within calls.
func nesting(depth int) string {
	if depth == 0 {
		return ""
	}
	return "┆" + strings.Repeat(" ", 2*depth)
}

func (t *transcript) rows(rows ...render.Row) {
	for _, r := range rows {
		l, indent := looks[r.Tone], quiet.of(nesting(r.Depth))
		m := margin{cells(indent, l.of(r.Mark+" ")), cells(indent, plain.of("  "))}
		switch {
		case r.Title != "":
			t.write(harness, t.clip(indent, l.of(r.Mark+" "), strong.of(r.Title), plain.of(" "+r.Text)))
		case r.Mark == render.MarkWarning && r.Tone == render.Bad:
			t.write(harness, t.prose(m, (strong+l).of(r.Text))...)
		case r.Mark == render.MarkOutput:
			t.write(harness, t.clip(indent, l.of(r.Mark+" "+r.Text)))
		default:
			t.write(harness, t.prose(m, l.of(r.Text))...)
		}
	}
}

// remark writes a text of Bridle's own, after a mark.
func (t *transcript) remark(mark string, l look, text string) {
	if strings.TrimSpace(text) != "" {
		t.write(harness, t.text(hanging(l.of(mark+" ")), l, text)...)
	}
}

func (t *transcript) fail(err error) { t.remark(render.MarkFailed, bad, err.Error()) }

func (t *transcript) prompt(text string) {
	if t.speaker == user {
		t.speaker = harness
	}
	lines := t.text(hanging(active.of(render.MarkPrompt+" ")), strong, text)
	t.write(user, t.truncate(lines, promptRows, plain.of("  "))...)
}

func (t *transcript) say(delta string) {
	t.streamed = true
	t.write(assistant, t.speech.write(t.canvas, delta)...)
}

// endReply ends the reply that is streaming.
func (t *transcript) endReply() {
	t.streamed = false
	t.write(assistant, t.speech.end(t.canvas)...)
	if t.speaker == assistant {
		t.speaker = paused
	}
}

// tail returns the part of the reply that may still change.
func (t *transcript) tail() []string {
	lines := t.speech.tail(t.canvas)
	if len(lines) > 0 && t.speaker != assistant {
		lines = slices.Insert(lines, 0, "")
	}
	return lines
}

// tell writes an event of the session itself, or with own false of a sub-agent's.
func (t *transcript) tell(e event.Event, own bool) {
	if own {
		switch d := e.Data.(type) {
		case event.AssistantMessage:
			if !t.streamed {
				t.say(d.Text)
			}
			t.endReply()
		case event.RequestRetry, event.RequestLoss, event.TurnEnd:
			t.endReply()
		}
	}
	rows := t.story.Tell(e)
	t.rows(rows...)
	t.track(e, rows)
	if end, ok := e.Data.(event.TurnEnd); ok && own {
		t.ended(end)
	}
}

// track follows each call to its result, and shows what it changed.
func (t *transcript) track(e event.Event, rows []render.Row) {
	find := func(id string) int {
		return slices.IndexFunc(t.open, func(c openCall) bool { return c.ID == id && c.session == e.Session })
	}
	switch d := e.Data.(type) {
	case event.ToolCall:
		if len(rows) > 0 {
			t.open = append(t.open, openCall{d, e.Session, rows[0].Depth})
		}
	case event.GateDecision:
		if i := find(d.ID); i >= 0 && d.Args != nil {
			t.open[i].Args = d.Args
		}
	case event.ToolResult:
		if d.Content != "" && (d.Caller == "" || find(d.ID) >= 0) {
			t.result = d
		}
		if i := find(d.ID); i >= 0 {
			if d.Status == event.Ran && !d.IsError {
				t.changed(t.open[i])
			}
			t.open = slices.Delete(t.open, i, i+1)
		}
		delete(t.changes, callID{e.Session, d.ID})
	}
}

func (t *transcript) changed(call openCall) {
	var args struct {
		Content string
		Old     string `json:"old_text"`
		New     string `json:"new_text"`
	}
	if call.Tool != "edit" && call.Tool != "write" || json.Unmarshal(call.Args, &args) != nil {
		return
	}
	change, live := t.changes[callID{call.session, call.ID}]
	if !live {
		change = host.FileChange{Before: args.Old, After: args.New + args.Content}
	}
	mark := quiet.of(nesting(call.depth) + render.MarkOutput + " ")
	t.write(harness, t.truncate(diff(t.canvas, mark, change.Before, change.After), changeRows, mark)...)
}

// ended says why a turn stopped short. An answer speaks for itself.
func (t *transcript) ended(end event.TurnEnd) {
	t.open, t.closed = nil, true
	switch end.Reason {
	case event.Completed, event.Interrupted, event.Forked:
	case event.Cancelled:
		t.remark(render.MarkFailed, warn, "cancelled after "+render.Duration(time.Duration(end.DurationMS)*time.Millisecond))
	default:
		t.remark(render.MarkFailed, bad, end.Detail)
	}
}

// control writes a change to how the session runs, if e is one.
func (t *transcript) control(e event.Event) {
	switch e.Data.(type) {
	case event.PermissionPreset, event.PermissionRule, event.PlanMode, event.GoalSet, event.GoalEnd, event.ModelSwitch:
		t.rows((&render.Story{View: render.Full}).Tell(e)...)
	}
}

// showLastResult writes the latest result in full.
func (t *transcript) showLastResult() {
	if t.result.Content != "" {
		t.remark(render.MarkInfo, quiet, "the result of "+t.result.Tool)
		t.write(harness, t.text(gutter(quiet.of(render.MarkOutput+" ")), plain, t.result.Content)...)
	}
}
