package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/internal/text/textfile"
)

// Terms lists all that a bundle asks for, permits, forbids or sets, with what it
// extends, as "KEY = VALUE" in order. It works on keys and not on a [Recipe], so
// that a key which this file has never heard of needs consent too.
//
// Locks keep the terms, and each load compares them again, so their spelling is
// a stored format.
func Terms(cache bundle.Cache, ref bundle.Ref, b *bundle.Bundle) ([]string, error) {
	return termsOf(newReader(cache), ref, b)
}

func termsOf(r *reader, ref bundle.Ref, b *bundle.Bundle) ([]string, error) {
	t := terms{builder: newBuilder(r), lines: map[string]string{}, agents: map[identity]bool{}}
	if b.Kind == bundle.KindGuest {
		var needs table
		_ = json.Unmarshal([]byte(jsonText(b.Needs)), &needs) // it is a JSON object
		t.addTable("needs.", needs)
	} else if c, err := t.read(entryOf(ref, b), KindRecipe); err != nil {
		return nil, err
	} else if err := t.addFile("", c, map[identity]bool{}); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Values(t.lines)), nil
}

type table = map[string]any

type terms struct {
	*builder
	// lines is keyed so that a later file's value replaces an earlier one, but
	// for the items of lists that add up.
	lines  map[string]string
	agents map[identity]bool
}

func (t terms) addFile(scope string, c *content, seen map[identity]bool) error {
	if seen[c.id] {
		return nil
	}
	seen[c.id] = true
	l, err := decode(c)
	if err != nil {
		return err
	}
	for i, name := range l.Extends {
		lower, err := t.extended(l, l.at.Key("extends").Index(i), name)
		if err != nil {
			return err
		}
		if err := t.addFile(scope, lower, seen); err != nil {
			return err
		}
	}
	var doc table
	var lists struct{ Guest, MCP []table }
	text := textfile.Decode(c.data)
	if err := cmp.Or(toml.Unmarshal([]byte(text), &doc), toml.Unmarshal([]byte(text), &lists)); err != nil {
		return err
	}
	if context, ok := doc["context"].(table); ok {
		delete(context, "skill_dirs") // a skill grants nothing
	}
	t.addTable(scope, without(doc, "version", "extends", "prompt", "knowledge", "guest", "mcp", "agent"))
	for i, g := range lists.Guest {
		if ref, err := bundle.ParseRef(l.Guests[i].Source); err == nil {
			g["source"] = ref.Name()
		}
		t.addTable(scope+"guest."+l.Guests[i].name()+".", without(g, "name", "sha256", "priority"))
	}
	for i, server := range lists.MCP {
		t.add(scope+"mcp."+l.Servers[i].Name, without(server, "name"))
	}
	return t.addAgents(scope, l)
}

