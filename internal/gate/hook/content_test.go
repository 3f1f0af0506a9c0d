package hook

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
)

// chainOf returns a chain, and what it journals apart from the hooks' decisions.
func chainOf(hooks ...Hook) (*Chain, *[]event.Data) {
	var journaled []event.Data
	log := journal.Scratch(func(e event.Event) {
		if _, decision := e.Data.(event.HookDecision); !decision {
			journaled = append(journaled, e.Data)
		}
	})
	return NewChain(hooks, log, new(fold.State)), &journaled
}

func onContent(name string, rank int, decide func(abi.Hook) abi.Decision) Hook {
	return Hook{
		Name: name, Rank: rank, Rewrite: true, Events: []abi.Event{abi.PrePrompt, abi.PreContext, abi.PreToolResult},
		Call: func(_ context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
			return decide(ev), nil, nil
		},
	}
}

var anyCall = &Call{Result: func(out Outcome, _ error) event.ToolResult {
	return event.ToolResult{Content: out.Text, Blobs: out.Blobs}
}}

func TestTheSourceDecidesTheHookEventAndTheMessage(t *testing.T) {
	label := onContent("label", 0, func(ev abi.Hook) abi.Decision { return abi.RewriteText(string(ev.Event) + " " + ev.Source) })
	screened := event.ContextMessage{Source: "n", Text: "pre_context n"}
	for kind, want := range map[surface.SourceKind]event.Data{
		surface.FromPerson:      event.UserMessage{Text: "pre_prompt "},
		surface.FromParent:      event.UserMessage{Text: "pre_prompt "},
		surface.FromTool:        event.ToolResult{Content: "pre_tool_result "},
		surface.FromGuest:       screened,
		surface.FromApplication: screened,
		surface.FromFeature:     screened,
		surface.FromBridle:      event.ContextMessage{Source: "n", Text: "as it was"},
	} {
		chain, journaled := chainOf(label)
		content := Content{Source: surface.Source{Kind: kind, Name: "n"}, Text: "as it was", Earlier: []event.Data{event.Notice{}}}
		if kind == surface.FromTool {
			content.Call = anyCall
		}
		if _, err := chain.Admit(t.Context(), content); err != nil || !reflect.DeepEqual(*journaled, []event.Data{event.Notice{}, want}) {
			t.Errorf("from %s: journaled %+v, %v", kind, *journaled, err)
		}
	}
}

func TestContentThatIsNotWellFormedGoesNowhere(t *testing.T) {
	for _, content := range []Content{
		{},
		{Source: surface.Source{Kind: "later", Name: "n"}},
		{Source: surface.Source{Kind: surface.FromGuest}},
		{Source: surface.Source{Kind: surface.FromBridle}},
		{Source: surface.Source{Kind: surface.FromTool, Name: "n"}},
		{Source: surface.Source{Kind: surface.FromPerson}, Blobs: []event.Blob{{}}},
	} {
		chain, journaled := chainOf()
		content.Text = "text"
		if out, err := chain.Admit(t.Context(), content); err == nil || out.Text != "" || len(*journaled) > 0 {
			t.Errorf("%+v gives %+v, %v, and journals %+v", content, out, err, *journaled)
		}
	}
}

func TestABlockLeavesOnlyTheEventThatClosesACall(t *testing.T) {
	chain, journaled := chainOf(onContent("no", 0, func(abi.Hook) abi.Decision { return abi.Block("") }))
	for _, content := range []Content{
		{Source: surface.Source{Kind: surface.FromPerson}, Text: "text", Earlier: []event.Data{event.Notice{}}},
		{Source: surface.Source{Kind: surface.FromGuest, Name: "n"}, Text: "text"},
		{Source: surface.Source{Kind: surface.FromTool}, Call: anyCall, Blobs: []event.Blob{event.NewBlob("image/png", nil)}},
	} {
		if out, err := chain.Admit(t.Context(), content); err != nil || out.Block == nil {
			t.Errorf("%+v gives %+v, %v", content, out, err)
		}
	}
	if !reflect.DeepEqual(*journaled, []event.Data{event.ToolResult{}}) {
		t.Errorf("journaled %+v", *journaled)
	}
}

func TestHigherRanksSeeARewriteAgainAndTheHighestLast(t *testing.T) {
	var order []string
	noting := func(name string, rank int, decision abi.Decision) Hook {
		return onContent(name, rank, func(abi.Hook) abi.Decision {
			order = append(order, name)
			return decision
		})
	}
	chain, _ := chainOf(noting("policy", 3, abi.Continue()), noting("secrets", 1, abi.Continue()),
		noting("peer", 0, abi.Continue()), noting("rewriter", 0, abi.RewriteText("new")))
	out, err := chain.Screen(t.Context(), surface.Source{Kind: surface.FromPerson}, "old")
	if err != nil || out.Text != "new" || !slices.Equal(order, []string{"policy", "secrets", "peer", "rewriter", "secrets", "policy"}) {
		t.Errorf("got %q, %v, by way of %v", out.Text, err, order)
	}
}
