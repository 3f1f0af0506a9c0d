package journal_test

import (
	"context"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func init() {
	journal.Replay = func(ctx context.Context, s *journal.Store, id string) error {
		_, err := fold.Replay(ctx, s, id, model.NewEncoder, func(event.Event, *fold.State, surface.Request) error { return nil })
		return err
	}
}
