package fold

import (
	"slices"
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
	case event.WorkspaceChange:
		if !data.Unclear && slices.ContainsFunc(data.Files, func(f event.ChangedFile) bool { return !f.PutBack }) {
			cost.Changes = 1
		}
	case event.GateDecision:
		if data.IsConnection() {
			break
		}
		if !data.Runs() {
			cost.Refused = 1
		}
		if data.Approval != nil && data.Approval.Outcome == event.Unavailable {
			cost.Unanswered = 1
		}
	}
	return cost
}

// Ledger keeps every reading of a [Meter]. It grows with the session, so it is
// no part of a [State].
type Ledger struct {
	// Step and Turn are the latest.
	Step    event.Usage `json:"step"`
	Turn    event.Usage `json:"turn"`
	Session event.Usage `json:"session"`
	Steps   []StepUsage `json:"steps"`
	Turns   []TurnUsage `json:"turns"`

	meter Meter
}

// StepUsage is what one answered request used.
type StepUsage struct {
	Request int `json:"request"`
	Turn    int `json:"turn"`
	// Step counts from 1 in each turn. A summary has none.
	Step    int  `json:"step,omitempty"`
	Summary bool `json:"summary,omitempty"`
	// AfterTurn marks a summary that was asked for once Turn had ended, and is
	// not in its total.
	AfterTurn bool        `json:"after_turn,omitempty"`
	Usage     event.Usage `json:"usage"`
}

// TurnUsage is what a turn's steps, summaries, failed requests and sub-agents used.
type TurnUsage struct {
	Turn  int         `json:"turn"`
	Usage event.Usage `json:"usage"`
}

// Apply folds in the next event.
func (l *Ledger) Apply(e event.Event) {
	m := &l.meter
	m.Apply(e)
	switch e.Data.(type) {
	case event.TurnStart:
		l.Turns = append(l.Turns, TurnUsage{Turn: m.Turns})
	case event.AssistantMessage:
		l.Steps = append(l.Steps, StepUsage{Request: m.Requests, Turn: m.Turns, Step: m.Turn.Steps, Usage: m.Step})
	case event.SummaryReply:
		l.Steps = append(l.Steps, StepUsage{Request: m.Requests, Turn: m.Turns, Summary: true, AfterTurn: !m.Open, Usage: m.Step})
	}
	if m.Open {
		l.Turns[len(l.Turns)-1].Usage = m.Turn.Usage
	}
	l.Step, l.Turn, l.Session = m.Step, m.Turn.Usage, m.Session.Usage
}
