package compact

import (
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// plan divides the surface into the old and the recent.
type plan struct {
	surface.Measure
	// old is how many entries, from the start, the summary covers. It replaces
	// those that are hidden: all but the user's current request.
	old    int
	hidden []surface.Entry
}

// plan keeps the recipe's share of the window as it is. If the window is not
// full, or may be smaller than it was thought, it keeps that share of what there is.
func (k *Keeper) plan(why trigger) plan {
	p := plan{Measure: k.measure()}
	whole := p.Window
	if why != pressure {
		whole = min(p.Window, p.Size)
	}
	keep := whole * min(k.Recipe.Context.Compact.Keep, k.Recipe.Context.Compact.At/2) / 100
	unseen := k.unseen(p.Entries)
	latest := latestCalls(p.Entries[:unseen])
	k.divide(&p, min(p.recent(keep), latest))

	// The model should read the results that it asked for, or it would only ask
	// again. They are summarised if even the shortest cut of them cannot fit.
	freed := sum(p.hidden, isConversation)
	for _, entry := range p.Entries[latest:unseen] {
		if result, ok := entry.Data.(event.ToolResult); ok && len(result.Content) > shortestCut {
			freed += entry.Tokens - entry.Tokens*shortestCut/len(result.Content)
		}
	}
	rest := p.Size - p.scaled(freed) + p.Window/10
	if latest < unseen && (rest > p.Window-k.reserve(p.Window) || why == overflow && sum(p.hidden, isConversation) == 0) {
		k.divide(&p, unseen)
	}
	return p
}

// divide has p cover the first old entries.
func (k *Keeper) divide(p *plan, old int) {
	request := k.currentRequest(p.Entries)
	p.old = old
	p.hidden = slices.DeleteFunc(slices.Clone(p.Entries[:old]), func(e surface.Entry) bool { return slices.Contains(request, e.Seq) })
}

// recent returns where the latest messages start that fit in so many tokens.
// That is never between a call and its result.
func (p plan) recent(tokens int) int {
	start, size := len(p.Entries), 0
	for i, entry := range slices.Backward(p.Entries) {
		size += entry.Tokens
		if p.scaled(size) > tokens {
			break
		}
		if !isResult(entry) {
			start = i
		}
	}
	return start
}

// scaled turns Bridle's count of tokens into the server's.
func (p plan) scaled(tokens int) int { return int(int64(tokens) * int64(p.Size) / int64(p.Counted)) }

// unseen returns where the input starts that the running turn has added since
// the model's latest reply and its results. No summary covers that.
func (k *Keeper) unseen(entries []surface.Entry) int {
	meter := k.State.Meter()
	for i, entry := range slices.Backward(entries) {
		switch entry.Data.(type) {
		case event.AssistantMessage, event.ToolResult:
			return i + 1
		}
		if !meter.Open || entry.Seq < meter.StartSeq {
			return i + 1
		}
	}
	return 0
}

// currentRequest returns the numbers of the running turn's prompt and latest steer.
func (k *Keeper) currentRequest(entries []surface.Entry) []int64 {
	var prompt, steer int64
	meter := k.State.Meter()
	for _, entry := range entries {
		if m, ok := entry.Data.(event.UserMessage); ok && meter.Open && entry.Seq > meter.StartSeq {
			if m.Queued == 0 {
				prompt = entry.Seq
			} else {
				steer = entry.Seq
			}
		}
	}
	return []int64{prompt, steer}
}

// latestCalls returns the index of the reply whose results end entries, or
// their length if they end otherwise.
func latestCalls(entries []surface.Entry) int {
	i := len(entries)
	for i > 0 && isResult(entries[i-1]) {
		i--
	}
	if i < len(entries) {
		return i - 1
	}
	return i
}

func isResult(entry surface.Entry) bool {
	_, ok := entry.Data.(event.ToolResult)
	return ok
}

// isContext reports whether an entry is context other than a summary.
func isContext(entry surface.Entry) bool {
	_, ok := entry.Data.(event.ContextMessage)
	return ok && entry.Cause != event.Compacted
}

// isConversation reports whether an entry is one that a summary is sure to save:
// context may be restored, and a summary is followed by another.
func isConversation(entry surface.Entry) bool {
	_, ok := entry.Data.(event.ContextMessage)
	return !ok
}

func anything(surface.Entry) bool { return true }

// sum adds up the tokens of the entries that count.
func sum(entries []surface.Entry, counts func(surface.Entry) bool) (tokens int) {
	for _, entry := range entries {
		if counts(entry) {
			tokens += entry.Tokens
		}
	}
	return tokens
}
