package recipe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

const (
	// maxAgentDepth is how deeply sub-agents nest. The deepest have none of
	// their own, so a recipe may name itself.
	maxAgentDepth = 3
	maxAgents     = 200
)

// Agent is one [[agent]].
type Agent struct {
	Name, Description string
	// Origin is "FILE:LINE".
	Origin string
	// Recipe is the agent's file merged over the parent's model and settings.
	// Its rules, budgets, guests, servers and agents are only its own, since the
	// parent's hold anyway, and its preset is the highest that it may have.
	Recipe *Recipe

	at   tomlfile.Place
	file *content
}

type agentTable struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	Recipe      string `toml:"recipe"`
}

func (b *builder) agents(l *layer) merge {
	return each(l.Agents, func(at tomlfile.Place, t agentTable) error {
		switch {
		case !validName(t.Name):
			return at.Key("name").Errorf(`%q cannot name an agent; in name = "…", %s`, t.Name, nameAdvice)
		case t.Recipe == "":
			return at.Errorf(`agent %q needs a recipe, such as recipe = "%s.toml"`, t.Name, t.Name)
		}
		file, err := b.readNamed(l, at.Key("recipe"), t.Recipe, KindRecipe)
		if err != nil {
			return err
		}
		a := Agent{Name: t.Name, Description: strings.TrimSpace(t.Description), Origin: at.String(), at: at, file: file}
		if n := slices.IndexFunc(b.recipe.Agents, func(o Agent) bool { return o.Name == a.Name }); n < 0 {
			b.recipe.Agents = append(b.recipe.Agents, a)
		} else if other := b.recipe.Agents[n]; other.Description != a.Description || other.file.id != a.file.id {
			return at.Errorf("there is already an agent %q, at %s, %s", a.Name, other.Origin, twiceAdvice)
		}
		return nil
	})
}

// root returns the builder of the main agent, and how many levels below it b is.
func (b *builder) root() (root *builder, depth int) {
	for root = b; root.parent != nil; root = root.parent {
		depth++
	}
	return root, depth
}

// buildAgents builds the whole tree of sub-agents, so that a fault in any of
// them shows at once, and so that every file is pinned and protected.
func (b *builder) buildAgents() error {
	root, depth := b.root()
	if depth == maxAgentDepth {
		b.recipe.Agents = nil
	}
	for i := range b.recipe.Agents {
		a := &b.recipe.Agents[i]
		if root.recipe.countAgents() > maxAgents {
			return a.at.Errorf("with their own sub-agents, there are more than %d agents", maxAgents)
		}
		child := b.child()
		a.Recipe = &child.recipe
		if err := child.mergeAgent(a.file); err != nil {
			return err
		}
		for _, file := range child.recipe.Files {
			b.recipe.addFile(file)
		}
	}
	return nil
}

func (r *Recipe) countAgents() (n int) {
	for _, a := range r.Agents {
		if a.Recipe != nil {
			n += 1 + a.Recipe.countAgents()
		}
	}
	return n
}

// child returns the builder of a sub-agent, holding what that inherits.
func (b *builder) child() *builder {
	p := &b.recipe
	c := &builder{reader: b.reader, pins: b.pins, getenv: b.getenv, parent: b, merged: map[identity]bool{}, recipe: Recipe{
		Model: p.Model, Shell: p.Shell, Context: p.Context, Program: p.Program, Preset: rule.DangerFullAccess, Policies: p.Policies,
		Retrieval: p.Retrieval,
	}}
	c.recipe.Knowledge = slices.Clone(p.Knowledge)
	c.recipe.Model.APIKey, c.recipe.Shell.Env = "", slices.Clone(p.Shell.Env)
	c.recipe.Shell.Credentials = nil // it gets the parent's unless it names some
	return c
}

func (b *builder) mergeAgent(file *content) error {
	if err := b.mergeFile(file); err != nil {
		return err
	}
	r, p := &b.recipe, &b.parent.recipe
	if r.Prompt == (Prompt{}) {
		r.Prompt = p.Prompt
	}
	if r.Shell.Credentials == nil {
		r.Shell.Credentials = p.Shell.Credentials
	}
	_, cut := credentialsWithin(r.Shell.Credentials, p.Shell.Credentials)
	for _, c := range cut {
		b.warn("%s: a sub-agent gets no more of the credential %s than its parent has", c.Origin, c)
	}
	r.Shell = r.Shell.within(p.Shell)
	if b.getenv != nil {
		if err := b.finish(); err != nil {
			return err
		}
	}
	for above := b.parent; above != nil; above = above.parent {
		if err := r.dropInherited(&above.recipe); err != nil {
			return err
		}
	}
	return b.buildAgents()
}

// dropInherited removes the guests and servers that an ancestor already has.
func (r *Recipe) dropInherited(above *Recipe) error {
	for _, g := range r.Guests {
		if other := above.guest(g.Name); other != nil && !g.sameAs(*other) && !g.IsDefault() {
			return g.at.Errorf("a sub-agent inherits the guest %q of %s, and cannot change it; remove this one or give it another name", g.Name, other.Origin)
		}
	}
	for _, s := range r.Servers {
		if other := above.server(s.Name); other != nil && !s.sameAs(*other) {
			return fmt.Errorf("%s: a sub-agent inherits the MCP server %q of %s, and cannot change it; remove this one or give it another name", s.Origin, s.Name, other.Origin)
		}
	}
	r.Guests = slices.DeleteFunc(r.Guests, func(g Guest) bool { return above.guest(g.Name) != nil })
	r.Servers = slices.DeleteFunc(r.Servers, func(s Server) bool { return above.server(s.Name) != nil })
	return nil
}
