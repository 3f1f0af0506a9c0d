// Package backtest takes past sessions through a candidate policy or recipe, and
// lists what would change. It asks no model and runs no tool.
//
// The baseline is always what the journal says was decided. A session was
// governed by two layers, its policies and its developer's recipe. The candidate
// takes the place of one or both, and the other stays as it was recorded: its
// rules are bound again, and its hooks' recorded answers stand.
package backtest

import (
	"context"
	"slices"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
)

// Candidate is what is to be tried. Its policies, if it has any, take the place
// of the recorded ones.
type Candidate struct {
	Agent *agent.Agent
	// Recipe says that the agent's recipe takes the place of each developer's.
	// Otherwise it holds only the flags, whose rules are added to theirs.
	Recipe bool
	// Preset says that the agent's preset takes the place of each session's first.
	Preset bool
}

// replaces reports whether the candidate takes the place of the policies' layer,
// or of the developer's.
func (c Candidate) replaces(policy bool) bool {
	if policy {
		return len(c.Agent.Recipe.Policies) > 0
	}
	return c.Recipe
}

// Result is what would change.
type Result struct {
	history.Coverage
	Calls int `json:"calls"`
	// Writes counts the files that calls changed without announcing them, and Unlisted
	// the further ones that the journal only counts, which could not be judged.
	Writes   int `json:"writes"`
	Unlisted int `json:"unlisted_writes"`
	// Texts counts the prompts, results, context items and answers.
	Texts   int             `json:"texts"`
	Changed int             `json:"changed"`
	Changes []history.Group `json:"changes"`
}

// tally is a result in the making.
type tally struct {
	calls, texts, writes, unlisted int
	changes                        history.Groups
}

func newTally() tally { return tally{changes: history.Groups{}} }

// Run replays each session in order, with the state of its hooks.
func Run(ctx context.Context, c Candidate, past history.History) (Result, error) {
	total := newTally()
	coverage, err := past.Each(ctx, func() history.Reader {
		return &family{Candidate: c, filter: past.Filter, tally: newTally(), total: &total}
	})
	result := Result{
		Coverage: coverage,
		Calls:    total.calls, Writes: total.writes, Unlisted: total.unlisted, Texts: total.texts,
		Changes: total.changes.Sorted(),
	}
	for _, g := range result.Changes {
		result.Changed += g.Count
	}
	return result, err
}

// family replays one session and its sub-agents.
type family struct {
	Candidate
	filter history.Filter
	// open holds the session under way, after those above it.
	open []*session
	tally
	total *tally
}

func (f *family) Read(ctx context.Context, e event.Event) error {
	if start, ok := e.Data.(event.SessionStart); ok {
		f.open = append(f.open, f.newSession(e.Session, start))
	}
	i := slices.IndexFunc(f.open, func(s *session) bool { return s.id == e.Session })
	f.open = f.open[:i+1]
	if _, forked := e.Data.(event.SessionFork); forked {
		f.tally = newTally() // what went before counts with the original
	}
	return f.open[i].replay(ctx, e)
}

func (f *family) Keep() {
	f.total.calls += f.calls
	f.total.texts += f.texts
	f.total.writes += f.writes
	f.total.unlisted += f.unlisted
	f.total.changes.Merge(f.changes)
}
