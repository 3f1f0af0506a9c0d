package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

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
	longest := within(k.Recipe.Context.Window.Spill, k.State.Window()).Over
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
