package host

import (
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

// resumption returns the events that resume a session, and close what a dead process
// left open.
func (s *Session) resumption(setup event.Setup) []event.Data {
	resumed := []event.Data{event.SessionResume{Setup: setup}}
	if s.opts.KeepTurn && s.state.Progress().ID != "" {
		return slices.Concat(resumed, s.closeCalls(true))
	}
	return slices.Concat(s.closeCalls(true), s.interrupt(), resumed)
}

// interrupt returns the events that end the open turn, if there is one.
func (s *Session) interrupt() []event.Data {
	meter := s.state.Meter()
	if !meter.Open {
		return nil
	}
	end := event.TurnEnd{Turn: meter.Turns, ID: s.state.Progress().ID, Reason: event.Interrupted, DurationMS: meter.Turn.Time.Milliseconds()}
	return append(tellModel(end.Reason), end)
}

// closeCalls gives a result to each of the model's calls that has none, and
// after a crash to everybody's.
func (s *Session) closeCalls(crashed bool) (results []event.Data) {
	for _, call := range s.state.OpenCalls() {
		result := event.ToolResult{ID: call.ID, Tool: call.Tool, Caller: call.Caller, IsError: true, Status: event.NotStarted, Content: gate.NotStarted}
		if call.Permitted {
			result.Status, result.Content = event.OutcomeUnknown, gate.OutcomeUnknown
		}
		if crashed || call.Caller == "" {
			results = append(results, result)
		}
	}
	return results
}

// tellModel explains a turn that stopped short, or the model would take the
// work for done or start it again.
func tellModel(reason event.Reason) []event.Data {
	text := map[event.Reason]string{
		event.Cancelled:   "The user cancelled the turn here. Do not go on with it unless asked.",
		event.OutOfBudget: "The turn stopped here because its budget ran out.",
		event.Interrupted: "The turn stopped here because Bridle was interrupted.",
	}[reason]
	if text == "" {
		return nil
	}
	return []event.Data{event.ContextMessage{Source: "bridle", Text: text}}
}
