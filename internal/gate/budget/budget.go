// Package budget holds what a session has spent against the recipe's limits.
package budget

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
)

// Error says which budget ran out.
type Error struct {
	// Scope is "turn" or "session", and Key the budget's key in the recipe.
	Scope, Key, Limit string
}

func (e *Error) Error() string {
	key := e.Key
	if e.Scope == "session" {
		key = "session." + key
	}
	return fmt.Sprintf("the %s's budget ran out: %s = %s (raise it in the recipe, or with --budget %s=VALUE)", e.Scope, e.Key, e.Limit, key)
}

// Budget checks one session.
type Budget struct {
	Limits recipe.Budget
	State  *fold.State
	// Parent, for a sub-agent, is the budget that it also spends.
	Parent *Budget
}

// Step says whether another request may be sent.
func (b Budget) Step() error { return b.check(true) }

// Call says whether a call that has been counted may run. The calls of the
// last permitted step do run.
func (b Budget) Call() error { return b.check(false) }

func (b Budget) check(step bool) error {
	if b.Parent != nil {
		if err := b.Parent.check(step); err != nil {
			return err
		}
	}
	meter := b.State.Meter()
	spent := meter.OutsideTurn
	if meter.Open {
		spent = meter.Turn
	}
	if err := exceeded("turn", b.Limits.Turn, spent, step); err != nil {
		return err
	}
	return exceeded("session", b.Limits.Session, meter.Session, step)
}

func exceeded(scope string, limit recipe.Limits, spent fold.Spent, step bool) error {
	switch {
	case limit.ToolCalls > 0 && spent.Calls > limit.ToolCalls:
		return &Error{scope, "tool_calls", strconv.Itoa(limit.ToolCalls)}
	case limit.Tokens > 0 && spent.Usage.Input+spent.Usage.Output >= limit.Tokens:
		return &Error{scope, "tokens", strconv.Itoa(limit.Tokens)}
	case limit.CostUSD > 0 && spent.Usage.CostUSD >= limit.CostUSD:
		return &Error{scope, "cost_usd", strconv.FormatFloat(limit.CostUSD, 'f', -1, 64)}
	case step && limit.Steps > 0 && spent.Steps+spent.Delegated >= limit.Steps:
		return &Error{scope, "steps", strconv.Itoa(limit.Steps)}
	}
	return nil
}

// Deadline returns the context of a turn that begins now, or of the open one.
// When the time runs out, its cause is an [*Error].
func (b Budget) Deadline(ctx context.Context) (context.Context, context.CancelFunc) {
	var left time.Duration
	var cause error
	meter := b.State.Meter()
	if limit := b.Limits.Turn.Time; limit > 0 {
		left, cause = limit, &Error{"turn", "time", limit.String()}
	}
	if limit := b.Limits.Session.Time; limit > 0 {
		if rest := limit - meter.Session.Time; cause == nil || rest < left {
			left, cause = rest, &Error{"session", "time", limit.String()}
		}
	}
	if cause == nil {
		return context.WithCancel(ctx)
	}
	if meter.Open {
		left -= meter.Turn.Time
	}
	return context.WithTimeoutCause(ctx, left, cause)
}
