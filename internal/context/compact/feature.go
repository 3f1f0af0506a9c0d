package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

// Feature keeps each request within the window, and has read_spill, /compact and /context.
func Feature(p feature.Parts, strategies Strategies) feature.Feature {
	k := &Keeper{Parts: p, Strategies: strategies}
	return feature.Feature{
		Tools: []*gate.Tool{k.Tool()},
		Commands: []feature.Command{
			{Name: "compact", Description: "Summarise the conversation so far", Waits: true, Safe: true, Run: k.compactCommand},
			{Name: "context", Description: "Show what fills the context window", Safe: true, Run: k.contextCommand},
		},
		ForTurn: func(context.Context) feature.Feature {
			t := &turn{Keeper: k}
			return feature.Feature{BeforeRequest: t.beforeRequest, AfterError: t.afterError}
		},
	}
}

func (k *Keeper) compactCommand(ctx context.Context, args string) (feature.Reply, error) {
	if args != "" {
		return feature.Reply{}, errors.New("/compact takes no arguments")
	}
	return feature.Reply{Text: "The conversation is compacted. The journal keeps the originals."}, k.Compact(ctx)
}

func (k *Keeper) contextCommand(context.Context, string) (feature.Reply, error) {
	const barWidth = 20
	if k.State.Window() == 0 {
		return feature.Reply{Text: "The model has been sent nothing yet."}, nil
	}
	m, shares := k.State.Measure(), k.State.Shares()
	var rows []string
	for _, share := range shares {
		bar := strings.Repeat("█", (share.Tokens*barWidth+shares[0].Tokens-1)/shares[0].Tokens)
		rows = append(rows, fmt.Sprintf("%.40s\t~%s\t%s", share.Source, humanize.Comma(int64(share.Tokens)), bar))
	}
	return feature.Reply{Text: fmt.Sprintf("%s of %s tokens (%d%%)\n%s",
		humanize.Comma(int64(m.Size)), humanize.Comma(int64(m.Window)), 100*m.Size/m.Window, feature.Table(rows))}, nil
}

const toolName = "read_spill"

type readArgs struct {
	ID     int64 `json:"id"`
	Offset int   `json:"offset,omitempty" minimum:"0"`
	Limit  int   `json:"limit,omitempty" minimum:"1"`
}

// Tool returns read_spill. It has no effects to judge: it reads only results
// that the gate and the hooks have already passed for the same model.
func (k *Keeper) Tool() *gate.Tool {
	const description = "Read more of a tool result that was shortened. Offset and limit count bytes."
	return gate.BuiltIn(toolName, description, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args readArgs) (gate.Plan, error) {
		return gate.TextPlan(func(ctx context.Context) (string, error) { return k.read(ctx, args) }), nil
	})
}

// read returns a page that is no longer than a result that would not spill.
func (k *Keeper) read(ctx context.Context, args readArgs) (string, error) {
	text, err := k.original(ctx, args.ID)
	if err != nil {
		return "", err
	}
	if args.Offset > len(text) {
		return "", fmt.Errorf("result %d has only %d bytes; give a smaller offset", args.ID, len(text))
	}
	longest := within(k.Recipe.Context.Spill, k.State.Window()).Over
	start := len(clip.Head(text, args.Offset))
	end := start + min(cmp.Or(args.Limit, longest), longest, len(text)-start)
	end = len(text) - len(clip.Tail(text, len(text)-end)) // A page ends with a whole character.
	if end == len(text) {
		return text[start:], nil
	}
	return fmt.Sprintf("%s\n[… %d more bytes. To go on, use offset %d …]", text[start:end], len(text)-end, end), nil
}

// original returns the content of a result of one of the model's own calls.
func (k *Keeper) original(ctx context.Context, id int64) (string, error) {
	e, err := k.Log.Event(ctx, id)
	if err != nil && !errors.Is(err, journal.ErrNoEvent) {
		return "", err
	}
	result, ok := e.Data.(event.ToolResult)
	if !ok || result.Caller != "" {
		return "", fmt.Errorf("this session has no result with id %d; use the id that a shortened result gives", id)
	}
	return result.Content, nil
}
