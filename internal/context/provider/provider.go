// Package provider asks context providers, and journals what the model is to
// see of their items. docs/reference/providers.md describes what is kept.
//
// Start at [pipeline.beforeStep].
package provider

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
)

// Feature asks the guests that are providers, and the sources of the turn's features.
func Feature(p feature.Parts, session *guest.Session, guests []*guest.Guest) feature.Feature {
	return feature.Feature{ForTurn: func(context.Context) feature.Feature {
		turn := &pipeline{Parts: p, session: session, guests: guests, watches: map[*guest.Guest]guest.Watch{}, noticed: map[event.Notice]bool{}}
		return feature.Feature{BeforeStep: turn.beforeStep}
	}}
}

// pipeline serves one turn.
type pipeline struct {
	feature.Parts
	session *guest.Session
	guests  []*guest.Guest
	// own are the sources of the turn's features.
	own []feature.Source

	last    moment
	watches map[*guest.Guest]guest.Watch
	// view is made when it is first needed, and again after a replace.
	view *view
	// noticed keeps a provider that is asked at each step from saying the same at each.
	noticed map[event.Notice]bool
}

// moment is what can make a provider due. The zero value lies before the turn.
type moment struct {
	step, touched, generation int
}

// reply is what one provider gave.
type reply struct {
	recipe.Guest
	items []abi.Item
	err   error
}

// beforeStep asks the providers that are due, and puts the best of their items
// on the surface.
func (p *pipeline) beforeStep(ctx context.Context, turn *feature.Turn) error {
	if p.last == (moment{}) {
		for _, f := range turn.Features {
			p.own = append(p.own, f.Sources...)
		}
	}
	if p.State.Generation() != p.last.generation {
		p.view = nil
	} else if p.view != nil {
		p.view.follow(p.State.Latest())
	}
	replies := p.ask(ctx, turn.Gate)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var sources []*source
	for _, r := range replies {
		var err error
		switch {
		case r.err != nil:
			err = p.fail(ctx, r)
		case len(r.items) == 0:
		case r.Audit:
			if n := len(rank([]*source{{items: r.items}})); n > 0 {
				err = p.notice(r.Name, "in audit mode, so the model was not shown its "+count(n))
			}
		default:
			sources = append(sources, &source{name: r.Name, priority: r.Priority, bytes: r.ContextBytes, items: r.items})
		}
		if err != nil {
			return err
		}
	}
	if len(sources) == 0 {
		return nil
	}
	return p.keep(ctx, sources)
}

// keep journals the items that are kept, and tells the user of those that are not.
func (p *pipeline) keep(ctx context.Context, sources []*source) error {
	kept, err := choose(sources, p.Recipe.Context.Providers, p.seen(), func(source, text string) (string, error) { return p.screen(ctx, source, text) })
	if err == nil {
		err = p.tellOwn(ctx, kept)
	}
	if err == nil {
		err = p.Log.Append(kept...)
	}
	for _, s := range sources {
		if loss := s.loss(); err == nil && loss != "" {
			err = p.notice(s.name, loss)
		}
	}
	return err
}

func (p *pipeline) seen() *view {
	if p.view == nil {
		p.view = newView(p.State.Entries())
	}
	return p.view
}

func (p *pipeline) tellOwn(ctx context.Context, kept []event.Data) error {
	for _, own := range p.own {
		var ids []string
		for _, data := range kept {
			if m := data.(event.ContextMessage); m.Source == feature.SourcePrefix+own.Name && m.Text != withdrawn {
				ids = append(ids, m.ID)
			}
		}
		if own.Given != nil && len(ids) > 0 {
			if err := own.Given(ctx, ids); err != nil {
				return err
			}
		}
	}
	return nil
}

// ask asks the providers that are due, side by side.
func (p *pipeline) ask(ctx context.Context, through *gate.Gate) []*reply {
	meter := p.State.Meter()
	request := abi.ContextRequest{
		Query: p.State.Query(), Folder: p.Workspace.Name(p.Workspace.Dir), Touched: p.State.Touched(), Turn: meter.Turns, Step: meter.Turn.Steps + 1,
	}
	now := moment{request.Step, len(request.Touched), p.State.Generation()}
	var replies []*reply
	var asking sync.WaitGroup
	for _, g := range p.guests {
		if !g.Manifest.Context || !p.due(g, now) {
			continue
		}
		if g.Manifest.Refresh == abi.OnChange {
			p.watches[g] = guest.Watch{}
		}
		r, watch := &reply{Guest: g.Guest}, p.watches[g]
		replies = append(replies, r)
		asking.Go(func() { r.items, r.err = p.session.Provide(ctx, g, through, request, watch) })
	}
	for _, own := range p.own {
		if p.last != (moment{}) && now.generation == p.last.generation {
			break
		}
		r := &reply{Guest: recipe.Guest{Name: feature.SourcePrefix + own.Name}}
		if own.Required {
			r.OnError = "block"
		}
		replies = append(replies, r)
		shown := p.seen().ids(r.Name)
		asking.Go(func() {
			r.err = safecall.Catch(func() (err error) {
				r.items, err = own.Provide(ctx, request.Query, shown)
				return err
			})
		})
	}
	asking.Wait()
	p.last = now
	return replies
}

func (p *pipeline) due(g *guest.Guest, now moment) bool {
	switch refresh := g.Manifest.Refresh; {
	case p.last == moment{}:
		return true
	case refresh == abi.OnChange:
		return now.touched != p.last.touched || now.generation != p.last.generation || p.watches[g].Changed()
	default:
		return refresh == abi.EachStep && now != p.last
	}
}

// fail ends the turn or tells the user. Either way the provider's words are
// journaled, so they meet the hooks first.
func (p *pipeline) fail(ctx context.Context, r *reply) error {
	const longest = 2048
	why, err := p.screen(ctx, r.Name, r.err.Error())
	switch {
	case err != nil:
		return err
	case why == "":
		why = "its error is not shown"
	case len(why) > longest:
		why = why[:boundary(why, longest)] + "…"
	}
	if r.OnError == "block" && !r.Audit {
		return fmt.Errorf("provider %s failed: %s", r.Name, why)
	}
	return p.notice(r.Name, "the provider failed and was skipped: "+why)
}

// screen returns text as the hooks leave it, or "" if they withhold it.
func (p *pipeline) screen(ctx context.Context, source, text string) (string, error) {
	from := surface.Source{Kind: surface.FromGuest, Name: source}
	if strings.HasPrefix(source, feature.SourcePrefix) {
		from.Kind = surface.FromFeature
	}
	out, err := p.Hooks.Screen(ctx, from, text)
	return out.Text, err
}

func (p *pipeline) notice(source, text string) error {
	notice := event.Notice{Source: source, Text: text}
	if p.noticed[notice] {
		return nil
	}
	p.noticed[notice] = true
	return p.Log.Append(notice)
}
