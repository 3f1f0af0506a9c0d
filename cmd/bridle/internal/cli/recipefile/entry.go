package recipefile

import (
	"encoding/json"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe"
)

// Guest is a [[guest]].
type Guest struct {
	Name, Source, SHA256 string
	Config               Config
	// Withheld are written as a comment, if nothing is granted.
	Grants, Withheld abi.Grants
}

// String gives the guest's lines in a recipe.
func (g Guest) String() string {
	text := "[[guest]]\nname = " + quote(g.Name) + "\nsource = " + quote(g.Source) + "\n"
	if g.SHA256 != "" {
		text += "sha256 = " + quote(g.SHA256) + "\n"
	}
	if len(g.Config.pairs) > 0 {
		text += "config = " + inlineTable(g.Config.pairs) + "\n"
	}
	if grants := SpellGrants(g.Grants); len(grants) > 0 {
		text += "grants = " + inlineTable(grants) + "\n"
	} else if withheld := SpellGrants(g.Withheld); len(withheld) > 0 {
		text += "# grants = " + inlineTable(withheld) + "\n"
	}
	return text
}

// Server gives the lines of an [[mcp]].
func Server(s recipe.Server) string {
	text := "[[mcp]]\nname = " + quote(s.Name) + "\n"
	if len(s.Command) > 0 {
		text += "command = " + array(s.Command) + "\n"
	}
	if len(s.Env) > 0 {
		text += "env = " + array(s.Env) + "\n"
	}
	if s.URL != "" {
		text += "url = " + quote(s.URL) + "\n"
	}
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		headers = append(headers, quote(name)+" = "+quote(s.Headers[name]))
	}
	if len(headers) > 0 {
		text += "headers = " + inlineTable(headers) + "\n"
	}
	return text
}

// Knowledge gives the lines of a [[knowledge]].
func Knowledge(source, sha256 string) string {
	return "[[knowledge]]\nsource = " + quote(source) + "\nsha256 = " + quote(sha256) + "\n"
}

// quote gives a TOML string. JSON's strings are also TOML's.
func quote(text string) string {
	var quoted strings.Builder
	_ = render.JSON(&quoted, text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

func array(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func inlineTable(pairs []string) string { return "{ " + strings.Join(pairs, ", ") + " }" }

// Config is a guest's config table.
type Config struct {
	// JSON is the table as the guest gets it, and pairs as a recipe spells it.
	JSON  json.RawMessage
	pairs []string
}

var bareKey = lazy.Regexp(`^[\w-]+(\.[\w-]+)*$`)

// ParseConfig reads the values of --set, each KEY=VALUE. A value that is not TOML
// is a string.
func ParseConfig(flags []string) (Config, error) {
	const usage = `--set takes KEY=VALUE, each key once, as in: --set limit=3 --set 'paths=["a", "b"]'`
	var c Config
	for _, flag := range flags {
		key, value, ok := strings.Cut(flag, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return Config{}, exit.Usagef(usage)
		}
		if !bareKey().MatchString(key) {
			key = quote(key)
		}
		if trimmed := strings.TrimSpace(value); isValue(trimmed) {
			value = trimmed
		} else {
			value = quote(value)
		}
		c.pairs = append(c.pairs, key+" = "+value)
	}
	var entry struct{ Config map[string]any }
	_, err := toml.Decode("config = "+inlineTable(c.pairs), &entry)
	if err == nil {
		c.JSON, err = json.Marshal(entry.Config)
	}
	if err != nil {
		return Config{}, exit.Usagef(usage)
	}
	return c, nil
}

// isValue reports whether text is one TOML value, with no comment after it, that
// a guest can be given: JSON has no inf and no nan.
func isValue(text string) bool {
	var decoded map[string]any
	if _, err := toml.Decode("listed = ["+text+"]\nalone = "+text, &decoded); err != nil {
		return false
	}
	_, err := json.Marshal(decoded)
	return err == nil
}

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