func (t terms) addAgents(scope string, l *layer) error {
	for i, a := range l.Agents {
		c, err := t.readNamed(l, l.at.Key("agent").Index(i), a.Recipe, KindRecipe)
		if err != nil {
			return err
		}
		scope := scope + "agent." + a.Name + "."
		t.add(scope+"recipe", c.path)
		if !t.agents[c.id] {
			t.agents[c.id] = true
			if err := t.addFile(scope, c, map[identity]bool{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func without(t table, keys ...string) table {
	maps.DeleteFunc(t, func(key string, _ any) bool { return slices.Contains(keys, key) })
	return t
}

func (t terms) addTable(prefix string, values table) {
	for name, value := range values {
		key := prefix + name
		inner, isTable := value.(table)
		items, isList := asList(value)
		switch class := classOf(key); {
		case isTable && class != guestSetting:
			t.addTable(key+".", inner)
		case isList && (class == grant || class == guard || class == anyItem && len(items) > 0):
			for _, item := range items {
				line := key + " = " + jsonText(item)
				t.lines[line] = line
			}
		case value != false || class != grant:
			t.add(key, value)
		}
	}
}

// asList takes a list in [brackets], or one of [[tables]], which mean the same.
func asList(value any) (items []any, ok bool) {
	tables, ok := value.([]table)
	if !ok {
		items, ok = value.([]any)
	}
	for _, item := range tables {
		items = append(items, item)
	}
	return items, ok
}

func (t terms) add(key string, value any) { t.lines[key] = key + " = " + jsonText(value) }

func jsonText(value any) string {
	text, err := plainjson.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

// class says which changes of a term can loosen.
type class int

const (
	anySetting   class = iota // every change
	anyItem                   // every change to a list that adds up
	grant                     // adding it
	guard                     // dropping it
	ceiling                   // all but lowering it
	guestSetting              // every change, unless the guest is new
)

func classOf(key string) class {
	parts := strings.Split(key, ".")
	for len(parts) > 2 && parts[0] == "agent" {
		parts = parts[2:]
	}
	if len(parts) > 2 && parts[0] == "guest" {
		parts = []string{"guest", parts[2]}
	}
	switch key := strings.Join(parts, "."); {
	case parts[0] == "needs", parts[0] == "mcp", key == "permissions.allow", key == "guest.grants", key == "guest.credential":
		return grant
	case key == "permissions.deny", key == "permissions.ask", key == "guest.source":
		return guard
	case parts[0] == "budget", key == "permissions.preset", key == "policy.max_preset", key == "shell.network", strings.HasPrefix(key, "shell.limits."):
		return ceiling
	case key == "shell.credential": // without one, a command may get the variable, or a sub-agent its parent's
		return anyItem
	case key == "guest.config", key == "guest.mode", key == "guest.on_error":
		return guestSetting
	}
	return anySetting
}

// Change is a term that an update adds or drops.
type Change struct {
	Term  string
	Added bool
	// Loosens is set unless the change surely permits nothing new.
	Loosens bool
}

func (c Change) String() string {
	if c.Added {
		return "+ " + c.Term
	}
	return "- " + c.Term
}

// Compare lists how two results of [Terms] differ, by key.
func Compare(before, after []string) (changes []Change) {
	was, is := byKey(before), byKey(after)
	note := func(terms []string, other map[string][]string, added bool) {
		for _, term := range terms {
			if key, value, _ := strings.Cut(term, " = "); !slices.Contains(other[key], value) {
				changes = append(changes, Change{term, added, loosens(key, added, was, is)})
			}
		}
	}
	note(before, is, false)
	note(after, was, true)
	slices.SortStableFunc(changes, func(a, b Change) int {
		keyA, _, _ := strings.Cut(a.Term, " ")
		keyB, _, _ := strings.Cut(b.Term, " ")
		return cmp.Compare(keyA, keyB)
	})
	return changes
}

func byKey(terms []string) map[string][]string {
	values := map[string][]string{}
	for _, term := range terms {
		key, value, _ := strings.Cut(term, " = ")
		values[key] = append(values[key], value)
	}
	return values
}

func loosens(key string, added bool, was, is map[string][]string) bool {
	switch classOf(key) {
	case grant:
		return added
	case guard:
		return !added
	case guestSetting:
		return was[key[:strings.LastIndex(key, ".")]+".source"] != nil
	case ceiling:
		from, known := ceilingValue(key, was[key])
		to, stillKnown := ceilingValue(key, is[key])
		return !stillKnown || to > 0 && (!known || to > from)
	}
	return true
}

// ceilingValue orders the values of one ceiling. Only the lowest preset and no network have 0.
func ceilingValue(key string, values []string) (_ float64, ok bool) {
	if len(values) != 1 {
		return 0, false
	}
	text := strings.Trim(values[0], `"`)
	switch {
	case strings.HasSuffix(key, "shell.network"):
		n := slices.Index(networkValues, values[0])
		return float64(n), n >= 0
	case strings.HasSuffix(key, "shell.limits.memory"):
		n, err := humanize.ParseBytes(text)
		return float64(n), err == nil && n > 0
	}
	if preset, err := rule.ParsePreset(text); err == nil {
		return float64(preset - rule.ReadOnly), true
	}
	if d, err := time.ParseDuration(text); err == nil {
		return float64(d), d > 0
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n > 0
}
