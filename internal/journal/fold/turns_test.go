package fold_test

import (
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/journal/fold"
)

func TestAnOpenTurnPaysOnlyForTheTimeThatItRan(t *testing.T) {
	b, at := budget.Budget{State: new(fold.State)}, time.Now()
	b.Limits.Turn.Time = 30 * time.Minute
	after := func(pause time.Duration, data event.Data) {
		at = at.Add(pause)
		b.State.Apply(event.Event{Time: at, Data: data})
	}
	after(0, event.TurnStart{Turn: 1, ID: "job"})
	after(10*time.Minute, event.Notice{})
	after(time.Hour, event.SessionResume{})
	after(5*time.Minute, event.Notice{})
	ctx, cancel := b.Deadline(t.Context())
	defer cancel()
	if deadline, _ := ctx.Deadline(); time.Until(deadline).Round(5*time.Minute) != 15*time.Minute {
		t.Errorf("%v are left, want 15m", time.Until(deadline))
	}
}
