// Package resume keeps a stored session from becoming wider when it is resumed.
// Whatever today's files and flags give is held to the terms in its journal.
//
// Start at [Resumer.Hold].
package resume

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

var (
	// ErrWider says that a resume would drop a restraint, or send the past elsewhere.
	ErrWider = errors.New("the session would be wider")
	// ErrUntrusted marks a workspace's recipe that is not trusted, and could have restrained the run.
	ErrUntrusted = errors.New("untrusted recipe")
)

// Choice is what has been said about one resume. Package host describes the fields.
type Choice struct {
	// Session is set if a person has picked it, and so wants its own flags again.
	Session       string
	Standing      bool
	AcceptChanges bool
	SendTo        []string
}

// Another is for a session that the choice was not about.
func (c Choice) Another(id string) Choice {
	return Choice{Session: id, Standing: true, SendTo: c.SendTo}
}

// Resumer reads a host's recipe, and those of the sessions that it resumes.
type Resumer struct {
	// Sources are those of the host's options.
	Sources recipe.Sources
	// Flags are those of new sessions, once the resumer is open.
	Flags event.Flags

	// given are the flags of the options alone, and own is the recipe of Flags.
	given event.Flags
	own   *recipe.Recipe
}

// Open returns the host's own recipe. A host that is opened to resume one session
// takes that session's flags too.
func (r *Resumer) Open(untrusted bool, stored Past, how Choice) (_ *recipe.Recipe, err error) {
	r.given, err = flagsOf(r.Sources, untrusted)
	if err != nil {
		return nil, err
	}
	r.Flags, err = r.flagsFor(stored, r.Sources.Workspace, how)
	if err != nil {
		return nil, err
	}
	r.own, err = r.read(r.Flags)
	if err != nil {
		return nil, err
	}
	if name := stored.earlyModel(); name != "" && r.own.Model.Name == "" && r.own.Model.Script == nil {
		r.given.Model, r.Flags.Model, r.own.Model.Name = name, name, name
	}
	return r.own, nil
}

// Held is the terms on which a session goes on.
type Held struct {
	Recipe *recipe.Recipe
	Flags  event.Flags
	Hidden []string
	// Endpoint is where the session's past has been.
	Endpoint string
	// Events follow the one that resumes the session.
	Events []event.Data
}

// Hold returns the terms of a stored session in its workspace of today. It is given
// the paths that are hidden today, and the limits of the host's own agent.
func (r *Resumer) Hold(before Past, w workspace.Workspace, hidden []string, today event.Limits, how Choice) (Held, error) {
	hidden, err := before.keepHidden(hidden, w.Root, how)
	if err != nil {
		return Held{}, before.wider(err)
	}
	flags, now, err := r.recipeFor(before, w.Root, how)
	if err != nil {
		return Held{}, err
	}
	limits := before.limits(today, r.own, w)
	tighter, kept, err := now.Hold(limits, r.chosen(how))
	switch {
	case how.AcceptChanges:
	case err != nil:
		return Held{}, before.wider(err)
	case len(kept) > 0:
		now, flags = tighter, inForce(flags, tighter)
	}
	if err := now.CheckEndpoints(limits, how.SendTo); err != nil {
		return Held{}, before.wider(err)
	}
	events := append(r.overrides(before.controls, how), before.notices(w, kept, how)...)
	return Held{Recipe: now, Flags: flags, Hidden: hidden, Endpoint: limits.Endpoint, Events: events}, nil
}

// chosen returns the flags that may loosen a resumed session.
func (r *Resumer) chosen(how Choice) recipe.Flags {
	if how.Standing {
		return recipe.Flags{}
	}
	return recipe.Flags{Preset: r.given.Preset, Confine: r.given.Confine, Allow: r.given.Allow, Budget: r.given.Budget}
}

// recipeFor returns a stored session's flags, and the recipe that they give today.
func (r *Resumer) recipeFor(before Past, root string, how Choice) (event.Flags, *recipe.Recipe, error) {
	flags, err := r.flagsFor(before, root, how)
	now := r.own
	if err == nil && flagsJSON(flags) != flagsJSON(r.Flags) {
		now, err = r.read(flags)
	}
	if err != nil {
		return flags, nil, err
	}
	if tighter := withTightening(flags, before.terms.Flags, r.chosen(how), now); flagsJSON(tighter) != flagsJSON(flags) {
		flags = tighter
		now, err = r.read(flags)
	}
	return flags, now, err
}

