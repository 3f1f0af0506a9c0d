package compact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// hookBytes bounds the transcript for pre_compact, so that it comes in one piece.
const hookBytes = 60 << 10

// rejection says why there is no summary. The session can go on without one.
type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

func reject(format string, args ...any) error {
	return rejection{fmt.Errorf("nothing was compacted: "+format, args...)}
}

// summarise replaces the old messages with a summary. It fails with errNothing,
// with a rejection of which it has told people, or because the session cannot go on.
func (k *Keeper) summarise(ctx context.Context, why trigger) error {
	var summary string
	err := k.replace(func() (r event.SurfaceReplace, err error) {
		p := k.plan(why)
		if !k.worthwhile(p, why) {
			return r, errNothing
		}
		summary, err = k.write(ctx, &p, why)
		if err == nil {
			summary, err = k.accept(ctx, p, summary)
		}
		r = event.SurfaceReplace{Cause: event.Compacted, Summary: summary}
		for _, entry := range p.hidden {
			r.Hides = append(r.Hides, entry.Seq)
		}
		return r, err
	})
	if _, rejected := errors.AsType[rejection](err); rejected {
		if err := k.notify(ctx, err.Error()); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	k.pause, k.resumeAt = 0, 0
	_, err = k.Hooks.Fire(ctx, abi.Hook{Event: abi.PostCompact, Reason: string(why), Text: summary})
	return err
}

// worthwhile reports whether a summary would free enough. Without this, a window
// that is mostly tools and instructions would be compacted at every step.
func (k *Keeper) worthwhile(p plan, why trigger) bool {
	gain := sum(p.hidden, isConversation) + max(sum(p.hidden, isContext)-k.restored, 0)
	if why != pressure || p.Size > p.Window-k.reserve(p.Window) {
		return gain > 0
	}
	return p.scaled(gain) >= k.threshold(p.Window)/8
}

// write gets a summary from a hook, from the application or from the model.
func (k *Keeper) write(ctx context.Context, p *plan, why trigger) (string, error) {
	transcript := surface.Transcript(p.Entries[:p.old], hookBytes)
	out, err := k.Hooks.Fire(ctx, abi.Hook{Event: abi.PreCompact, Reason: string(why), Text: transcript})
	switch {
	case err != nil:
		return "", err
	case out.Block != nil:
		return "", reject("it was %s", out.Block)
	case out.Text != transcript:
		return out.Text, nil
	case k.Strategies.Summarise == nil:
		return k.askModel(ctx, p, why)
	}
	messages := make([]event.Event, p.old)
	for i, entry := range p.Entries[:p.old] {
		messages[i] = event.Event{Session: k.Log.ID(), Seq: entry.Seq, Data: entry.Data}
	}
	summary, err := k.Strategies.Summarise(ctx, messages)
	if err != nil {
		return "", reject("the application's compactor failed: %w", err)
	}
	return summary, nil
}

// accept returns a summary as the model is to read it, if it is fit for that.
func (k *Keeper) accept(ctx context.Context, p plan, summary string) (string, error) {
	out, err := k.Hooks.Screen(ctx, event.Source{Kind: event.FromFeature, Name: "summary"}, summary)
	if err != nil {
		return "", err
	} else if out.Block != nil {
		return "", reject("the summary was %s", out.Block)
	}
	summary = strings.TrimSpace(out.Text)
	if summary == "" {
		return "", reject("the summary was empty")
	}
	hidden := sum(p.hidden, anything)
	for _, text := range []string{summary + index(p), summary} {
		if surface.Count(surface.Summary(text)) < hidden {
			return text, nil
		}
	}
	return "", reject("the summary is not shorter than what it would hide (%d tokens against %d)", surface.Count(surface.Summary(summary)), hidden)
}

// index tells the model the ids of the latest long results that a plan hides.
func index(p plan) string {
	const long, tokensPerLine, mostLines, argumentBytes = 250, 2000, 10, 80
	var lines []string
	arguments := map[string]string{}
	for _, entry := range p.hidden {
		switch m := entry.Data.(type) {
		case event.AssistantMessage:
			for _, call := range m.Calls {
				arguments[call.ID] = call.Arguments
			}
		case event.ToolResult:
			if m.Tool != toolName && (entry.Tokens > long || entry.Cause != "") {
				call := strings.Join(strings.Fields(m.Tool+" "+arguments[m.ID]), " ")
				lines = append(lines, fmt.Sprintf("id %d: %.*s", entry.Seq, argumentBytes, call))
			}
		}
	}
	lines = lines[max(len(lines)-min(p.Window/tokensPerLine, mostLines), 0):]
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(slices.Insert(lines, 0, "\n\nEarlier results that "+toolName+" can still read:"), "\n")
}
