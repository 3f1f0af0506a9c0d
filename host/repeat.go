package host

import (
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
)

// pointOutRepeat tells a model that has just read the same thing twice. A small
// one copies its last reply, and would go on until the budget ends the turn.
func (s *Session) pointOutRepeat(tools []*gate.Tool) error {
	name := s.state.Progress().Repeated
	// To wait for a job or a server, a call is repeated on purpose.
	if !slices.ContainsFunc(tools, func(t *gate.Tool) bool { return t.Name() == name && t.ReadOnly && t.Guest == "" }) {
		return nil
	}
	return s.log.Append(event.ContextMessage{
		Source: "bridle", ID: fold.RepeatID,
		Text: "You made that same call twice, and got the same result. Do not make it again. " +
			"If the task is done, give your final answer now, with no tool call.",
	})
}
