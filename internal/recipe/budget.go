package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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
			if !slices.Contains(to.pairs(""), limit.pairs("")[0]) {
				errs = append(errs, fmt.Errorf("budget: %s is more than the recipe gives; a session can only tighten", pair))
			}
		}
	}
	return budget, errors.Join(errs...)
}

func (b *builder) limits(table string, to *Limits, from Limits) []setting {
	cost := limit(table+"cost_usd", &to.CostUSD, from.CostUSD)
	cost.merge = savePlace(&b.costAt, cost.merge)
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

// allPairs returns every limit as KEY=VALUE, also those that are not set.
func (l *Limits) allPairs(table string) []string {
	return []string{
		fmt.Sprint(table, "steps=", l.Steps), fmt.Sprint(table, "tool_calls=", l.ToolCalls), fmt.Sprint(table, "tokens=", l.Tokens),
		fmt.Sprint(table, "cost_usd=", l.CostUSD), fmt.Sprint(table, "time=", l.Time),
	}
}

// pairs returns the limits that are set, as --budget takes them.
func (l *Limits) pairs(table string) []string {
	unset := new(Limits).allPairs(table)
	return slices.DeleteFunc(l.allPairs(table), func(pair string) bool { return slices.Contains(unset, pair) })
}

// BudgetKey returns the KEY of KEY=VALUE.
func BudgetKey(pair string) string {
	key, _, _ := strings.Cut(pair, "=")
	return strings.TrimSpace(key)
}
