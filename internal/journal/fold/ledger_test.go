package fold_test

import (
	"slices"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
)

func TestTheLedgerKeepsEveryStepAndTurn(t *testing.T) {
	in := func(tokens int) event.Usage { return event.Usage{Input: tokens} }
	sent := event.RequestStart{}
	var ledger fold.Ledger
	for _, data := range []event.Data{
		event.TurnStart{Turn: 1},
		sent,
		event.AssistantMessage{Usage: in(1)},
		event.AgentSpend{Usage: in(2)},
		sent, // It was refused.
		sent,
		event.SummaryReply{Usage: in(4)},
		sent,
		event.AssistantMessage{Usage: in(8)},
		event.TurnEnd{Turn: 1},
		sent,
		event.SummaryReply{Usage: in(16)},
		event.TurnStart{Turn: 2},
		sent,
		event.AssistantMessage{Usage: in(32)},
	} {
		ledger.Apply(event.Event{Data: data})
	}
	steps := []fold.StepUsage{
		{Request: 1, Turn: 1, Step: 1, Usage: in(1)},
		{Request: 3, Turn: 1, Summary: true, Usage: in(4)},
		{Request: 4, Turn: 1, Step: 2, Usage: in(8)},
		{Request: 5, Turn: 1, Summary: true, AfterTurn: true, Usage: in(16)},
		{Request: 6, Turn: 2, Step: 1, Usage: in(32)},
	}
	turns := []fold.TurnUsage{{Turn: 1, Usage: in(15)}, {Turn: 2, Usage: in(32)}}
	if !slices.Equal(ledger.Steps, steps) || !slices.Equal(ledger.Turns, turns) || ledger.Session != in(63) {
		t.Errorf("the ledger is %+v", ledger)
	}
}
