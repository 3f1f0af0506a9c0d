package resume

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/rule"
)

// flagsOf returns the options as a journal records them. A recipe that is not on
// the disk has no path there.
func flagsOf(opts recipe.Sources, untrusted bool) (event.Flags, error) {
	o := opts.Flags
	flags := event.Flags{Untrusted: untrusted, Model: o.Model, Preset: o.Preset, Confine: o.Confine, Allow: o.Allow, Deny: o.Deny, Budget: o.Budget}
	var errs []error
	whole := func(name string) event.Path {
		if bundle.IsRef(name) {
			return event.Path(name) // loading says what to do instead
		}
		path, err := filepath.Abs(name)
		errs = append(errs, err)
		return event.Path(path)
	}
	if opts.Named != "" && opts.FS == nil {
		flags.Recipe = whole(opts.Named)
	}
	for _, name := range opts.Policies {
		flags.Policies = append(flags.Policies, whole(name))
	}
	return flags, errors.Join(errs...)
}

// flagsFor returns the host's own flags, joined by those of a stored session
// that is now in the workspace at root.
//
// The session always gets back its recipe, model, policies and deny rules. It gets
// the flags that can loosen only if a person has picked it: a server that is
// started without them means to take them away.
func (r *Resumer) flagsFor(before Past, root string, how Choice) (event.Flags, error) {
	flags, had := r.given, before.flagsAt(root)
	lifted := func(text string) bool {
		return slices.ContainsFunc(r.chosen(how).Allow, func(allowed string) bool { return recipe.SameRule(allowed, text) })
	}
	flags.Deny = joined(slices.DeleteFunc(had.Deny, lifted), flags.Deny)
	if !r.vouchesFor(before.terms) {
		return flags, nil
	}
	// What a deleted policy said is in the session's limits.
	flags.Policies = joined(slices.DeleteFunc(had.Policies, isGone), flags.Policies)

	picked := how.Session != ""
	if picked && how.Standing {
		flags.Recipe, flags.Model = cmp.Or(had.Recipe, flags.Recipe), cmp.Or(had.Model, flags.Model)
	}
	namesAnother := r.Sources.Named != "" && (flags.Recipe == "" || flags.Recipe != had.Recipe)
	if namesAnother {
		return flags, nil
	}
	if had.Recipe != "" && had.Recipe != r.given.Recipe && isGone(had.Recipe) {
		return flags, before.wider(fmt.Errorf("its recipe %s is gone; put it back, or name one with --recipe", had.Recipe))
	}
	flags.Recipe, flags.Model = had.Recipe, cmp.Or(flags.Model, had.Model)
	if picked {
		flags.Untrusted = flags.Untrusted || had.Untrusted
		flags.Preset, flags.Confine = cmp.Or(flags.Preset, had.Preset), cmp.Or(flags.Confine, had.Confine)
		flags.Allow = joined(had.Allow, flags.Allow)
		flags.Budget = joined(exceptKeys(had.Budget, flags.Budget), flags.Budget)
	}
	return flags, nil
}

// withTightening adds to flags the session's own preset and budgets, where they
// are lower than the recipe's and nobody has chosen others. As flags, they outlast
// [Choice.AcceptChanges].
func withTightening(flags, had event.Flags, chosen recipe.Flags, r *recipe.Recipe) event.Flags {
	if preset, err := rule.ParsePreset(had.Preset); err == nil && preset < r.Preset && chosen.Preset == "" {
		flags.Preset = had.Preset
	}
	for _, pair := range exceptKeys(had.Budget, chosen.Budget) {
		if lower, err := r.Tighten([]string{pair}); err == nil && lower != r.Budget {
			flags.Budget = append(exceptKeys(flags.Budget, []string{pair}), pair)
		}
	}
	return flags
}

// inForce takes out of flags what a held recipe has not granted, so that no later
// resume takes it for the session's own.
func inForce(flags event.Flags, r *recipe.Recipe) event.Flags {
	if flags.Preset != "" {
		flags.Preset = r.Preset.String()
	}
	if flags.Confine == "external" && !r.Shell.External {
		flags.Confine = ""
	}
	flags.Allow = slices.DeleteFunc(slices.Clone(flags.Allow), func(text string) bool {
		return !slices.ContainsFunc(r.Rules, func(held rule.Rule) bool { return held.Verdict == event.Allow && recipe.SameRule(text, held.String()) })
	})
	flags.Budget = slices.DeleteFunc(slices.Clone(flags.Budget), func(pair string) bool {
		_, err := r.Tighten([]string{pair})
		return err != nil
	})
	return flags
}

// joined returns the items of both lists, each once.
func joined[T comparable](earlier, later []T) []T {
	return append(except(earlier, later), later...)
}

func except[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// exceptKeys returns the budgets that the others, or a later one of their own, do not set.
func exceptKeys(pairs, others []string) (rest []string) {
	for i, pair := range pairs {
		sameKey := func(other string) bool { return recipe.BudgetKey(other) == recipe.BudgetKey(pair) }
		if !slices.ContainsFunc(others, sameKey) && !slices.ContainsFunc(pairs[i+1:], sameKey) {
			rest = append(rest, pair)
		}
	}
	return rest
}

func isGone(path event.Path) bool {
	_, err := os.Stat(string(path))
	return errors.Is(err, fs.ErrNotExist)
}

// A journal may be an imported one, and to name a recipe is to trust it. So the
// flags in a journal count only if this user's Bridle has left a voucher for them:
// an empty file among the trust records, whose name is their digest.

func (r *Resumer) voucher(t event.Terms) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", t.Workspace, t.FolderID, flagsJSON(t.Flags)))
	return filepath.Join(r.Sources.TrustDir, "flags", fmt.Sprintf("%x", sum))
}

// flagsJSON is the same for equal flags, whether a list is empty or nil.
func flagsJSON(flags event.Flags) string {
	data, _ := json.Marshal(flags) // it is plain data
	return string(data)
}

func (r *Resumer) vouchesFor(t event.Terms) bool {
	if flagsJSON(t.Flags) == "{}" {
		return true
	}
	_, err := os.Stat(r.voucher(t))
	return err == nil
}

// Vouch lets the flags in a session's terms count when it is resumed.
func (r *Resumer) Vouch(t event.Terms) {
	if !r.vouchesFor(t) {
		_ = wholefile.Cache(r.voucher(t), nil) // without it, a resume still keeps the limits
	}
}
