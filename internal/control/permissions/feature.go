package permissions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// Changer makes a person's changes to the permissions.
type Changer struct {
	feature.Parts
	Permissions *Permissions
	// CheckRule refuses a rule that names no tool of the session's.
	CheckRule func(context.Context, rule.Rule) error
	// UserRecipe is where rules are saved. It is empty if the host does not read one.
	UserRecipe string
	// Guests are listed, if they have hooks.
	Guests []*guest.Guest
}

// Feature has /permissions.
func (c Changer) Feature() feature.Feature {
	return feature.Feature{Commands: []feature.Command{{
		Name: "permissions", Usage: "[PRESET | allow RULE]", Description: "Show or change what is permitted", Run: c.command,
	}}}
}

// SetPreset switches the preset, as far as the policies and the restriction permit.
func (c Changer) SetPreset(ctx context.Context, name string) error {
	preset, err := rule.ParsePreset(name)
	if err != nil {
		return err
	}
	if err := c.Recipe.Policies.PermitPreset(preset); err != nil {
		return err
	}
	if highest := c.Permissions.highestPreset(); preset > highest {
		return fmt.Errorf("this session is restricted to %s; start another for more", highest)
	}
	return c.Change(ctx, feature.Control("preset", name), event.PermissionPreset{Preset: preset.String()})
}

// Allow adds an allow rule to the session, and with save to the user's recipe too.
func (c Changer) Allow(ctx context.Context, text string, save bool) error {
	r, err := rule.Parse(text, event.Allow, "the rule")
	if err != nil {
		return err
	}
	if err := c.CheckRule(ctx, r); err != nil {
		return err
	}
	if save && c.UserRecipe == "" {
		return errors.New("this host does not read the user's recipe, so the rule cannot be saved there")
	}
	added := event.PermissionRule{Rule: r.String()}
	if err := c.Consent(ctx, feature.Control("allow", added.Rule)); err != nil {
		return err
	}
	if save {
		added.Saved = c.UserRecipe
		if err := recipe.AddAllow(added.Saved, added.Rule); err != nil {
			return err
		}
	}
	return c.Log.Sync(added)
}

func (c Changer) command(ctx context.Context, args string) (feature.Reply, error) {
	switch verb, text := feature.FirstWord(args); {
	case verb == "allow" && text != "":
		return feature.Reply{Text: "Allowed for this session, unless a rule or a hook objects: " + text}, c.Allow(ctx, text, false)
	case verb == "allow":
		return feature.Reply{}, errors.New("give the rule, as in /permissions allow unconfined(npm ci)")
	case verb == "ask" || verb == "deny":
		return feature.Reply{}, fmt.Errorf("a session takes only allow rules; add this one to %s under [permissions] in a recipe", verb)
	case args != "":
		return feature.Reply{Text: "The preset is now " + args + "."}, c.SetPreset(ctx, args)
	}
	return feature.Reply{Text: c.describe()}, nil
}

func (c Changer) describe() string {
	controls, preset := c.State.Controls(), c.Permissions.Preset().String()
	others := slices.DeleteFunc(slices.Clone(rule.PresetNames), func(name string) bool { return name == preset })
	text := "The preset is " + preset + ". The others are " + strings.Join(others, " and ") + "."
	if controls.Planning {
		text += "\nPlan mode is on, so nothing can be written."
	}
	var rows []string
	for _, r := range slices.Concat(c.Recipe.Rules, sessionRules(controls)) {
		rows = append(rows, r.Verdict.String()+"\t"+r.String()+"\t"+r.Origin)
	}
	for _, g := range c.Guests {
		if len(g.Manifest.Hooks) > 0 {
			rows = append(rows, "hook\t"+g.Name+"\t"+g.Origin)
		}
	}
	return strings.TrimSpace(text + "\n" + feature.Table(rows))
}
