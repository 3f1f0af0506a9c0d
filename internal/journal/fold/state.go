// Package fold derives all that is known of a session from its events. A live
// session and a replay run the same folds, so they cannot disagree.
//
// [State.Apply] lists the folds. [Replay] runs them on a stored session.
package fold

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// State is the folds of one session. It is safe for concurrent use, and later events
// change nothing that it has returned. The zero value is an empty session that can
// make no requests; for those, use [New].
type State struct {
	mu       sync.Mutex
	start    event.SessionStart
	query    string
	surface  surface.Surface
	meter    Meter
	turns    turns
	calls    calls
	files    files
	prompts  prompts
	skills   []event.SkillLoad
	loads    int // of skills
	bound    []event.KnowledgeBind
	controls Controls
	setup    event.Setup
	inbox    []event.Event
	guests   map[string]map[string]json.RawMessage
}

// New returns an empty session, whose requests are written by newEncoder.
func New(newEncoder surface.NewEncoder) *State {
	return &State{surface: surface.Surface{NewEncoder: newEncoder}}
}

// Apply folds in the next event.
func (s *State) Apply(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.surface.Apply(e)
	s.meter.Apply(e)
	s.turns.apply(e, s.meter.Turn)
	s.calls.apply(e)
	s.files.apply(e)
	s.controls.apply(e)
	s.applySetup(e)
	s.applyPrompts(e)
	switch data := e.Data.(type) {
	case event.SessionStart:
		s.start = data
	case event.InputQueued:
		s.inbox = append(s.inbox, e)
	case event.UserMessage:
		s.query = data.Text
		s.dequeue(data.Queued)
	case event.ContextMessage:
		s.dequeue(data.Queued)
	case event.KnowledgeBind:
		s.bound = append(s.bound, data)
	case event.SkillLoad:
		s.skills = append(slices.DeleteFunc(slices.Clone(s.skills), func(l event.SkillLoad) bool { return l.Name == data.Name }), data)
		s.loads++
	case event.GuestState:
		s.setGuestValue(data)
	}
}

func (s *State) dequeue(seq int64) {
	s.inbox = slices.DeleteFunc(s.inbox, func(e event.Event) bool { return e.Seq == seq })
}

func (s *State) setGuestValue(change event.GuestState) {
	if s.guests == nil {
		s.guests = map[string]map[string]json.RawMessage{}
	}
	if s.guests[change.Guest] == nil {
		s.guests[change.Guest] = map[string]json.RawMessage{}
	}
	s.guests[change.Guest][change.Key] = change.Value
	if change.Value == nil {
		delete(s.guests[change.Guest], change.Key)
	}
}

// locked returns what get reads from the state.
func locked[T any](s *State, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// Start returns the session's first event.
func (s *State) Start() event.SessionStart {
	return locked(s, func() event.SessionStart { return s.start })
}

// Query returns the user's latest message.
func (s *State) Query() string { return locked(s, func() string { return s.query }) }

// Meter returns what has been spent.
func (s *State) Meter() Meter { return locked(s, func() Meter { return s.meter }) }

// Header returns the latest request header.
func (s *State) Header() event.RequestHeader { return locked(s, s.surface.Header) }

// GuestValues returns a guest's state.
func (s *State) GuestValues(guest string) map[string]json.RawMessage {
	return locked(s, func() map[string]json.RawMessage { return maps.Clone(s.guests[guest]) })
}

// Queued returns the events that would put the queued input on the surface.
func (s *State) Queued() []event.Data {
	return locked(s, func() (messages []event.Data) {
		for _, e := range s.inbox {
			if input := e.Data.(event.InputQueued); input.Source == "" {
				messages = append(messages, event.UserMessage{Text: input.Text, Queued: e.Seq})
			} else {
				messages = append(messages, event.ContextMessage{Source: input.Source, Text: input.Text, Queued: e.Seq})
			}
		}
		return messages
	})
}

// Knowledge returns the packages that the session is bound to.
func (s *State) Knowledge() []event.KnowledgeBind {
	return locked(s, func() []event.KnowledgeBind { return slices.Clone(s.bound) })
}

// Skills returns the latest load of each skill, which the caller must not change,
// and how many loads there have been.
func (s *State) Skills() ([]event.SkillLoad, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.skills, s.loads
}

// Controls fold what a person has set. An empty field leaves the recipe's choice.
type Controls struct {
	Preset   string
	Planning bool
	// Rules are allow rules.
	Rules       []string
	Goal, Model string
}

func (c *Controls) apply(e event.Event) {
	switch data := e.Data.(type) {
	case event.PermissionPreset:
		c.Preset = data.Preset
	case event.PermissionRule:
		c.Rules = append(slices.Clip(c.Rules), data.Rule)
	case event.PlanMode:
		c.Planning = data.On
	case event.GoalSet:
		c.Goal = data.Text
	case event.GoalEnd:
		c.Goal = ""
	case event.ModelSwitch:
		c.Model = data.Model
	}
}

// Controls returns what a person has set.
func (s *State) Controls() Controls { return locked(s, func() Controls { return s.controls }) }

func (s *State) applySetup(e event.Event) {
	switch data := e.Data.(type) {
	case event.SessionStart:
		s.setup = data.Setup
	case event.SessionResume:
		if s.controls.Planning {
			data.Preset = s.setup.Preset
		}
		s.setup = data.Setup
		if t := data.Terms; t != nil { // the folder may have been renamed
			s.start.Workspace, s.start.Dir = string(t.Workspace), string(t.Dir)
		}
	case event.PermissionPreset:
		s.setup.Preset = data.Preset
	}
}

// Setup returns the latest settings. Its preset is the one that holds outside plan mode.
func (s *State) Setup() event.Setup { return locked(s, func() event.Setup { return s.setup }) }
