package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// awkward draws text that encoders disagree on.
var awkward = rapid.Custom(func(t *rapid.T) string {
	return "x" + strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"\xff", "\xed\xa0\x80", "\x00", "\u2028", "<&>", `"\`, "</context>", "\r\n", "\ufffd", "𝄞",
	})), 0, 4).Draw(t, "parts"), "")
})

var apis = rapid.SampledFrom([]string{"chat", "responses"})

// Promise 3: the journal alone rebuilds each request, byte for byte as the
// server received it, through either API and across a change of it.
func TestWhatTheModelSawIsInTheJournal(t *testing.T) {
	summaries := map[string]int{}
	base := ht.New(t, ht.Setup{}) // the cases share its compiled guests
	testenv.Check(t, 40, func(rt *rapid.T) {
		script := make(chan modeltest.Reply, 10)
		var text string
		everything := toolOf("echo", true, func(context.Context, json.RawMessage) (string, error) { return text, nil })
		everything.Tools[0].Description = awkward.Draw(rt, "description")
		everything.Sections = []abi.Section{{Name: "s", Text: awkward.Draw(rt, "section")}}
		everything.Provider = func(context.Context, abi.ContextRequest) ([]abi.Item, error) {
			return []abi.Item{{ID: text, Text: text, Relevance: 1}}, nil
		}
		everything.Hooks = map[abi.Event]host.Hook{abi.PreToolResult: func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			return abi.RewriteText(ev.Text + text), nil
		}}
		w := ht.Prepare(t, ht.Setup{
			Recipe: "temperature = 0.0\nreasoning_effort = 'low'\nbody = { stop = ['<&>', 'é'], reasoning = { summary = 'auto' } }" +
				ht.Guest("echo", "grants = { rewrite = true, prompt = true }"), Components: components{"echo": everything},
			Model: modeltest.StartFunc(t, func(int, []byte) modeltest.Reply {
				reply := ht.Say("ok")
				if len(script) > 0 {
					reply = <-script
				}
				reply.Usage = &event.Usage{Input: 5000, Output: 1}
				return reply
			}),
		})
		w.Options.Share, w.Options.DataDir = base.Host, base.Options.DataDir
		reopen(t, w, apis.Draw(rt, "api"))
		defer func() { must(t, w.Close()) }()
		s := w.Session(host.SessionOptions{})

		for range rapid.IntRange(1, 4).Draw(rt, "turns") {
			text = awkward.Draw(rt, "text")
			ctx, cancel := context.WithCancel(t.Context())
			for range rapid.IntRange(0, 3).Draw(rt, "steps") {
				reply := ht.Use(rapid.SampledFrom([]string{"echo", "read", "nothing"}).Draw(rt, "tool"),
					rapid.OneOf(awkward, rapid.Just(`{ "path": "<a>\ud800" }`)).Draw(rt, "args"), "echo", "")
				reply.Text, reply.Reasoning = awkward.Draw(rt, "reply"), awkward.Draw(rt, "reasoning")
				reply.Before = map[string]func(){
					"steer":  func() { _ = s.Steer(t.Context(), reply.Text) },
					"inject": func() { _ = s.Inject(t.Context(), reply.Text, reply.Reasoning) },
					"cancel": cancel,
				}[rapid.SampledFrom([]string{"nothing", "steer", "inject", "cancel"}).Draw(rt, "meanwhile")]
				script <- reply
			}
			if result, err := s.Run(ctx, awkward.Draw(rt, "prompt")); err != nil && result.Reason != event.Cancelled {
				rt.Fatal(err)
			}
			for cancel(); len(script) > 0; {
				<-script
			}
			if rapid.Bool().Draw(rt, "compact") {
				_ = s.Compact(t.Context()) // It may find too little to hide; whatever it sends is checked.
			}
			if rapid.Bool().Draw(rt, "restart") {
				reopen(t, w, apis.Draw(rt, "api"))
				var err error
				s, err = w.Resume(t.Context(), s.ID(), host.SessionOptions{})
				must(t, err)
			}
		}

		received, rebuilt := w.Model.Bodies(), w.Replay(s.ID())
		if len(received) != len(rebuilt) {
			rt.Fatalf("the server received %d requests, and the journal rebuilds %d", len(received), len(rebuilt))
		}
		for i, request := range rebuilt {
			body, err := io.ReadAll(request.Body())
			if err != nil || !bytes.Equal(body, received[i]) || !json.Valid(body) {
				rt.Fatalf("request %d was\n%s\nbut is rebuilt as\n%s", i, received[i], body)
			}
			if request.AsksForSummary() {
				summaries[request.API()]++
			}
		}
	})
	if len(summaries) != 2 {
		t.Errorf("requests for a summary were not tried through both APIs: %v", summaries)
	}
}
