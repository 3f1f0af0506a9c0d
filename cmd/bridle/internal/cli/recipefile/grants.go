package recipefile

import (
	"iter"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
)

// grantFields yields each grant's name and its field, a *bool or a *[]string. It
// reflects, so that a new grant can never be left out of what the user is shown.
func grantFields(g *abi.Grants) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for field, value := range reflect.ValueOf(g).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !yield(name, value.Addr().Interface()) {
				return
			}
		}
	}
}

// SpellGrants gives each grant as a recipe spells it.
func SpellGrants(g abi.Grants) (spelt []string) {
	for name, field := range grantFields(&g) {
		if on, ok := field.(*bool); ok && *on {
			spelt = append(spelt, name+" = true")
		} else if patterns, ok := field.(*[]string); ok && len(*patterns) > 0 {
			spelt = append(spelt, name+" = "+array(*patterns))
		}
	}
	return spelt
}

// ParseGrants reads the values of --grant, such as rewrite and read=docs/**.
func ParseGrants(flags []string) (abi.Grants, error) {
	var g abi.Grants
	var forms []string
	fields := map[string]any{}
	for name, field := range grantFields(&g) {
		fields[name] = field
		if _, isList := field.(*[]string); isList {
			name += "=…"
		}
		forms = append(forms, name)
	}
	for _, flag := range flags {
		name, value, hasValue := strings.Cut(flag, "=")
		if on, ok := fields[name].(*bool); ok && (!hasValue || value == "true") {
			*on = true
		} else if patterns, ok := fields[name].(*[]string); ok && value != "" && utf8.ValidString(value) {
			*patterns = append(*patterns, value)
		} else {
			return abi.Grants{}, exit.Usagef("--grant takes one of %s; not %q", strings.Join(forms, ", "), flag)
		}
	}
	return g, nil
}
