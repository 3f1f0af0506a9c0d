// Package fork branches a stored session.
package fork

import (
	"context"
	"fmt"
	"reflect"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
)

// At stores a copy of a session up to the end of the step that sent its nth
// request, or all of it if there is no later one. The copy has no open call and
// no open turn. At returns the copy's ID, and how many requests it holds.
//
// The copy is governed as the original is now, so that going back drops no restraint.
//
// It refuses a sub-agent's session, whose rules are those of a running parent.
func At(ctx context.Context, store *journal.Store, id string, n int) (fork string, requests int, err error) {
	var (
		state   fold.State // of the copy
		latest  fold.State // of the original
		ended   bool
		copied  governance
		through int64
		meter   fold.Meter
		turnID  string
	)
	err = store.Read(ctx, id, func(e event.Event) error {
		switch data := e.Data.(type) {
		case event.SessionStart:
			if data.ForeignID != "" {
				return fmt.Errorf("session %s is a record of %s, not a session of Bridle's own, and cannot be forked", id, data.Agent)
			}
			if data.Parent != "" {
				return fmt.Errorf("session %s is that of the sub-agent %s, which runs only under its parent; fork the parent, %s", id, data.Agent, data.Parent)
			}
		case event.Unknown:
			return fmt.Errorf("session %s has a %q event, which this version of Bridle does not know: upgrade Bridle", id, e.Data.Type())
		case event.RequestStart, event.TurnStart:
			ended = ended || state.Meter().Requests == n
		}
		latest.Apply(e)
		if ended {
			return nil
		}
		state.Apply(e)
		if len(state.OpenCalls()) == 0 {
			through, meter, turnID = e.Seq, state.Meter(), state.Progress().ID
			copied = governance{state.Setup(), state.Controls()}
		}
		return nil
	})
	if err != nil {
		return "", 0, err
	}
	closing := []event.Data{event.SessionFork{From: id, Requests: meter.Requests}}
	if meter.Open {
		closing = append(closing, event.TurnEnd{Turn: meter.Turns, ID: turnID, Reason: event.Forked, DurationMS: meter.Turn.Time.Milliseconds()})
	}
	fork, err = store.Copy(ctx, id, through, append(closing, catchUp(copied, &latest)...)...)
	return fork, meter.Requests, err
}

// governance is what restrains a session at one point.
type governance struct {
	setup    event.Setup
	controls fold.Controls
}

// catchUp returns the events that govern a copy as its original is governed.
func catchUp(copied governance, original *fold.State) (events []event.Data) {
	setup, controls := original.Setup(), original.Controls()
	if controls.Preset != copied.controls.Preset {
		events = append(events, event.PermissionPreset{Preset: controls.Preset})
	}
	if !reflect.DeepEqual(setup, copied.setup) {
		events = append(events, event.SessionResume{Setup: setup})
	}
	if controls.Planning && !copied.controls.Planning {
		events = append(events, event.PlanMode{On: true})
	}
	return events
}
