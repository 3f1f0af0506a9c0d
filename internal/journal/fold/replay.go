package fold

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/surface"
)

// Replay folds a stored session. It checks the hash chain and the blobs, rebuilds each
// request, checks that against the digest that was journaled when it was sent,
// and gives it to visit with its event and the state so far. An error of visit
// ends the replay.
func Replay(ctx context.Context, store *journal.Store, id string, newEncoder surface.NewEncoder,
	visit func(event.Event, *State, surface.Request) error,
) (*State, error) {
	state := New(newEncoder)
	var unknown string
	err := store.Read(ctx, id, func(e event.Event) error {
		for _, blob := range event.Blobs(e.Data) {
			if _, err := store.Blob(ctx, id, blob); err != nil {
				return err
			}
		}
		state.Apply(e)
		if data, ok := e.Data.(event.Unknown); ok {
			unknown = data.Type()
		}
		sent, ok := e.Data.(event.RequestStart)
		if !ok {
			return nil
		}
		request, err := state.rebuild(sent)
		if err != nil {
			return fmt.Errorf("event %d: %w", e.Seq, err)
		}
		if request.Digest() != sent.Digest {
			if unknown != "" {
				return fmt.Errorf("the request of event %d follows a %q event, which this version of Bridle does not know: upgrade Bridle", e.Seq, unknown)
			}
			return fmt.Errorf("%w: the request of event %d was sent with digest %s, but the journal rebuilds %s",
				journal.ErrDamaged, e.Seq, sent.Digest, request.Digest())
		}
		return visit(e, state, request)
	})
	return state, err
}

func (s *State) rebuild(sent event.RequestStart) (surface.Request, error) {
	if sent.Summary != nil {
		return s.SummaryRequest(*sent.Summary)
	}
	return s.Request()
}