// read reads the recipe that some flags give, which include the options' own rules.
func (r *Resumer) read(flags event.Flags) (*recipe.Recipe, error) {
	from := r.Sources
	from.Flags.Model, from.Flags.Preset, from.Flags.Confine, from.Flags.Budget = flags.Model, flags.Preset, flags.Confine, flags.Budget
	from.KeptAllow, from.KeptDeny = except(flags.Allow, from.Flags.Allow), except(flags.Deny, from.Flags.Deny)
	if flags.Recipe != "" {
		from.Named, from.FS = r.spelt(flags.Recipe), nil
	}
	from.Policies = nil
	for _, path := range flags.Policies {
		from.Policies = append(from.Policies, r.spelt(path))
	}
	loaded, err := recipe.Load(from)
	if err == nil && loaded.Untrusted != nil && !flags.Untrusted {
		return nil, mark.As(loaded.Untrusted, ErrUntrusted)
	}
	return loaded, err
}

// spelt returns a path as the options have it, for messages, if that still leads there.
func (r *Resumer) spelt(path event.Path) string {
	for _, name := range append(slices.Clip(r.Sources.Policies), r.Sources.Named) {
		if whole, _ := filepath.Abs(name); whole == string(path) && name != "" {
			return name
		}
	}
	return string(path)
}

// overrides returns the events by which a host's flags take the place of what
// a person set earlier in a resumed session. Standing flags only lower the preset.
func (r *Resumer) overrides(c fold.Controls, how Choice) (events []event.Data) {
	flags := r.given
	lowers := slices.Index(rule.PresetNames, flags.Preset) < slices.Index(rule.PresetNames, c.Preset)
	if c.Preset != "" && flags.Preset != "" && flags.Preset != c.Preset && (lowers || !how.Standing) {
		events = append(events, event.PermissionPreset{Preset: flags.Preset})
	}
	if c.Model != "" && flags.Model != "" && flags.Model != c.Model && !how.Standing {
		events = append(events, event.ModelSwitch{Model: flags.Model})
	}
	return events
}

// keepHidden adds the paths that were hidden before to those of today.
func (p Past) keepHidden(hidden []string, root string, how Choice) ([]string, error) {
	if how.AcceptChanges {
		return hidden, nil
	}
	if p.terms.HidesPaths && hidden == nil {
		return nil, errors.New("paths were hidden from it, and a tenant's are not journaled; give SessionOptions.Hidden again")
	}
	for _, path := range p.terms.Hidden {
		for _, each := range []string{string(path), p.moved(string(path), root)} {
			if !slices.Contains(hidden, each) {
				hidden = append(slices.Clip(hidden), each)
			}
		}
	}
	return hidden, nil
}

// wider is the error of a resume that cannot keep the session as it was.
func (p Past) wider(cause error) error {
	return mark.As(fmt.Errorf("session %s cannot be resumed as it was: %w", p.id, cause), ErrWider)
}

// notices tell the person where the session differs from what they might expect.
func (p Past) notices(now workspace.Workspace, kept []string, how Choice) (notices []event.Data) {
	const most = 8
	if old := string(p.terms.Workspace); old != now.Root {
		notices = append(notices, event.Notice{Source: "workspace", Text: fmt.Sprintf("the session has moved from %s to %s", old, now.Root)})
	}
	if len(kept) > most {
		kept = append(kept[:most], fmt.Sprintf("and %d more", len(kept)-most))
	}
	text := "the session keeps what a new one would not have: %s; to let that go, resume with --accept-changes"
	if how.AcceptChanges {
		text = "the session has let go of what it had: %s"
	}
	if len(kept) > 0 {
		notices = append(notices, event.Notice{Source: "permissions", Text: fmt.Sprintf(text, strings.Join(kept, ", "))})
	}
	return notices
}
