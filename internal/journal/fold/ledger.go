package fold

import "github.com/bridle/bridle/host/event"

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
