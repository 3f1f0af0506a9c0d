package fork_test

import (
	"math"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fork"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAForkEndsWithAWholeStep(t *testing.T) {
	store, err := journal.Open(t.Context(), t.TempDir())
	must(t, err)
	defer store.Close()
	log, err := store.Create(journal.Readers{Fold: func(event.Event) {}})
	must(t, err)
	defer log.Close() // The original is still running.
	calling := func(id string) event.Data { return event.AssistantMessage{Calls: []event.Call{{ID: id}}} }
	must(t, log.Sync(
		event.SessionStart{}, event.TurnStart{Turn: 1},
		event.RequestStart{}, calling("a"), event.ToolResult{ID: "a"},
		event.RequestStart{}, event.AssistantMessage{}, event.TurnEnd{Turn: 1},
		event.TurnStart{Turn: 2, ID: "job"}, event.RequestStart{}, calling("b"), event.ToolCall{ID: "b"},
	))

	const (
		first  = "session/start turn/start request/start assistant/message tool/result "
		second = first + "request/start assistant/message turn/end "
	)
	for n, want := range map[int]string{
		1:           first + "session/fork turn/end",
		2:           second + "session/fork",
		math.MaxInt: second + "turn/start request/start session/fork turn/end",
	} {
		id, requests, err := fork.At(t.Context(), store, log.ID(), n)
		must(t, err)
		var types []string
		must(t, store.Read(t.Context(), id, func(e event.Event) error {
			if origin, ok := e.Data.(event.SessionFork); ok && origin != (event.SessionFork{From: log.ID(), Requests: min(n, 3)}) {
				t.Errorf("the fork at %d says %+v", n, origin)
			}
			if end, ok := e.Data.(event.TurnEnd); ok && (end.Turn == 2) != (end.ID == "job") {
				t.Errorf("the fork at %d ends a turn with %+v", n, end)
			}
			types = append(types, e.Data.Type())
			return nil
		}))
		if got := strings.Join(types, " "); got != want || requests != min(n, 3) {
			t.Errorf("the fork at %d has %d requests, and is\n%s\nnot\n%s", n, requests, got, want)
		}
	}
}

func TestASubAgentsSessionIsNotForked(t *testing.T) {
	store, err := journal.Open(t.Context(), t.TempDir())
	must(t, err)
	defer store.Close()
	log, err := store.Create(journal.Readers{Fold: func(event.Event) {}})
	must(t, err)
	defer log.Close()
	must(t, log.Sync(event.SessionStart{Agent: "reviewer", Parent: "p1"}))

	id, _, err := fork.At(t.Context(), store, log.ID(), math.MaxInt)
	if id != "" || err == nil || !strings.Contains(err.Error(), "fork the parent, p1") {
		t.Errorf("it gave %q and %v", id, err)
	}
}
