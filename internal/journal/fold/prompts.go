package fold

import (
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// Prompt is a turn that has not been undone.
type Prompt struct {
	Turn int
	Text string
	// Changes counts the calls, also of sub-agents, that left files changed.
	Changes int
}

// prompts folds the turns that stand, and the undos that can be redone.
type prompts struct {
	standing []Prompt
	undone   []undone
}

type undone struct {
	event.TurnUndo
	prompts []Prompt
}

func (s *State) applyPrompts(e event.Event) {
	p := &s.prompts
	changed := false
	switch data := e.Data.(type) {
	case event.UserMessage:
		if data.Queued != 0 {
			return
		}
		p.standing, p.undone = append(p.standing, Prompt{Turn: s.meter.Turns, Text: data.Text}), nil
		if old := len(p.standing) - surface.MaxUndo - 1; old >= 0 {
			p.standing[old].Text = ""
		}
	case event.WorkspaceChange:
		changed = Cost(data).Changes > 0 && s.calls.find(data.ID) >= 0
	case event.AgentSpend:
		changed = data.Changes > 0
	case event.GateDecision:
		// The release that journaled no terms kept no checkpoints either.
		writes := slices.ContainsFunc(data.Effects, func(e abi.Effect) bool { return e.Kind == abi.Write || e.Kind == abi.Shell })
		changed = s.setup.Terms == nil && writes && data.Runs()
	case event.TurnUndo:
		kept := max(len(p.standing)-len(data.Turns), 0)
		p.undone = append(p.undone, undone{data, slices.Clone(p.standing[kept:])})
		p.standing = p.standing[:kept]
	case event.TurnRedo:
		if n := len(p.undone); n > 0 {
			p.standing, p.undone = append(p.standing, p.undone[n-1].prompts...), p.undone[:n-1]
		}
	}
	if n := len(p.standing); changed && n > 0 {
		p.standing[n-1].Changes++
	}
}

// Prompts returns the turns that can be undone, the oldest first.
func (s *State) Prompts() []Prompt {
	return locked(s, func() []Prompt {
		all := s.prompts.standing
		return slices.Clone(all[max(len(all)-s.surface.Undoable(), 0):])
	})
}

// StandingTurn returns the number of the latest turn that has not been undone, or 0.
func (s *State) StandingTurn() int {
	return locked(s, func() int {
		if n := len(s.prompts.standing); n > 0 {
			return s.prompts.standing[n-1].Turn
		}
		return 0
	})
}

// Undone returns the latest undo, if it can still be redone: no prompt has come since.
func (s *State) Undone() (_ event.TurnUndo, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.prompts.undone); n > 0 {
		return s.prompts.undone[n-1].TurnUndo, true
	}
	return event.TurnUndo{}, false
}
