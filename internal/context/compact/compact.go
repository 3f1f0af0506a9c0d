// Package compact keeps a session within its model's context window. It spills
// new results that are too long, prunes old ones, and summarises old messages.
// Each of these is a surface/replace event, so the originals stay in the journal.
//
// Start at [turn.beforeRequest].
package compact

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/model"
)

// Keeper serves one session. Only the holder of the session's turn may use it.
type Keeper struct {
	feature.Parts
	Strategies Strategies

	// scale is how many tokens the server counts for one of Bridle's.
	scale float64
	// restored is how many tokens came back after the latest summary.
	restored int
	// After a summary has failed, none is tried for pause steps, until step resumeAt.
	pause, resumeAt int
}

// Strategies replace the built-in ones, where they are set.
type Strategies struct {
	Spill, Prune func(context.Context, int64, event.ToolResult) (string, error)
	Summarise    func(context.Context, []event.Event) (string, error)
}

// trigger is why a compaction happens, as hooks are told it.
type trigger string

const (
	pressure trigger = "pressure"
	overflow trigger = "overflow"
	manual   trigger = "manual"
)

// errNothing says that a session is too short to compact.
var errNothing = errors.New("there is nothing to compact yet")

// turn is the keeper's part in one turn.
type turn struct {
	*Keeper

	// refusedAt is the step whose request the server last found too long.
	refusedAt int
}

// beforeRequest makes the next request fit.
func (t *turn) beforeRequest(ctx context.Context, features *feature.Turn) error {
	if err := t.spill(ctx); err != nil {
		return err
	}
	full := t.threshold(t.State.Window())
	if !t.State.Reaches(full) {
		return nil
	}
	if err := t.checkRoom(); err != nil || !t.Recipe.Context.Compact.Auto {
		return err
	}
	t.calibrate()
	// Pruning breaks the server's cache, so it has to buy more than a step or two.
	if err := t.prune(ctx, pressure); err != nil || t.measure().Size < full-t.State.Window()/20 || t.step() < t.resumeAt {
		return err
	}
	return t.compact(ctx, features, pressure)
}

// afterError asks for one more try of a request that was too long, if it can
// make a shorter one.
func (t *turn) afterError(ctx context.Context, features *feature.Turn, failure error) (retry bool, err error) {
	if !errors.Is(failure, model.ErrOverflow) || !t.Recipe.Context.Compact.Auto || t.refusedAt == t.step() {
		return false, nil
	}
	t.refusedAt = t.step()
	t.calibrate()
	before := t.measure()
	if t.unseen(before.Entries) == 0 {
		return false, fmt.Errorf("the model's window is too small for the tools, the instructions and the prompt (about %d tokens), "+
			"so raise the server's size or shorten them: %w", before.Size, failure)
	}
	if err := t.refused(before.Size); err != nil {
		return false, err
	}
	if err := t.prune(ctx, overflow); err != nil {
		return false, err
	}
	err = t.compact(ctx, features, overflow)
	return err == nil && t.State.Generation() != before.Generation, err
}

// compact summarises, restores, and fits the latest results into what is left.
// A summary that fails does not end the turn.
func (t *turn) compact(ctx context.Context, features *feature.Turn, why trigger) error {
	err := t.summarise(ctx, why)
	if _, failed := errors.AsType[rejection](err); failed {
		const shortest, longest = 4, 64
		t.pause = min(max(2*t.pause, shortest), longest)
		t.resumeAt = t.step() + t.pause
		return nil
	} else if errors.Is(err, errNothing) {
		return t.squeeze(ctx)
	} else if err != nil {
		return err
	}
	summarised := t.State.Tokens()
	if err := t.Model.Budget.Step(); err != nil { // The summary may have spent the rest.
		return err
	}
	if err := features.BeforeStep(ctx); err != nil {
		return err
	}
	t.restored = t.State.Tokens() - summarised
	if err := t.checkRoom(); err != nil {
		return err
	}
	return t.squeeze(ctx)
}

// Compact summarises old messages now, however full the window is.
func (k *Keeper) Compact(ctx context.Context) error {
	k.calibrate()
	return k.summarise(ctx, manual)
}

// replace journals what plan makes of the surface, and plans again if another
// replace came between. A plan that hides nothing is dropped.
func (k *Keeper) replace(plan func() (event.SurfaceReplace, error)) error {
	const attempts = 3
	for range attempts {
		generation := k.State.Generation()
		r, err := plan()
		if err != nil || len(r.Hides) == 0 {
			return err
		}
		r.Generation = generation
		if generation == k.State.Generation() {
			return k.Log.Append(r)
		}
	}
	return fmt.Errorf("the surface changed under each of %d plans to shorten it", attempts)
}

// calibrate notes how the server counts, before a replace voids its count.
func (k *Keeper) calibrate() {
	k.scale = 1
	if m := k.State.Measure(); m.Reported {
		k.scale = float64(m.Size-m.Added) / float64(m.Counted-m.Added)
	}
}

// measure gives the size of the next request as the server would count it. While
// the server's count stands, what was added since is never scaled down.
func (k *Keeper) measure() surface.Measure {
	m := k.State.Measure()
	if size := int(math.Round(float64(m.Counted) * k.scale)); !m.Reported || size > m.Size {
		m.Size = size
	}
	return m
}

// step numbers the step that is being prepared, across turns.
func (k *Keeper) step() int { return k.State.Meter().Session.Steps + 1 }

// threshold returns the size at which a request is too close to the window.
func (k *Keeper) threshold(window int) int {
	return min(window*k.Recipe.Context.Compact.At/100, window-k.reserve(window))
}

// reserve returns the room that a server wants left for the reply.
func (k *Keeper) reserve(window int) int { return min(k.Recipe.Model.MaxOutputTokens, window/2) }

// refused takes the size of a request that the server refused as the window.
func (k *Keeper) refused(tokens int) error {
	if tokens >= k.State.Window() {
		return nil
	}
	return k.Log.Append(event.SurfaceWindow{Tokens: tokens})
}

// checkRoom fails if what no summary can remove leaves no room for work.
func (k *Keeper) checkRoom() error {
	m := k.State.Measure()
	unseen := m.Entries[k.unseen(m.Entries):]
	given := sum(unseen, isContext)
	if m.Header+given <= min(m.Window, k.State.Header().Window*9/10) {
		return nil
	}
	return fmt.Errorf("the context window of %d tokens is too small: the system text and the tools take %d, and instructions and other context %d%s; "+
		"raise [model] context_window and the server's own size, or load fewer tools and less context", m.Window, m.Header, given, largest(unseen))
}

// largest names the largest item of context among entries, if there is any.
func largest(entries []surface.Entry) (note string) {
	most := 0
	for _, entry := range entries {
		if m, ok := entry.Data.(event.ContextMessage); ok && isContext(entry) && entry.Tokens > most {
			most, note = entry.Tokens, fmt.Sprintf(" (the largest, with %d, is from %s)", entry.Tokens, m.Source)
			if m.ID != "" {
				note = fmt.Sprintf(" (the largest, with %d, is %q from %s)", most, m.ID, m.Source)
			}
		}
	}
	return note
}
