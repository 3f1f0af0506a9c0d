package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

// resuming is what has been said about one resume. The fields are those of [Options].
type resuming struct {
	// session is set if a person has picked it, and so wants its own flags again.
	session       string
	standing      bool
	acceptChanges bool
	sendTo        []string
}

// another is for a session that the host's flags were not about.
func (r resuming) another(id string) resuming {
	return resuming{session: id, standing: true, sendTo: r.sendTo}
}

// takeUp gives a stored session its workspace and its agent, and returns the
// events that resume it. This is the one place that keeps a resume from widening
// a session: whatever today's files and flags give is held to the journal's terms.
func (s *Session) takeUp(ctx context.Context, how resuming) (_ []event.Data, err error) {
	before, err := pastOf(s.ID(), s.state)
	if err != nil {
		return nil, err
	}
	if s.workspace, err = before.locate(s.opts); err != nil {
		return nil, err
	}
	if err := s.keepHidden(before, how); err != nil {
		return nil, before.wider(err)
	}
	flags, r, err := s.host.recipeFor(before, s.workspace.Root, how)
	if err != nil {
		return nil, asRecipeFault(ctx, err)
	}

	limits := before.limits(s.host.agent, s.workspace)
	held, kept, err := r.Hold(limits, s.host.chosen(how))
	switch {
	case how.acceptChanges:
	case err != nil:
		return nil, before.wider(err)
	case len(kept) > 0:
		r, flags = held, inForce(flags, held)
	}
	if err := r.CheckEndpoints(limits, how.sendTo); err != nil {
		return nil, before.wider(err)
	}
	if r != s.host.agent.Recipe {
		if s.agent, err = s.host.agents.loadKept(ctx, r, flags); err != nil {
			return nil, asRecipeFault(ctx, err)
		}
		s.model = s.host.agents.endpoint(s.agent)
	}

	setup := s.setupWithTerms(flags)
	if r.Model.Name == "" && limits.Endpoint != "" { // a script in between does not free the past
		setup.Terms.Limits.Endpoint = limits.Endpoint
	}
	return slices.Concat(s.resumption(setup), s.overrides(how.standing), before.notices(s.workspace, kept, how)), nil
}

// chosen returns the flags that may loosen a resumed session.
func (h *Host) chosen(how resuming) recipe.Flags {
	if how.standing {
		return recipe.Flags{}
	}
	return recipe.Flags{Preset: h.given.Preset, Confine: h.given.Confine, Allow: h.given.Allow, Budget: h.given.Budget}
}

// recipeFor returns a stored session's flags, and the recipe that they give today.
func (h *Host) recipeFor(before past, root string, how resuming) (event.Flags, *recipe.Recipe, error) {
	flags, err := h.flagsFor(before, root, how)
	r := h.agent.Recipe
	if err == nil && flagsJSON(flags) != flagsJSON(h.flags) {
		r, err = h.agents.read(flags)
	}
	if err != nil {
		return flags, nil, err
	}
	if tighter := withTightening(flags, before.terms.Flags, h.chosen(how), r); flagsJSON(tighter) != flagsJSON(flags) {
		flags = tighter
		r, err = h.agents.read(flags)
	}
	return flags, r, err
}

// keepHidden adds the paths that were hidden before to those of the options.
func (s *Session) keepHidden(before past, how resuming) error {
	if how.acceptChanges {
		return nil
	}
	if before.terms.HidesPaths && s.opts.Hidden == nil {
		return errors.New("paths were hidden from it, and a tenant's are not journaled; give SessionOptions.Hidden again")
	}
	for _, path := range before.terms.Hidden {
		for _, each := range []string{string(path), before.moved(string(path), s.workspace.Root)} {
			if !slices.Contains(s.opts.Hidden, each) {
				s.opts.Hidden = append(slices.Clip(s.opts.Hidden), each)
			}
		}
	}
	return nil
}

// setupWithTerms is setup with all that a later resume is held to.
func (s *Session) setupWithTerms(flags event.Flags) event.Setup {
	w := s.workspace
	terms := &event.Terms{
		Version: event.TermsVersion, Workspace: event.Path(w.Root), Dir: event.Path(w.Dir), FolderID: workspace.FolderID(w.Root),
		Flags: flags, Limits: s.agent.Limits(),
	}
	terms.Limits.Rules = nil
	if s.opts.Tenant != "" {
		terms.HidesPaths = len(s.opts.Hidden) > 0
	} else {
		for _, path := range s.opts.Hidden {
			terms.Hidden = append(terms.Hidden, event.Path(path))
		}
	}
	s.host.vouchFor(*terms)
	setup := s.setup()
	setup.Terms = terms
	return setup
}

// wider is the error of a resume that cannot keep the session as it was.
func (p past) wider(cause error) error {
	return marked{marked{fmt.Errorf("session %s cannot be resumed as it was: %w", p.id, cause), ErrWider}, ErrRecipe}
}

// notices tell the person where the session differs from what they might expect.
func (p past) notices(now workspace.Workspace, kept []string, how resuming) (notices []event.Data) {
	const most = 8
	if old := string(p.terms.Workspace); old != now.Root {
		notices = append(notices, event.Notice{Source: "workspace", Text: fmt.Sprintf("the session has moved from %s to %s", old, now.Root)})
	}
	if len(kept) > most {
		kept = append(kept[:most], fmt.Sprintf("and %d more", len(kept)-most))
	}
	text := "the session keeps what a new one would not have: %s; to let that go, resume with --accept-changes"
	if how.acceptChanges {
		text = "the session has let go of what it had: %s"
	}
	if len(kept) > 0 {
		notices = append(notices, event.Notice{Source: "permissions", Text: fmt.Sprintf(text, strings.Join(kept, ", "))})
	}
	return notices
}
