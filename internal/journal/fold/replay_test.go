package fold_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func TestARequestThatDoesNotRebuildIsDamageUnlessALaterVersionWroteIt(t *testing.T) {
	store, err := journal.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for want, between := range map[string]event.Data{
		"the journal is damaged": event.Notice{},
		"upgrade Bridle":         event.Unknown{Name: "surface/shuffle", JSON: []byte(`{}`)},
	} {
		log, err := store.Create(journal.Readers{Fold: func(event.Event) {}})
		if err != nil {
			t.Fatal(err)
		}
		err = log.Append(event.SessionStart{}, event.RequestHeader{Encoding: surface.Encoding}, between, event.RequestStart{Digest: "other"})
		if err := errors.Join(err, log.Close()); err != nil {
			t.Fatal(err)
		}
		if _, err := fold.Replay(t.Context(), store, log.ID(), model.NewEncoder, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
