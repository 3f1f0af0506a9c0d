package recipe

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// SessionScope starts the memory scope of an isolated session, and the session's ID follows.
const SessionScope = "session:"

// Owner says whose a memory is. An empty field is a name like any other.
type Owner struct{ Tenant, Principal, Scope string }

// Or fills the empty fields from another owner.
func (o Owner) Or(other Owner) Owner {
	return Owner{cmp.Or(o.Tenant, other.Tenant), cmp.Or(o.Principal, other.Principal), cmp.Or(o.Scope, other.Scope)}
}

// Memory says whose memory the sessions have.
type Memory struct {
	Off bool
	// Owner is empty for a sub-agent, which has its parent's memory.
	Owner Owner
}

// For returns the owner of a session. What the session names wins, and the scope
// that nobody names is the workspace.
func (m Memory) For(named Owner, workspace string) Owner {
	return named.Or(m.Owner).Or(Owner{Scope: workspace})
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
		{key: "memory.tenant", merge: b.memoryName(t.Tenant, func(o *Owner) *string { return &o.Tenant })},
		{key: "memory.principal", merge: b.memoryName(t.Principal, func(o *Owner) *string { return &o.Principal })},
		{key: "memory.scope", merge: b.memoryName(t.Scope, func(o *Owner) *string { return &o.Scope })},
	}
}

func (b *builder) memoryName(name string, field func(*Owner) *string) merge {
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
