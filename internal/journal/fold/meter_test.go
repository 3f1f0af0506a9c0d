package fold_test

import (
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
)

func TestTheMeterReadsByStepTurnAndSession(t *testing.T) {
	used := event.Usage{Input: 100, Cached: 60, Output: 7, CostUSD: 0.5}
	var m fold.Meter
	for _, data := range []event.Data{
		event.TurnStart{Turn: 1},
		event.RequestStart{},
		event.AssistantMessage{Usage: event.Usage{Input: 1, Estimated: true}},
		event.TurnEnd{Turn: 1},
		event.RequestStart{},
		event.SummaryReply{Usage: used}, // between turns
		event.TurnStart{Turn: 2},
		event.RequestStart{},
		event.SummaryReply{Usage: used},
		event.RequestStart{}, // refused
		event.RequestStart{},
		event.AssistantMessage{Usage: used},
	} {
		m.Apply(event.Event{Data: data})
	}
	want := fold.Meter{
		Turns: 2, Open: true, Requests: 5, Step: used,
		Turn:    fold.Spent{Steps: 1, Usage: event.Usage{Input: 200, Cached: 120, Output: 14, CostUSD: 1}},
		Session: fold.Spent{Steps: 2, Usage: event.Usage{Input: 301, Cached: 180, Output: 21, CostUSD: 1.5, Estimated: true}},
	}
	if m != want {
		t.Errorf("got  %+v\nwant %+v", m, want)
	}
}
