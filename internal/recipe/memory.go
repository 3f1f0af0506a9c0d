package recipe

import (
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Memory says whose memory the sessions have.
type Memory struct {
	Off bool
	// Owner is empty for a sub-agent, which has its parent's memory.
	Owner memory.Owner
}

// For returns the owner of a session. What the session names wins, and the scope
// that nobody names is the workspace.
func (m Memory) For(named memory.Owner, workspace string) memory.Owner {
	return named.Or(m.Owner).Or(memory.Owner{Scope: workspace})
}

type memoryTable struct {
	Enabled   bool   `toml:"enabled"`
	Tenant    string `toml:"tenant"`
	Principal string `toml:"principal"`
	Scope     string `toml:"scope"`
}

func (b *builder) memorySettings(t memoryTable) []setting {
	return []setting{
		{key: memoryKey, merge: set(&b.recipe.Memory.Off, !t.Enabled), tightens: !t.Enabled},
		{key: "memory.tenant", merge: b.memoryName(t.Tenant, func(o *memory.Owner) *string { return &o.Tenant })},
		{key: "memory.principal", merge: b.memoryName(t.Principal, func(o *memory.Owner) *string { return &o.Principal })},
		{key: "memory.scope", merge: b.memoryName(t.Scope, func(o *memory.Owner) *string { return &o.Scope })},
	}
}

func (b *builder) memoryName(name string, field func(*memory.Owner) *string) merge {
	return func(at tomlfile.Place) error {
		root := b
		for root.parent != nil {
			root = root.parent
		}
		switch to := field(&root.recipe.Memory.Owner); {
		case strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl):
			return at.Errorf("%q must be a name on one line; leave it out for the default", at.Path())
		case strings.HasPrefix(name, memory.SessionScope):
			return at.Errorf("names that start with %q are kept for isolated sessions; choose another", memory.SessionScope)
		case b == root:
			*to = name
		case *to != name:
			b.warn("%s: %s is left out, because a sub-agent has its parent's memory", at, at.Path())
		}
		return nil
	}
}
