package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// worker is a host whose model makes two calls of "act", and answers once it has results.
func worker(t *testing.T, recipe string, act host.Component) *ht.World {
	return ht.Prepare(t, ht.Setup{
		Recipe: recipe + ht.Guest("act"), Components: components{"act": act},
		Model: modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
			if strings.Contains(string(body), `"role":"tool"`) {
				return ht.Say("done")
			}
			return ht.Use("act", `{"n":1}`, "act", `{"n":2}`)
		}),
	})
}

var neverEnd = map[abi.Event]host.Hook{abi.PreTurnEnd: func(context.Context, abi.Hook) (abi.Decision, error) { return abi.Block("no"), nil }}

func keep(t *testing.T, h *host.Host, id string) *host.Session {
	t.Helper()
	s, err := h.Resume(t.Context(), id, host.SessionOptions{KeepTurn: true})
	must(t, err)
	return s
}

// Promise 5, for a turn that goes on: the journal is cut after each event in turn.
func TestANamedTurnGoesOnFromAnyEvent(t *testing.T) {
	var w *ht.World
	var s *host.Session
	started := make(chan string, 10)
	act := toolOf("act", true, func(_ context.Context, args json.RawMessage) (string, error) {
		if !slices.ContainsFunc(ht.All[event.GateDecision](w, s), func(d event.GateDecision) bool {
			return d.ID == map[string]string{`{"n":1}`: "c0", `{"n":2}`: "c1"}[string(args)]
		}) {
			t.Errorf("the call %s, which only reads, started before its decision was stored", args)
		}
		started <- string(args)
		return "", nil
	})
	act.Hooks = neverEnd
	w = worker(t, "", act)
	w.Reopen()
	s = w.Session(host.SessionOptions{})
	want, wantErr := s.RunOnce(t.Context(), "job", "go")
	equal(t, "the reason", want.Reason, event.Unfinished)
	original := s.ID()
	info, err := w.SessionInfo(t.Context(), original)
	must(t, err)
	store, err := journal.Open(t.Context(), filepath.Join(w.Options.DataDir, "journal"))
	must(t, err)
	defer store.Close()

	for cut := range info.Events {
		id, err := store.Copy(t.Context(), original, cut+1)
		must(t, err)
		for len(started) > 0 {
			<-started
		}
		s = keep(t, w.Host, id)
		replies, asked := len(ht.All[event.AssistantMessage](w, s)), len(w.Model.Bodies())
		got, err := s.RunOnce(t.Context(), "job", "go")
		at := fmt.Sprintf("cut after event %d, ", cut+1)
		equal(t, at+"the outcome", fmt.Sprint(got.Reason, got.Text, got.Steps, err), fmt.Sprint(want.Reason, want.Text, want.Steps, wantErr))
		equal(t, at+"the requests", len(w.Model.Bodies())-asked, want.Steps-replies)
		equal(t, at+"the calls that started", len(started), 2-2*min(replies, 1))
		equal(t, at+"the starts, prompts, results and ends", [4]int{
			len(ht.All[event.TurnStart](w, s)), len(ht.All[event.UserMessage](w, s)), len(ht.All[event.ToolResult](w, s)), len(ht.All[event.TurnEnd](w, s)),
		}, [4]int{1, 1, 2, 1})
		w.Replay(id)
		must(t, s.Close())
	}
}

// handedOver returns a closed session whose turn "job" has made one step.
func handedOver(t *testing.T, recipe string, hooks map[abi.Event]host.Hook) (*ht.World, string) {
	var s *host.Session
	act := toolOf("act", false, func(ctx context.Context, _ json.RawMessage) (string, error) {
		s.Handover()
		return "acted", ctx.Err()
	})
	act.Hooks = hooks
	w := worker(t, recipe, act)
	w.Reopen()
	s = w.Session(host.SessionOptions{})
	if result, err := s.RunOnce(t.Context(), "job", "go"); !errors.Is(err, host.ErrHandover) || result.Reason != "" {
		t.Fatalf("got %+v, %v", result, err)
	}
	must(t, s.Close())
	return w, s.ID()
}

