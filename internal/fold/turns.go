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
}

func (t *turns) apply(e event.Event, spent Spent) {
	switch p := &t.latest; data := e.Data.(type) {
	case event.TurnStart:
		*p = Progress{ID: data.ID}
	case event.UserMessage:
		p.Prompted, p.Answered = p.Prompted || data.Queued == 0, false
	case event.ContextMessage:
		if p.Answered && strings.HasPrefix(data.Source, SendBackPrefix) && data.Queued == 0 {
			p.SendBacks++
		}
		if p.Answered && data.ID == UnusableID {
			p.Unusable++
		}
		p.Answered = false
	case event.AssistantMessage:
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

// Progress returns that of the latest turn.
func (s *State) Progress() Progress { return locked(s, func() Progress { return s.turns.latest }) }

// Outcome returns how the turn with an ID ended, if it has.
func (s *State) Outcome(id string) (_ Outcome, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcome, ended := s.turns.ended[id]
	return outcome, ended
}
