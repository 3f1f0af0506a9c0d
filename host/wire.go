package host

import (
	"context"
	"errors"
	"slices"

	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/context/provider"
)

// newTurn attaches every mechanism to the loop's seams. The turn works on the
// tools and skills of its snapshot; later ones wait for the next turn.
func (s *Session) newTurn(ctx context.Context, snap snapshot) (context.Context, *turn) {
	a, w := s.agent, s.workspace
	ctx, g := s.reach(ctx, snap.tools...)

	providers := &provider.Pipeline{
		Guests: a.Providers(), Limits: a.Recipe.Context.Providers, Folder: w.Name(w.Dir), State: s.state, Hooks: s.hooks, Log: s.log,
		Own: slices.Concat(s.knowledgeSources(), s.memorySources(), s.retrievalSources()),
	}

	header, goal := s.newHeader(snap), &pursuit{Session: s}
	window := &compact.Turn{Keeper: s.keeper, Restore: func(ctx context.Context) error {
		if err := s.budget.Step(); err != nil { // A summary may have spent the rest.
			return err
		}
		return errors.Join(goal.beforeStep(ctx), snap.shelf.BeforeStep(ctx), providers.BeforeStep(ctx))
	}}

	repeats := func(context.Context) error { return s.pointOutRepeat(snap.tools) }

	return ctx, &turn{
		Session: s, gate: g, earlier: s.state.Queued(),
		beforeStep: []func(context.Context) error{
			repeats, s.deliverQueued, goal.beforeStep, snap.shelf.BeforeStep, providers.BeforeStep, header.journal, window.BeforeStep,
		},
		afterError: []func(context.Context, error) (bool, error){header.switchTokenField, window.AfterError},
	}
}

func (s *Session) newHeader(snap snapshot) *header {
	a := s.agent
	system := &prompt.Registry{Sections: slices.Concat(prompt.Standard(a.Recipe.Prompt, s.rules), s.listings(snap)), Hooks: s.hooks}
	for _, guest := range a.Guests {
		if guest.Grants.Prompt {
			for _, section := range guest.Manifest.Sections {
				system.Sections = append(system.Sections, prompt.Fixed(guest.Name+"/"+section.Name, section.Text))
			}
		}
	}
	return &header{session: s, system: system, tools: snap.tools}
}
