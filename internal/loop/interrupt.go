package loop

import (
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
)

// Resumption returns the events that close what a dead process left open, with the
// one that resumes the session. With keepTurn, a turn that has an ID stays open.
func Resumption(state *fold.State, resumed event.SessionResume, keepTurn bool) []event.Data {
	if keepTurn && state.Progress().ID != "" {
		return append([]event.Data{resumed}, closeCalls(state, true)...)
	}
	return append(slices.Concat(closeCalls(state, true), interrupt(state)), resumed)
}

// interrupt returns the events that end the open turn, if there is one.
func interrupt(state *fold.State) []event.Data {
	meter := state.Meter()
	if !meter.Open {
		return nil
	}
	end := event.TurnEnd{Turn: meter.Turns, ID: state.Progress().ID, Reason: event.Interrupted, DurationMS: meter.Turn.Time.Milliseconds()}
	return append(tellModel(end.Reason), end)
}

// closeCalls gives a result to each of the model's calls that has none, and
// after a crash to everybody's.
func closeCalls(state *fold.State, crashed bool) (results []event.Data) {
	for _, call := range state.OpenCalls() {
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
