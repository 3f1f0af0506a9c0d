package compact

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/text/clip"
)

// shortestCut is the fewest bytes that a result is squeezed into.
const shortestCut = 512

// shortener is a way to shorten results: the application's strategy, or else a cut.
type shortener struct {
	cause    event.Cause
	cut      cut
	strategy func(context.Context, int64, event.ToolResult) (string, error)
}

// spill shortens the results of the model's latest calls, before it reads them.
// At four bytes to a token, one may take a quarter of the window, and all of
// them a half.
func (k *Keeper) spill(ctx context.Context) error {
	return k.replace(func() (event.SurfaceReplace, error) {
		results := slices.DeleteFunc(k.State.Latest(), func(entry surface.Entry) bool {
			result, ok := entry.Data.(event.ToolResult)
			return !ok || result.Tool == toolName
		})
		window := k.State.Window()
		limit := min(window, share(results, 2*window))
		return k.shorten(ctx, shortener{event.Spilled, inBytes(k.Recipe.Context.Spill, limit), k.Strategies.Spill}, results)
	})
}

// squeeze cuts the latest results further, while the request leaves too little
// room for a reply. A spill knows neither how dense they are, nor what else stays.
func (k *Keeper) squeeze(ctx context.Context) error {
	for {
		p := plan{Measure: k.measure()}
		over := p.Size - (p.Window - max(k.reserve(p.Window), p.Window/10))
		results := slices.DeleteFunc(k.State.Latest(), func(e surface.Entry) bool { return !isResult(e) })
		if over <= 0 || len(results) == 0 {
			return nil
		}
		var bytes int
		for _, entry := range results {
			bytes += len(entry.Data.(event.ToolResult).Content)
		}
		kept := 1 - float64(over)/float64(max(p.scaled(sum(results, anything)), over))
		limit := max(share(results, int(kept*float64(bytes))), shortestCut)
		err := k.replace(func() (event.SurfaceReplace, error) {
			return k.shorten(ctx, shortener{cause: event.Spilled, cut: inBytes(k.Recipe.Context.Spill, limit)}, results)
		})
		if err != nil || k.State.Generation() == p.Generation {
			return err
		}
	}
}

// share returns how many bytes each result may have, if all are to fit in total.
func share(results []surface.Entry, total int) int {
	lengths := make([]int, len(results))
	for i, entry := range results {
		lengths[i] = len(entry.Data.(event.ToolResult).Content)
	}
	slices.Sort(lengths)
	left := total
	for i, length := range lengths {
		if each := left / (len(lengths) - i); length > each {
			return each
		}
		left -= length
	}
	return total
}

// prune shortens old results. After an overflow there is only one more try, so
// it spares no result.
func (k *Keeper) prune(ctx context.Context, why trigger) error {
	return k.replace(func() (event.SurfaceReplace, error) {
		p := k.plan(why)
		old := p.Entries
		if why != overflow {
			old = old[:min(p.old, latestCalls(old[:k.unseen(old)]))]
		}
		results := slices.DeleteFunc(slices.Clone(old), func(e surface.Entry) bool { return !isResult(e) || e.Cause == event.Pruned })
		return k.shorten(ctx, shortener{event.Pruned, inCharacters(k.Recipe.Context.Prune, p.Window/2), k.Strategies.Prune}, results)
	})
}

// shorten plans the replace of those results that how makes shorter.
func (k *Keeper) shorten(ctx context.Context, how shortener, results []surface.Entry) (event.SurfaceReplace, error) {
	r := event.SurfaceReplace{Cause: how.cause}
	for _, entry := range results {
		content, err := k.shortened(ctx, how, entry)
		if err != nil {
			return r, err
		}
		if len(content) < len(entry.Data.(event.ToolResult).Content) {
			r.Hides, r.Contents = append(r.Hides, entry.Seq), append(r.Contents, content)
		}
	}
	return r, nil
}

// shortened returns what the model should read of a result. A strategy that fails
// leaves the result to the cut.
func (k *Keeper) shortened(ctx context.Context, how shortener, entry surface.Entry) (string, error) {
	result := entry.Data.(event.ToolResult)
	if how.strategy != nil {
		if entry.Cause == how.cause {
			return result.Content, nil
		}
		content, err := how.strategy(ctx, entry.Seq, result)
		if err == nil && len(content) >= len(result.Content) {
			return result.Content, nil
		} else if err == nil {
			out, err := k.Hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: string(how.cause)}, content)
			if err != nil || out.Block == nil {
				return out.Text, err
			}
		} else if err := k.notify(ctx, fmt.Sprintf("the application's %s strategy failed, so the built-in one was used: %v", how.cause, err)); err != nil {
			return "", err
		}
	}
	if len(result.Content) <= how.cut(result.Content).Over {
		return result.Content, nil
	}
	if entry.Cause != "" { // Offsets are those of the original.
		original, err := k.original(ctx, entry.Seq)
		if err != nil {
			return "", err
		}
		result.Content = original
	}
	kept := how.cut(result.Content)
	head, tail := clip.Head(result.Content, kept.Head), clip.Tail(result.Content, kept.Tail)
	return fmt.Sprintf("%s\n[… %d of %d bytes are left out here. To read them, call %s with id %d and offset %d …]\n%s",
		head, len(result.Content)-len(head)-len(tail), len(result.Content), toolName, entry.Seq, len(head), tail), nil
}

// notify tells people of a failure. Its text may quote anything, so it meets the hooks.
func (k *Keeper) notify(ctx context.Context, text string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	out, err := k.Hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: "compact"}, text)
	if err != nil {
		return err
	}
	if out.Block != nil {
		out.Text = "an attempt to make room in the window failed; hook " + out.Block.Name + " withheld why"
	}
	return k.Log.Append(event.Notice{Source: "compact", Text: out.Text})
}

// cut says, in bytes, whether a text is too long and which ends of it stay.
type cut func(text string) recipe.Cut

// inBytes returns the cut of sizes that count bytes. It lets no more than limit bytes pass.
func inBytes(sizes recipe.Cut, limit int) cut {
	return func(string) recipe.Cut { return within(sizes, limit) }
}

// inCharacters is like [inBytes], for sizes that count characters.
func inCharacters(sizes recipe.Cut, limit int) cut {
	sizes = within(sizes, limit)
	return func(text string) recipe.Cut {
		bytes := recipe.Cut{Over: first(text, sizes.Over), Head: first(text, sizes.Head), Tail: last(text, sizes.Tail)}
		if max(bytes.Over, bytes.Head+bytes.Tail) > limit {
			return within(bytes, limit)
		}
		return bytes
	}
}

// within scales a cut down, so that it lets no more than limit bytes pass, and
// keeps clearly less than it cuts at.
func within(cut recipe.Cut, limit int) recipe.Cut {
	cut.Over = min(cut.Over, limit)
	if kept, most := float64(cut.Head)+float64(cut.Tail), float64(cut.Over)*3/4; kept > most {
		cut.Head, cut.Tail = int(float64(cut.Head)*most/kept), int(float64(cut.Tail)*most/kept)
	}
	return cut
}

// first returns how many bytes the first n characters of text take.
func first(text string, n int) int {
	for i := range text {
		n--
		if n < 0 {
			return i
		}
	}
	return len(text)
}

// last returns how many bytes the last n characters of text take.
func last(text string, n int) (bytes int) {
	for ; n > 0 && bytes < len(text); n-- {
		_, size := utf8.DecodeLastRuneInString(text[:len(text)-bytes])
		bytes += size
	}
	return bytes
}
