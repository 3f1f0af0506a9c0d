package compact

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/rule"
)

const toolName = "read_spill"

type readArgs struct {
	ID     int64 `json:"id"`
	Offset int   `json:"offset"`
	Limit  int   `json:"limit"`
}

type keeperKey struct{}

// With returns a context under which [Tool] reads this keeper's session.
func (k *Keeper) With(ctx context.Context) context.Context {
	return context.WithValue(ctx, keeperKey{}, k)
}

// Tool returns read_spill. It has no effects to judge: it reads only results
// that the gate and the hooks have already passed for the same model.
func Tool() *gate.Tool {
	spec := abi.ToolSpec{
		Name:        toolName,
		Description: "Read more of a tool result that was shortened. Offset and limit count bytes.",
		InputSchema: json.RawMessage(`{"type":"object","required":["id"],"additionalProperties":false,"properties":{
			"id":{"type":"integer"},"offset":{"type":"integer","minimum":0},"limit":{"type":"integer","minimum":1}}}`),
	}
	return gate.MustTool(spec, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args readArgs) (gate.Plan, error) {
		return gate.TextPlan(func(ctx context.Context) (string, error) { return ctx.Value(keeperKey{}).(*Keeper).read(ctx, args) }), nil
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
	longest := within(k.Limits.Spill, k.State.Window()).Over
	start := args.Offset
	for start > 0 && start < len(text) && !utf8.RuneStart(text[start]) {
		start--
	}
	end := start + min(cmp.Or(args.Limit, longest), longest, len(text)-start)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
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
