package fold

import (
	"strings"

	"github.com/bridle/bridle/host/event"
)

// SendBackPrefix starts the source of a message with which a hook refuses the
// end of a turn. The hook's name follows.
const SendBackPrefix = "hook:"

// UnusableID is the ID of the context with which Bridle sends back a reply that is
// neither an answer nor a call.
const UnusableID = "unusable-reply"

// RepeatID is the ID of the context with which Bridle tells the model that it repeats itself.
const RepeatID = "repeated-call"

// Progress is how far a turn has come: enough for another process to carry on.
type Progress struct {
	// ID is the caller's name for the turn, if it has one.
	ID string
	// Prompted says that the prompt has reached the surface.
	Prompted bool
	// Answer is the latest reply without calls. Answered says that the model
	// has been told nothing since.
	Answer   string
	Answered bool
	// Finish is the answer's finish reason.
	Finish string
	// Unusable counts the replies that were sent back since the last with calls.
	Unusable int
	// SendBacks counts how often a hook has refused the turn's end.
	SendBacks int
	// Repeated names a tool if the last two steps each made just one call, to that tool,
	// with the same arguments and result. It is set at most once in a turn.
	Repeated string
}

// Outcome is how a turn ended.
type Outcome struct {
	event.TurnEnd
	Answer string
	Spent  Spent
}

// turns folds the latest turn's progress, and the outcome of each turn with an ID.
type turns struct {
	latest Progress
	ended  map[string]Outcome
	// step and before are the last two steps. Each is zero unless it had exactly one call.
	step, before soleCall
	toldOfRepeat bool
}

type soleCall struct{ tool, arguments, result string }

func (t *turns) apply(e event.Event, spent Spent) {
	p := &t.latest
	switch data := e.Data.(type) {
	case event.TurnStart:
		*t = turns{latest: Progress{ID: data.ID}, ended: t.ended}
	case event.UserMessage:
		p.Prompted, p.Answered = p.Prompted || data.Queued == 0, false
	case event.ContextMessage:
		if p.Answered && strings.HasPrefix(data.Source, SendBackPrefix) && data.Queued == 0 {
			p.SendBacks++
		}
		if p.Answered && data.ID == UnusableID {
			p.Unusable++
		}
		if data.ID == RepeatID {
			p.Repeated, t.toldOfRepeat = "", true
		}
		p.Answered = false
	case event.ToolResult:
		if data.Caller == "" && t.step.tool != "" && !t.toldOfRepeat {
			t.step.result = data.Content
			if t.step == t.before {
				p.Repeated = data.Tool
			}
		}
	case event.AssistantMessage:
		t.step, t.before, p.Repeated = soleCall{}, t.step, ""
		if len(data.Calls) == 1 {
			t.step = soleCall{tool: data.Calls[0].Tool, arguments: data.Calls[0].Arguments}
		}
		p.Answered = len(data.Calls) == 0
		if p.Answered {
			p.Answer, p.Finish = data.Text, data.FinishReason
		} else {
			p.Unusable = 0
		}
	case event.TurnEnd:
		if p.ID == "" {
			return
		}
		if t.ended == nil {
			t.ended = map[string]Outcome{}
		}
		t.ended[p.ID] = Outcome{data, p.Answer, spent}
	}
}

// Progress returns how far the latest turn has come.
func (s *State) Progress() Progress { return locked(s, func() Progress { return s.turns.latest }) }

// Outcome returns how the turn with an ID ended, if it has.
func (s *State) Outcome(id string) (_ Outcome, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcome, ended := s.turns.ended[id]
	return outcome, ended
}
