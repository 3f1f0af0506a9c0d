package recipe

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

func (b *builder) flags(f Flags) error {
	if f.Model != "" {
		b.recipe.Model.Name, b.recipe.Model.Script = f.Model, nil
	}
	errs := []error{
		b.flag("--preset", "permissions.preset", f.Preset),
		b.flag("--confine", "shell.confine", f.Confine),
	}
	for _, text := range f.Allow {
		errs = append(errs, b.rule(text, event.Allow, "--allow"))
	}
	for _, text := range f.Deny {
		errs = append(errs, b.rule(text, event.Deny, "--deny"))
	}
	for _, pair := range f.Budget {
		key, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		if value == "" {
			return fmt.Errorf("--budget: %q is not KEY=VALUE, such as steps=50 or session.time=1h", pair)
		}
		errs = append(errs, b.flag("--budget", "budget."+strings.TrimSpace(key), value))
	}
	return errors.Join(errs...)
}

func (b *builder) flag(name, key, value string) error {
	if value == "" {
		return nil
	}
	l := &layer{}
	file, err := tomlfile.DecodeFlag(name, key, value, &l.document)
	if err != nil {
		return err
	}
	l.at = file.Place
	_, err = b.mergeLayer(l, true)
	return err
}
