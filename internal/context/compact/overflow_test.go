package compact_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func longerThan(bytes int) func([]byte) bool {
	return func(body []byte) bool { return len(body) > bytes }
}

func TestTheRefusedSizeBecomesTheWindow(t *testing.T) {
	replies := slices.Concat(saying(15, 1500), []reply{ht.Say("done")}, saying(25, 1500))
	w := scene{window: 128_000, replies: replies, refuses: longerThan(21_000)}.open(t)
	id := w.run("first").ID()
	s := w.restart(id)
	_, err := s.Run(t.Context(), "second")
	must(t, err)

	equal(t, "refusals", len(slices.DeleteFunc(w.Model.Bodies(), func(b []byte) bool { return len(b) <= 21_000 })), 1)
	equal(t, "windows learnt", len(ht.All[event.SurfaceWindow](w.World, s)), 1)
	checkRequests(t, w, id, w.Model.Bodies())
}

func TestOverflowFarPastTheServersWindow(t *testing.T) {
	w := scene{window: 128_000, replies: append(saying(6, 1500), saying(1, 49_000)...), refuses: longerThan(14_500)}.open(t)
	s := w.run("go")
	ht.Contains(t, w.Sent(), framedGist, "read_spill with id")
	checkRequests(t, w, s.ID(), w.Model.Bodies())
}

func TestOverflowOfAShortSession(t *testing.T) {
	w := scene{window: 128_000, replies: append(saying(1, 400), tooLong)}.open(t)
	w.run("go")
	ht.Contains(t, w.Sent(), framedGist)
}

func TestOverflowIsRetriedOnce(t *testing.T) {
	w := scene{window: 128_000, replies: append(saying(6, 1500), tooLong, tooLong)}.open(t)
	_, err := w.session().Run(t.Context(), "go")
	ht.Contains(t, fmt.Sprint(err), "too long", "context_window")
	equal(t, "requests: six steps, a refusal, a summary and a refusal", len(w.Model.Bodies()), 9)
}

func TestAPromptThatOverflowsDoesNotEndTheSession(t *testing.T) {
	w := scene{window: 4096, refuses: longerThan(16_000)}.open(t)
	s := w.session()
	_, err := s.Run(t.Context(), output("pasted", 100_000))
	ht.Contains(t, fmt.Sprint(err), "too small for the tools, the instructions and the prompt")
	_, err = s.Run(t.Context(), "never mind")
	must(t, err)
}

func TestAWindowThatIsTooSmall(t *testing.T) {
	for name, sc := range map[string]scene{
		"for the tools": {window: 200},
		"for the instructions": {window: 4096, setup: ht.Setup{
			Instructions: true, Files: map[string]string{"AGENTS.md": output("rule", 16_000)},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := sc.open(t)
			_, err := w.session().Run(t.Context(), "go")
			ht.Contains(t, fmt.Sprint(err), fmt.Sprintf("window of %d tokens is too small", sc.window), "raise [model] context_window")
			equal(t, "blames the file", strings.Contains(fmt.Sprint(err), `is "AGENTS.md" from instructions`), sc.setup.Instructions)
			equal(t, "requests", len(w.Model.Bodies()), 0)
		})
	}
}

func TestAStalePlanIsPlannedAgain(t *testing.T) {
	store, err := journal.Open(t.Context(), t.TempDir())
	must(t, err)
	defer store.Close()
	state := new(fold.State)
	log, err := store.Create(journal.Readers{Fold: state.Apply})
	must(t, err)
	defer log.Close()
	long := event.UserMessage{Text: output("old", 1000)}
	must(t, log.Append(event.SessionStart{}, event.RequestHeader{Window: 8000}, long, long, long))

	rival := event.SurfaceReplace{Cause: event.Compacted, Hides: []int64{3, 4}, Summary: "rival"}
	var plans []int
	var settings recipe.Recipe
	settings.Context.Compact.At = 80
	keeper := compact.Keeper{
		Parts: feature.Parts{Recipe: &settings, State: state, Log: log, Hooks: hook.NewChain(nil, log, state)},
		Strategies: compact.Strategies{Summarise: func(_ context.Context, messages []event.Event) (string, error) {
			plans = append(plans, len(messages))
			return "mine", log.Append(rival) // The second time, the rival is the stale one.
		}},
	}
	must(t, keeper.Compact(t.Context()))
	equal(t, "messages in each plan", fmt.Sprint(plans), "[3 2]")
	equal(t, "generation", state.Generation(), 2)
	equal(t, "messages", len(state.Entries()), 1)
	equal(t, "the summary", state.Entries()[0].Data.(event.ContextMessage).Text, "mine")
}
