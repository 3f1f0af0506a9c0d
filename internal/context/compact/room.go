package compact

import (
	"fmt"
	"math"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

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
	return min(window*k.Recipe.Context.Window.Compact.At/100, window-k.reserve(window))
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