func TestAHandoverLosesNoResult(t *testing.T) {
	w, id := handedOver(t, "", nil)
	s := keep(t, w.Host, id)
	for range 2 {
		result, err := s.RunOnce(t.Context(), "job", "go")
		must(t, err)
		equal(t, "the result", fmt.Sprintf("%s %d %d", result.Text, result.Steps, result.Calls), "done 2 2")
		equal(t, "the results sent", strings.Count(w.Sent(), "acted"), 2)
		_, err = s.Run(t.Context(), "another")
		must(t, err)
	}
	equal(t, "the turns", len(ht.All[event.TurnStart](w, s)), 3)
}

func TestAHandoverKeepsTheBudget(t *testing.T) {
	w, id := handedOver(t, "[budget]\nsteps = 2\n", neverEnd)
	result, _ := keep(t, w.Host, id).RunOnce(t.Context(), "job", "go")
	equal(t, "the reason", result.Reason, event.OutOfBudget)
	equal(t, "the requests", len(w.Model.Bodies()), 2)
}

func TestAnOpenTurnIsClosedByAnotherOrByAPlainResume(t *testing.T) {
	for _, kept := range []bool{true, false} {
		w, id := handedOver(t, "", nil)
		s, err := w.Resume(t.Context(), id, host.SessionOptions{KeepTurn: kept})
		must(t, err)
		if kept {
			_, err = s.Run(t.Context(), "another")
			must(t, err)
		}
		if result, err := s.RunOnce(t.Context(), "job", "go"); result.Reason != event.Interrupted || err == nil {
			t.Errorf("kept is %t: got %+v, %v", kept, result, err)
		}
	}
}

func TestATurnIsLetGoAtOnce(t *testing.T) {
	for _, cause := range []error{host.ErrHandover, host.ErrLost} {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		db, calls := pgtest.New(t), 0
		w := worker(t, "", toolOf("act", false, func(ctx context.Context, _ json.RawMessage) (_ string, err error) {
			if calls++; errors.Is(cause, host.ErrHandover) {
				cancel(cause)
			} else {
				_, err = db.Exec(`DELETE FROM bridle_leases`)
			}
			<-ctx.Done()
			return "stopped", err
		}))
		w.Options.Database, w.Options.Lease = db.DB, 3*time.Second
		w.Reopen()
		s := w.Session(host.SessionOptions{})
		if result, err := s.RunOnce(ctx, "job", "go"); !errors.Is(err, cause) || result.Reason != "" {
			t.Fatalf("got %+v, %v, want %v", result, err, cause)
		}
		s.Close()

		s = keep(t, w.Host, s.ID())
		_, err := s.RunOnce(t.Context(), "job", "go")
		must(t, err)
		results := ht.All[event.ToolResult](w, s)
		equal(t, "whether the first outcome is unknown", results[0].Status == event.OutcomeUnknown, errors.Is(cause, host.ErrLost))
		equal(t, "the second status", results[1].Status, event.NotStarted)
		equal(t, "the calls and the turns", [2]int{calls, len(ht.All[event.TurnEnd](w, s))}, [2]int{1, 1})
	}
}

func TestHostsShareAJournalUntilTheLastIsClosed(t *testing.T) {
	first, second := ht.New(t, ht.Setup{}), ht.Prepare(t, ht.Setup{Replies: []modeltest.Reply{ht.Say("ok")}})
	second.Options.Share = first.Host
	second.Reopen()
	id := first.Session(host.SessionOptions{}).ID()
	must(t, first.Close())
	_, err := keep(t, second.Host, id).Run(t.Context(), "go")
	must(t, err)
	if listed, err := second.Sessions(t.Context(), host.SessionQuery{}); len(listed) != 1 || listed[0].Title != "go" {
		t.Errorf("got %+v, %v", listed, err)
	}
	if _, err := host.Open(t.Context(), second.Options); !errors.Is(err, host.ErrClosed) {
		t.Errorf("sharing with a closed host gives %v", err)
	}
}
