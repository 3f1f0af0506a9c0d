package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

type budgetTable struct {
	Limits
	Session Limits `toml:"session"`
}

// Tighten returns the recipe's budget as lowered by KEY=VALUE and
// session.KEY=VALUE. A pair that is wrong, or would raise a limit, is left out
// and is named in the error.
func (r *Recipe) Tighten(pairs []string) (Budget, error) {
	budget := r.Budget
	var errs []error
	for _, pair := range pairs {
		var asked budgetTable
		key, value, _ := strings.Cut(pair, "=")
		_, err := tomlfile.DecodeFlag("budget", strings.TrimSpace(key), strings.TrimSpace(value), &asked)
		to, limit := &budget.Turn, asked.Limits
		if asked.Session != (Limits{}) {
			to, limit = &budget.Session, asked.Session
		}
		switch {
		case err != nil:
			errs = append(errs, err)
		case limit == Limits{}:
			errs = append(errs, fmt.Errorf("budget: %s must be more than 0", key))
		case limit.CostUSD > 0 && r.Model.Price == nil:
			errs = append(errs, fmt.Errorf("budget: %s needs a recipe with the model's price", key))
		default:
			to.lower(limit)
			if to.with(limit) != *to {
				errs = append(errs, fmt.Errorf("budget: %s is more than the recipe gives; a session can only tighten", pair))
			}
		}
	}
	return budget, errors.Join(errs...)
}

func (b *builder) limits(table string, to *Limits, from Limits) []setting {
	cost := limit(table+"cost_usd", &to.CostUSD, from.CostUSD)
	setCost := cost.merge
	cost.merge = func(at tomlfile.Place) error {
		b.costAt = at
		return setCost(at)
	}
	return []setting{
		limit(table+"steps", &to.Steps, from.Steps),
		limit(table+"tool_calls", &to.ToolCalls, from.ToolCalls),
		limit(table+"tokens", &to.Tokens, from.Tokens),
		limit(table+"time", &to.Time, from.Time),
		cost,
	}
}

func (l *Limits) lower(ceiling Limits) {
	*l = Limits{
		least(l.Steps, ceiling.Steps), least(l.ToolCalls, ceiling.ToolCalls), least(l.Tokens, ceiling.Tokens),
		least(l.CostUSD, ceiling.CostUSD), least(l.Time, ceiling.Time),
	}
}

// least takes 0 for no limit.
func least[T number](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// spelt returns each limit as --budget takes it.
func (l *Limits) spelt() []string {
	return []string{
		fmt.Sprint("steps=", l.Steps), fmt.Sprint("tool_calls=", l.ToolCalls), fmt.Sprint("tokens=", l.Tokens),
		fmt.Sprint("cost_usd=", l.CostUSD), fmt.Sprint("time=", l.Time),
	}
}

// with returns l with the limits that other has.
func (l *Limits) with(other Limits) Limits {
	return Limits{
		cmp.Or(other.Steps, l.Steps), cmp.Or(other.ToolCalls, l.ToolCalls), cmp.Or(other.Tokens, l.Tokens),
		cmp.Or(other.CostUSD, l.CostUSD), cmp.Or(other.Time, l.Time),
	}
}
