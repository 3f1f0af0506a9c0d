package feature

import (
	"context"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

// Turn is the features as they were when a turn began.
type Turn struct {
	Features []Feature
	// Gate leads to the tools of all of them.
	Gate *gate.Gate
	// Warnings are those of all of them.
	Warnings []event.Notice
}

// NewTurn asks each feature what it adds to a turn. The gate has the features'
// lasting tools, and those for the turn follow them.
func NewTurn(ctx context.Context, features []Feature, g gate.Gate) *Turn {
	t := &Turn{Gate: &g}
	for _, f := range features {
		t.Features = append(t.Features, f)
		t.Warnings = append(t.Warnings, f.Warnings...)
		if f.ForTurn != nil {
			more := f.ForTurn(ctx)
			t.Features = append(t.Features, more)
			t.Warnings = append(t.Warnings, more.Warnings...)
			g.Tools = append(g.Tools, more.Tools...)
		}
	}
	return t
}

// Offers reports whether the turn has a tool, and the rules leave it some use.
func (t *Turn) Offers(name string) bool {
	return slices.ContainsFunc(t.Gate.Tools, func(tool *gate.Tool) bool {
		return tool.Name() == name && tool.Judge(t.Gate.Rules()).Verdict != event.Deny
	})
}

// BeforeStep runs that of each feature.
func (t *Turn) BeforeStep(ctx context.Context) error {
	for _, f := range t.Features {
		if f.BeforeStep == nil {
			continue
		}
		if err := f.BeforeStep(ctx, t); err != nil {
			return err
		}
	}
	return nil
}
