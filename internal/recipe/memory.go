package recipe

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// SessionScope starts the memory scope of an isolated session, and the session's ID follows.
const SessionScope = "session:"

// Memory says whose memory the sessions have.
type Memory struct {
	Off bool
	// Owner is empty for a sub-agent, which has its parent's memory.
	Owner event.Owner
}

// For returns the owner of a session. What the session names wins, and the scope
// that nobody names is the workspace.
func (m Memory) For(named event.Owner, workspace string) event.Owner {
	return event.Owner{
		Tenant:    cmp.Or(named.Tenant, m.Owner.Tenant),
		Principal: cmp.Or(named.Principal, m.Owner.Principal),
		Scope:     cmp.Or(named.Scope, m.Owner.Scope, workspace),
	}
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
		{key: "memory.tenant", merge: b.memoryName(t.Tenant, func(o *event.Owner) *string { return &o.Tenant })},
		{key: "memory.principal", merge: b.memoryName(t.Principal, func(o *event.Owner) *string { return &o.Principal })},
		{key: "memory.scope", merge: b.memoryName(t.Scope, func(o *event.Owner) *string { return &o.Scope })},
	}
}

func (b *builder) memoryName(name string, field func(*event.Owner) *string) merge {
	return func(at tomlfile.Place) error {
		root, _ := b.root()
		to := field(&root.recipe.Memory.Owner)
		switch {
		case strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl):
			return at.Errorf("%q must be a name on one line; leave it out for the default", at.Path())
		case strings.HasPrefix(name, SessionScope):
			return at.Errorf("names that start with %q are kept for isolated sessions; choose another", SessionScope)
		case b == root:
			*to = name
		case *to != name:
			b.warn("%s: %s is left out, because a sub-agent has its parent's memory", at, at.Path())
		}
		return nil
	}
}
