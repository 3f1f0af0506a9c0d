// Package render turns a session's events into text for people, which every front
// end shares. Start at [Story], which gives [Row]s for a [Printer] to print.
//
// What a model, a tool, a file or a guest wrote is data. Nothing that this
// package returns or prints holds a control character of theirs: each is spelt
// out, as \x1b or \u202e, so that it can neither act nor hide what follows it.
package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
)

// View says how much of a session to show.
type View int

// The views.
const (
	// Progress follows a turn as it runs. It leaves out the prompt, which the
	// user knows, and the model's text, which the front end streams.
	Progress View = iota
	// Full tells all that the user and the model said, and the start of each result and diff.
	Full
	// Decisions tells what the gate and the hooks decided, plain allows included.
	Decisions
)

// Story tells one session, with its sub-agents'. Give it the events in order.
type Story struct {
	View View
	// Interactive says that the reader can type /undo, and is shown diffs as a turn runs.
	Interactive bool

	// session is the one that "bridle undo" takes.
	session string
	// discarded names the files with work that the turn has discarded, and buried says that calls have come since.
	discarded []string
	buried    bool

	calls map[string]call
	// traffic is by the ID of an open call, which is empty for connections outside any.
	traffic map[string]*traffic
	// unmade holds how the model's notes name the connections that were refused or failed.
	unmade map[string]bool
	// latest is the call that the last row was about, if any.
	latest      string
	scriptNoted bool
	// foreign says that the session is another agent's, which does its own asking.
	foreign bool
	// agents tell the sessions of sub-agents, each at its depth.
	agents map[string]*Story
	depth  int
}

// Tell returns the rows for the next event, if it has any in this view.
func (s *Story) Tell(e event.Event) []Row {
	teller := cmp.Or(s.agents[e.Session], s)
	if start, ok := e.Data.(event.SessionStart); ok && teller == s {
		s.session = start.Parent
	}
	s.session = cmp.Or(s.session, e.Session)
	if start, ok := e.Data.(event.AgentStart); ok {
		if s.agents == nil {
			s.agents = map[string]*Story{}
		}
		s.agents[start.Session] = &Story{
			View: s.View, Interactive: s.Interactive, session: s.session,
			scriptNoted: s.scriptNoted, depth: teller.depth + teller.calls[start.Call].depth + 1,
		}
	}
	rows := teller.tell(e)
	for i := range rows {
		rows[i].Depth += teller.depth
	}
	if _, ended := e.Data.(event.TurnEnd); ended {
		delete(s.agents, e.Session)
	}
	return append(rows, s.remind(e, teller == s)...)
}

func (s *Story) tell(e event.Event) []Row {
	var rows []Row
	switch d := e.Data.(type) {
	case event.ToolCall:
		return s.called(d)
	case event.GateDecision:
		if s.foreign {
			d.Approval = nil
		}
		return s.decided(d)
	case event.ToolResult:
		return s.returned(d)
	case event.WorkspaceChange:
		return s.changed(d)
	case event.HookDecision:
		return s.hookRows(d)
	case event.AgentStart:
		return s.under(d.Call, one(MarkInfo, Quiet, "agent %s is session %s", d.Agent, d.Session))
	default:
		if start, ok := d.(event.SessionStart); ok {
			s.foreign = start.ForeignID != ""
		}
		switch d.(type) {
		case event.TurnStart, event.TurnEnd:
			rows = s.Pending()
		}
		if s.View != Decisions {
			rows = append(rows, s.progressRows(d)...)
		}
		if s.View == Full {
			rows = append(rows, record(d)...)
		}
	}
	if len(rows) > 0 {
		s.latest = ""
	}
	return rows
}

func one(mark string, tone Tone, format string, args ...any) []Row {
	return []Row{{Mark: mark, Tone: tone, Text: fmt.Sprintf(format, args...)}}
}

// progressRows tells what the user should know while a turn runs.
func (s *Story) progressRows(data event.Data) []Row {
	switch d := data.(type) {
	case event.RequestHeader:
		if d.Scripted {
			return s.label()
		}
	case event.RequestRetry:
		if d.Reconnect {
			return nil
		}
		return one(MarkWarning, Warn, "retry %d in %s: %s", d.Attempt, Duration(time.Duration(d.WaitMS)*time.Millisecond), d.Error)
	case event.RequestStart:
		if d.Summary != nil {
			return one(MarkInfo, Quiet, "asking the model for a summary, to make room")
		}
	case event.SurfaceReplace:
		return replaced(d)
	case event.SurfaceWindow:
		if d.Cut {
			return one(MarkWarning, Warn, "the server cut the prompt, so its reply is dropped and %s are now the window; "+
				"raise the server's context size, and set [model] context_window to match", Count(d.Tokens, "token"))
		}
		return one(MarkWarning, Warn, "the server refused about %s, which is now the window; set [model] context_window to its size", Count(d.Tokens, "token"))
	case event.Notice:
		return one(MarkWarning, Warn, "%s: %s", d.Source, d.Text)
	case event.AssistantMessage:
		// A resumed session has its header in an earlier process.
		if d.Scripted {
			return s.label()
		}
	case event.TurnEnd:
		if d.Reason == event.Interrupted && s.View == Progress {
			return one(MarkWarning, Warn, "turn %d was interrupted, and is now closed", d.Turn)
		}
	}
	return nil
}

