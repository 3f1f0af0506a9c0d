package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// SetPreset switches the preset, at once and also for later resumes. A lower
// one stops the background jobs. Rules, hooks and budgets hold under all, and
// a policy may forbid the higher ones.
//
// Like the session's other settings, it fails with [ErrBlocked] if a hook objects.
func (s *Session) SetPreset(ctx context.Context, name string) error {
	preset, err := rule.ParsePreset(name)
	if err == nil {
		err = s.agent.Recipe.Policies.PermitPreset(preset)
	}
	if highest := s.highestPreset(); err == nil && preset > highest {
		err = fmt.Errorf("this session is restricted to %s; start another for more", highest)
	}
	if err != nil {
		return err
	}
	return s.control(ctx, runControl("preset", name), event.PermissionPreset{Preset: preset.String()})
}

// Allow adds an allow rule for the rest of the session, and with save to the
// user's own recipe too. It lifts no deny or ask rule, no hook and no ceiling.
// To save needs a host with [Options.Discover].
func (s *Session) Allow(ctx context.Context, text string, save bool) error {
	r, err := rule.Parse(text, event.Allow, "the rule")
	if err == nil {
		_, err = s.agent.CheckRule(r, s.survey(ctx).tools)
	}
	if err != nil {
		return err
	}
	added := event.PermissionRule{Rule: r.String()}
	if save {
		if added.Saved = s.host.userRecipe; added.Saved == "" {
			return errors.New("this host does not read the user's recipe, so the rule cannot be saved there")
		}
	}
	if err := s.consent(ctx, runControl("allow", added.Rule)); err != nil {
		return err
	}
	if save {
		if err := recipe.AddAllow(added.Saved, added.Rule); err != nil {
			return err
		}
	}
	return s.control(ctx, abi.Hook{}, added)
}

// SetModel switches to another model on the same server, from the next step on.
// The recipe's window and price stay as they are.
func (s *Session) SetModel(ctx context.Context, name string) error {
	switch {
	case s.model.Script != nil:
		return errors.New("the model is scripted, so there is no other to switch to")
	case len(strings.Fields(name)) != 1:
		return fmt.Errorf("%q is not the name of a model", name)
	}
	name = strings.TrimSpace(name)
	return s.control(ctx, runControl("model", name), event.ModelSwitch{Model: name})
}

func runControl(what, value string) abi.Hook {
	return abi.Hook{Event: abi.PreRunControl, Source: what, Text: value}
}

// consent asks the hooks of an event about a change.
func (s *Session) consent(ctx context.Context, ev abi.Hook) error {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	ctx, _ = s.reach(ctx)
	return s.consentWithin(ctx, ev)
}

// consentWithin is consent for work that already reaches the session.
func (s *Session) consentWithin(ctx context.Context, ev abi.Hook) error {
	out, err := s.hooks.Fire(ctx, ev)
	if err == nil && out.Block != nil {
		return errors.Join(marked{fmt.Errorf("the change was %s", out.Block), ErrBlocked}, s.log.Sync())
	}
	return err
}

// control makes a person's change, unless the hooks of ev block it. Jobs do not
// outlast the permissions under which they began.
func (s *Session) control(ctx context.Context, ev abi.Hook, change event.Data) error {
	if err := s.consent(ctx, ev); err != nil {
		return err
	}
	before := s.rules().Preset
	err := s.log.Sync(change)
	if s.rules().Preset < before {
		s.toolbox.shell.StopJobs()
	}
	return err
}

// overrides returns the events by which a host's flags take the place of what
// a person set earlier in a resumed session. Standing flags only lower the preset.
func (s *Session) overrides(standing bool) (events []event.Data) {
	c, flags := s.state.Controls(), s.host.given
	lowers := slices.Index(rule.PresetNames, flags.Preset) < slices.Index(rule.PresetNames, c.Preset)
	if c.Preset != "" && flags.Preset != "" && flags.Preset != c.Preset && (lowers || !standing) {
		events = append(events, event.PermissionPreset{Preset: flags.Preset})
	}
	if c.Model != "" && flags.Model != "" && flags.Model != c.Model && !standing {
		events = append(events, event.ModelSwitch{Model: flags.Model})
	}
	return events
}
