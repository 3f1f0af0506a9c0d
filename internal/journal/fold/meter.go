package fold

import (
	"time"

	"github.com/bridle/bridle/host/event"
)

// Meter folds what the latest step, the latest turn and the whole session have
// spent. It keeps no history: a replay passes through every earlier reading.
type Meter struct {
	// Turns counts the turns that have begun. Open says that the last has not ended.
	Turns int
	Open  bool

	// StartSeq is the number of the event that began the latest turn.
	StartSeq int64
	// Requests counts the requests that were sent, also those for a summary.
	Requests int

	// Step is what the latest answered request used.
	Step          event.Usage
	Turn, Session Spent
	// OutsideTurn is what the latest call made outside a turn has spent, with the calls
	// nested in it. So each such call has an allowance of its own.
	OutsideTurn Spent

	beganAt time.Time
}

// Spent is what a turn or a session has used.
type Spent struct {
	// Steps counts the model's replies. Summaries are not among them, but are in Usage.
	Steps int
	// Delegated counts the steps of sub-agents. Their calls and usage are in the totals below.
	Delegated int
	// Calls counts the calls that reached the gate. Of those, Refused did not
	// run, and Unanswered were refused because no approver answered.
	Calls, Refused, Unanswered int
	Usage                      event.Usage
	// Time leaves out the pauses between turns. An open turn's time runs to its
	// latest event, and is added to the session's only when the turn ends.
	Time time.Duration
}

// Apply folds in the next event.
func (m *Meter) Apply(e event.Event) {
	switch data := e.Data.(type) {
	case event.RequestStart:
		m.Requests++
	case event.AssistantMessage:
		m.Step = data.Usage
	case event.SummaryReply:
		m.Step = data.Usage
	}
	switch data := e.Data.(type) {
	case event.TurnStart:
		m.Turns, m.Open, m.StartSeq, m.beganAt = data.Turn, true, e.Seq, e.Time
		m.Turn, m.OutsideTurn = Spent{}, Spent{}
	case event.TurnEnd:
		m.Open, m.Turn.Time = false, time.Duration(data.DurationMS)*time.Millisecond
		m.Session.Time += m.Turn.Time
	case event.SessionResume: // The time during which no process ran the turn does not count.
		m.beganAt = e.Time.Add(-m.Turn.Time)
	default:
		m.Session.add(data)
		if m.Open {
			m.Turn.add(data)
			m.Turn.Time = e.Time.Sub(m.beganAt)
			return
		}
		if call, ok := data.(event.ToolCall); ok && call.Parent == "" && !call.Unmetered {
			m.OutsideTurn = Spent{}
		}
		m.OutsideTurn.add(data)
	}
}

func (s *Spent) add(data event.Data) {
	cost := Cost(data)
	switch data.(type) {
	case event.AssistantMessage:
		s.Steps++
	case event.AgentSpend:
		s.Delegated += cost.Steps
	}
	s.Calls += cost.Calls
	s.Refused += cost.Refused
	s.Unanswered += cost.Unanswered
	s.Usage.Input += cost.Usage.Input
	s.Usage.Cached += cost.Usage.Cached
	s.Usage.Output += cost.Usage.Output
	s.Usage.CostUSD += cost.Usage.CostUSD
	s.Usage.Estimated = s.Usage.Estimated || cost.Usage.Estimated
}

// Cost returns what one event spends.
func Cost(data event.Data) (cost event.AgentSpend) {
	switch data := data.(type) {
	case event.AssistantMessage:
		cost.Steps, cost.Usage = 1, data.Usage
	case event.SummaryReply:
		cost.Usage = data.Usage
	case event.RequestLoss:
		cost.Usage = data.Usage
	case event.AgentSpend:
		cost = data
	case event.ToolCall:
		if !data.Unmetered {
			cost.Calls = 1
		}
	case event.GateDecision:
		if !data.Runs() {
			cost.Refused = 1
		}
		if data.Approval != nil && data.Approval.Outcome == event.Unavailable {
			cost.Unanswered = 1
		}
	}
	return cost
}