// label returns the label of a scripted model, the first time only.
func (s *Story) label() []Row {
	if s.scriptNoted {
		return nil
	}
	s.scriptNoted = true
	return one(MarkWarning, Warn, "scripted model: its replies come from a file; the gate, guests and tools are real")
}

// record tells the rest of what happened.
func record(data event.Data) []Row {
	switch d := data.(type) {
	case event.SessionStart:
		if d.ForeignID != "" {
			return one(MarkInfo, Quiet, "session %s of %s, in %s · %s", d.ForeignID, d.Agent, d.Dir, setup(d.Setup))
		}
		return one(MarkInfo, Quiet, "started in %s · %s", d.Dir, setup(d.Setup))
	case event.SessionResume:
		return one(MarkInfo, Quiet, "resumed · %s", setup(d.Setup))
	case event.SessionFork:
		return one(MarkInfo, Quiet, "forked from session %s after %s", d.From, Count(d.Requests, "request"))
	case event.UserMessage:
		return Rows(MarkPrompt, Strong, d.Text)
	case event.KnowledgeBind:
		return one(MarkInfo, Quiet, "bound to the knowledge package %s@%s in %s", d.ID, d.Version, d.Source)
	case event.ContextMessage:
		return one(MarkInfo, Quiet, "context from %s: %s", strings.TrimSpace(d.Source+" "+d.ID), firstWords(d.Text))
	case event.RequestHeader:
		if !d.Scripted {
			return one(MarkInfo, Quiet, "model %s at %s · %s", d.Model, d.Endpoint, Count(len(d.Tools), "tool"))
		}
	case event.RequestRetry:
		if d.Reconnect {
			return one(MarkInfo, Quiet, "sent again on a new connection: %s", d.Error)
		}
	case event.RequestLoss:
		return one(MarkInfo, Quiet, "a request that gave no reply used %s", Count(d.Usage.Input+d.Usage.Output, "token"))
	case event.AssistantMessage:
		return Rows(MarkSpeech, Plain, d.Text)
	case event.TurnEnd:
		took := Duration(time.Duration(d.DurationMS) * time.Millisecond)
		if d.Reason == event.Forked {
			return one(MarkInfo, Quiet, "turn %d ends here in this fork", d.Turn)
		}
		if d.Reason == event.Completed {
			return one(MarkDone, Good, "turn %d completed in %s", d.Turn, took)
		}
		return one(MarkFailed, Bad, "%s", strings.TrimSuffix(fmt.Sprintf("turn %d ended after %s (%s): %s", d.Turn, took, d.Reason, d.Detail), ": "))
	case event.TurnUndo:
		return restored("took back", d.Turns, d.Restoration)
	case event.TurnRedo:
		return restored("brought back", d.Turns, d.Restoration)
	case event.Unknown:
		return one(MarkInfo, Quiet, "%s, an event of a later version", d.Name)
	}
	return settingRows(data)
}

func setup(s event.Setup) string {
	text := cmp.Or(s.Preset, "no preset") + " · " + Count(len(s.Rules), "rule")
	var names []string
	for _, g := range s.Guests {
		names = append(names, g.Name)
	}
	if len(names) > 0 {
		text += " · guests " + strings.Join(names, ", ")
	}
	return text
}

// firstWords gives the start of a text on one line.
func firstWords(text string) string {
	return clip.Chars(strings.Join(strings.Fields(clip.Chars(text, 4*longestLine)), " "), longestLine)
}

// replaced tells how the surface was shortened.
func replaced(r event.SurfaceReplace) []Row {
	switch r.Cause {
	case event.Compacted:
		return one(MarkInfo, Quiet, "compacted %s into a summary: %s", Count(len(r.Hides), "message"), firstWords(r.Summary))
	case event.Pruned:
		return one(MarkInfo, Quiet, "pruned %s to make room", Count(len(r.Hides), "result"))
	}
	return one(MarkInfo, Quiet, "spilled %s: the model can read the rest with read_spill", Count(len(r.Hides), "long result"))
}

// settingRows tells what a person set, or the model reported, of how the session runs.
func settingRows(data event.Data) []Row {
	var text string
	switch d := data.(type) {
	case event.PermissionPreset:
		text = "preset " + d.Preset
	case event.PermissionRule:
		text = "allow " + d.Rule
		if d.Saved != "" {
			text += ", saved in " + d.Saved
		}
	case event.PlanMode:
		text = "plan mode is off"
		if d.On {
			text = "plan mode is on"
		} else if d.Accepted {
			text = "the plan is accepted"
		}
	case event.GoalSet:
		text = "goal: " + firstWords(d.Text)
	case event.GoalEnd:
		text = strings.TrimSuffix("goal "+d.Status+": "+firstWords(d.Note), ": ")
	case event.ModelSwitch:
		text = "model " + d.Model
	case event.FeedbackRecord:
		text = "feedback: " + firstWords(d.Text)
	default:
		return nil
	}
	return one(MarkInfo, Quiet, "%s", text)
}
