package app

import (
	"cmp"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/rule"
)

// Abilities are what a guest takes part in.
type Abilities struct {
	// Kinds holds "hook", "context" and "tool", where they apply.
	Kinds  []string    `json:"kinds"`
	Events []abi.Event `json:"events"`
	// Tools are named as the model knows them.
	Tools []string `json:"tools"`
}

// AbilitiesOf reads a guest's manifest.
func AbilitiesOf(g *guest.Guest) Abilities {
	can := Abilities{Kinds: []string{}, Events: OrEmpty(g.Manifest.Hooks), Tools: []string{}}
	slices.Sort(can.Events)
	for _, tool := range g.Tools {
		can.Tools = append(can.Tools, tool.Spec().Name)
	}
	if len(can.Events) > 0 {
		can.Kinds = append(can.Kinds, "hook")
	}
	if g.Manifest.Context {
		can.Kinds = append(can.Kinds, "context")
	}
	if len(can.Tools) > 0 {
		can.Kinds = append(can.Kinds, "tool")
	}
	return can
}

// Table has a row for each list.
func (can Abilities) Table() render.Table {
	rows := render.Table{render.Field("kind", render.List(can.Kinds))}
	if len(can.Events) > 0 {
		rows = append(rows, render.Field("events", render.List(can.Events)))
	}
	if len(can.Tools) > 0 {
		rows = append(rows, render.Field("tools", render.List(can.Tools)))
	}
	return rows
}

// DescribeOwner says whose a memory is.
func DescribeOwner(o event.Owner) (text string) {
	if o.Tenant != "" {
		text += "tenant " + o.Tenant + ", "
	}
	if o.Principal != "" {
		text += "principal " + o.Principal + ", "
	}
	return text + "scope " + o.Scope
}

// VerdictTones gives each verdict its colour.
var VerdictTones = map[event.Verdict]render.Tone{event.Allow: render.Good, event.Ask: render.Warn, event.Deny: render.Bad}

// ListRules returns rules as --json prints them, the strictest first.
func ListRules(rules []rule.Rule) []event.Rule {
	listed := []event.Rule{}
	for _, r := range rules {
		listed = append(listed, event.Rule{Verdict: r.Verdict, Rule: r.String(), Origin: r.Origin})
	}
	slices.SortStableFunc(listed, func(a, b event.Rule) int { return cmp.Compare(b.Verdict, a.Verdict) })
	return listed
}

// RuleTable has a row for each rule.
func RuleTable(rules []event.Rule) (rows render.Table) {
	for _, r := range rules {
		rows = append(rows, []render.Cell{VerdictTones[r.Verdict].Of(r.Verdict.String()), render.Plain.Of(r.Rule), render.Quiet.Of(r.Origin)})
	}
	return rows
}

// OrEmpty makes a list that is nil print as [], and not as null.
func OrEmpty[T any](values []T) []T { return append([]T{}, values...) }
