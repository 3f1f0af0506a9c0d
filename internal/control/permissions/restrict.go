package permissions

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// CheckRestriction refuses a restriction that is misspelt, or that asks for more than the recipe gives.
func CheckRestriction(r event.Restriction, under *recipe.Recipe, checkRule func(rule.Rule) error) error {
	rules, err := restrictingRules(r)
	errs := []error{err}
	for _, each := range rules {
		errs = append(errs, checkRule(each))
	}
	if preset, err := rule.ParsePreset(r.Preset); r.Preset != "" && err != nil {
		errs = append(errs, err)
	} else if r.Preset != "" && preset > under.Preset {
		errs = append(errs, fmt.Errorf("the preset %s permits more than the recipe's %s; a session can only tighten", preset, under.Preset))
	}
	_, err = under.Tighten(r.Budget)
	return errors.Join(append(errs, err)...)
}

func restrictingRules(r event.Restriction) (rules []rule.Rule, err error) {
	for i, text := range slices.Concat(r.Deny, r.Ask) {
		verdict := event.Deny
		if i >= len(r.Deny) {
			verdict = event.Ask
		}
		parsed, err := rule.Parse(text, verdict, "this session")
		if err != nil {
			return nil, err
		}
		rules = append(rules, parsed)
	}
	return rules, nil
}

// restrict narrows rules as a sub-agent's would, so that an ask rule of the
// session's opens no private address.
func (p *Permissions) restrict(rules *rule.Set) *rule.Set {
	more, err := restrictingRules(p.Restriction)
	if err != nil { // a later version wrote it
		more = []rule.Rule{{Verdict: event.Deny, Tool: "*", Origin: err.Error()}}
	}
	if len(p.Hidden) > 0 {
		rules = rules.Hiding("not this session's", p.Hidden)
	}
	if len(more) == 0 {
		return rules
	}
	return rules.Narrow(rules.Preset, more)
}

// highestPreset returns the most that the restriction leaves.
func (p *Permissions) highestPreset() rule.Preset {
	name := p.Restriction.Preset
	if name == "" {
		return rule.DangerFullAccess
	}
	preset, _ := rule.ParsePreset(name) // one that a later version wrote counts as read-only
	return max(preset, rule.ReadOnly)
}
