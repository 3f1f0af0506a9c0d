package compact_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// history is one random session.
type history struct {
	*world
	session *host.Session
	// steps and summaries hold the model's next replies.
	steps, summaries chan reply
	cancel           context.CancelFunc
	// outputs holds what each call of "say" gives, by the call's ID.
	outputs map[string]string
	// live is what Run has reported.
	live event.Usage
}

func TestALongSessionLosesNothing(t *testing.T) {
	seen := map[string]bool{}
	testenv.Check(t, 20, func(rt *rapid.T) {
		h := newHistory(t, rapid.SampledFrom([]int{2000, 4096, 5000}).Draw(rt, "window"))
		defer func() { must(t, h.Close()) }()
		for n := range rapid.IntRange(3, 7).Draw(rt, "turns") {
			h.turn(t, rt)
			switch rapid.SampledFrom([]string{"nothing", "restart", "compact", "new tool"}).Draw(rt, "then") {
			case "restart":
				h.session = h.restart(h.session.ID())
			case "compact":
				_ = h.session.Compact(t.Context()) // A refusal is part of the history too.
			case "new tool":
				must(t, h.session.AddTool(host.Tool{Name: fmt.Sprint("tool", n), Run: say.Run}))
			}
		}
		checkRequests(t, h.world, h.session.ID(), h.Model.Bodies())
		h.checkJournal(t, rt, seen)
	})
	for _, what := range []string{"spill", "prune", "compact", "cancelled", "completed", "session/resume", "surface/window", "notice", "extension"} {
		if !seen[what] {
			t.Errorf("no history had %s", what)
		}
	}
}

func newHistory(t *testing.T, window int) *history {
	h := &history{steps: make(chan reply, 16), summaries: make(chan reply, 16), outputs: map[string]string{}}
	stop := host.Tool{Name: "stop", Run: say.Run}
	app := ht.On(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if ev.Tool == "app__stop" {
			h.cancel()
		}
		return abi.Continue(), nil
	})
	app.Tools = []host.Tool{stop}
	h.world = newWorld(t, ht.Setup{
		Recipe:     fmt.Sprintf("context_window = %d\n[context.prune]\nover = 900", window) + ht.Guest("say") + ht.Guest("app"),
		Components: map[string]host.Component{"say": {Tools: []host.Tool{say}}, "app": app},
		Model: modeltest.StartFunc(t, func(_ int, body []byte) reply {
			next := h.steps
			if asksForSummary(body) {
				next = h.summaries
			}
			select {
			case r := <-next:
				return r
			default:
				return ht.Say("enough")
			}
		}),
	})
	h.session = h.world.session()
	return h
}

func (h *history) turn(t *testing.T, rt *rapid.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h.cancel = cancel
	cancelling := reply{Hang: true, Before: cancel}
	for range rapid.IntRange(1, 6).Draw(rt, "steps") {
		var step reply
		for range rapid.IntRange(1, 3).Draw(rt, "calls") {
			id, size := fmt.Sprint("c", len(h.outputs)), rapid.SampledFrom([]int{700, 1500, 10, 2500, 9000}).Draw(rt, "size")
			h.outputs[id] = output(id, size)
			step.Calls = append(step.Calls, modeltest.Call{ID: id, Tool: "say", Args: sayArgs(id, size)})
		}
		switch rapid.IntRange(0, 24).Draw(rt, "mishap") {
		case 11:
			step = cancelling
		case 12:
			step.Calls[0].Tool = "app__stop"
		case 13:
			step = tooLong
		case 14, 15:
			step.Before = func() { _ = h.session.Steer(ctx, "also this") } // The turn is running.
		}
		h.steps <- step
	}
	h.summaries <- rapid.SampledFrom([]reply{ht.Say("GIST"), ht.Say("GIST"), ht.Say(""), tooLong, cancelling}).Draw(rt, "summary")

	result, _ := h.session.Run(ctx, "go on") // However it ends, the properties hold.
	h.live.Input, h.live.Output = h.live.Input+result.Usage.Input, h.live.Output+result.Usage.Output
	for _, left := range []chan reply{h.steps, h.summaries} {
		for len(left) > 0 {
			<-left
		}
	}
}

func (h *history) checkJournal(t *testing.T, rt *rapid.T, seen map[string]bool) {
	var (
		state    fold.State
		events   []event.Event
		replayed event.Usage
		// previous is the latest request, if the next must extend it.
		previous []byte
	)
	must(t, h.Events(t.Context(), h.session.ID(), 0, func(e event.Event) error {
		events = append(events, e)
		return nil
	}))
	for _, e := range events {
		state.Apply(e)
		seen[e.Data.Type()] = true
		switch data := e.Data.(type) {
		case event.RequestHeader:
			previous = nil
		case event.SurfaceReplace:
			// Even a spill keeps the prefix, unless its result was sent and refused.
			if seen[string(data.Cause)] = true; data.Cause != event.Spilled || len(ht.All[event.SurfaceWindow](h.World, h.session)) > 0 {
				previous = nil
			}
		case event.RequestStart:
			if body := h.Model.Bodies()[state.Meter().Requests-1]; data.Summary == nil {
				if seen["extension"] = seen["extension"] || previous != nil; !bytes.HasPrefix(body, previous) {
					rt.Fatalf("the request of event %d does not extend the one before", e.Seq)
				}
				previous = bytes.TrimSuffix(body, []byte("]}"))
			}
		case event.ToolResult:
			if data.Tool == "say" && !data.IsError && readWhole(t, h.session, e.Seq) != h.outputs[data.ID] {
				rt.Fatalf("read_spill does not give the original of event %d", e.Seq)
			}
		case event.TurnEnd:
			if seen[string(data.Reason)] = true; len(state.OpenCalls()) > 0 {
				rt.Fatalf("turn %d ends with the open calls %v", data.Turn, state.OpenCalls())
			}
			used := state.Meter().Turn.Usage
			replayed.Input, replayed.Output = replayed.Input+used.Input, replayed.Output+used.Output
		}
	}
	if replayed != h.live {
		rt.Fatalf("the turns used %+v, and the replay says %+v", h.live, replayed)
	}
}
