package recipe

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
)

// The built-in guests that load by default. The last two are the guards.
const (
	instructionsGuest = "instructions"
	secretsGuest      = "secrets"
	shellGuardGuest   = "shell-guard"
)

const (
	defaultOrigin = "default"
	// secretsRank is above a recipe's other hooks and below the policies'. So secrets
	// checks a text again after one of the recipe's hooks has rewritten it.
	secretsRank = 1
	// A guard's work grows only with its input, and a guard that meets a limit
	// stops ordinary work. So its limits leave room for a large call on a busy machine.
	guardTime   = 30 * time.Second
	guardMemory = 512 << 20
)

// IsDefault reports whether the guest is loaded although no file declares it.
func (g Guest) IsDefault() bool { return g.Origin == defaultOrigin }

func (g Guest) isGuard() bool { return g.Builtin == secretsGuest || g.Builtin == shellGuardGuest }

// setGuardDefaults gives a guard what it needs, unless its entry says otherwise.
// So declaring a guard only to give it a config changes nothing else.
func (g *Guest) setGuardDefaults() {
	if !g.isGuard() {
		return
	}
	g.Limits.Time = guardTime
	g.Limits.Memory = guardMemory
	if g.Builtin != secretsGuest {
		return
	}
	g.Rank = secretsRank
	if !g.at.Key("grants", "rewrite").Exists() {
		g.Grants.Rewrite = true
	}
	if !g.at.Key("grants", "state").Exists() {
		g.Grants.State = true
	}
}

func defaultGuest(builtin string) Guest {
	g := Guest{
		Name: builtin, Source: "builtin:" + builtin, Origin: defaultOrigin, Builtin: builtin,
		Config: json.RawMessage("{}"), ContextBytes: ownContext[builtin],
	}
	g.setGuardDefaults()
	return g
}

func (b *builder) addDefaultGuests() error {
	r := &b.recipe
	if b.parent == nil {
		r.addGuard(secretsGuest)
		r.addGuard(shellGuardGuest) // last, so that it judges a command as other hooks have left it
	}
	for above := b.parent; above != nil; above = above.parent {
		r.makeWayForGuards(&above.recipe)
	}
	// Secrets moves ahead of the recipe's other hooks, which then never see what it redacts.
	slices.SortStableFunc(r.Guests, func(x, y Guest) int { return y.Rank - x.Rank })
	return r.addInstructions()
}

// addGuard adds a guard that nothing declares. A policy can only tighten, so one
// that it has in audit mode does not take the place of the default.
func (r *Recipe) addGuard(builtin string) {
	declared := slices.ContainsFunc(r.Guests, func(g Guest) bool {
		onTrial := g.Policy && g.Audit
		return g.Builtin == builtin && !onTrial
	})
	if declared {
		return
	}
	g := defaultGuest(builtin)
	for r.guest(g.Name) != nil {
		g.Name = "builtin-" + g.Name
	}
	r.Guests = append(r.Guests, g)
}

// makeWayForGuards fits a sub-agent's guests to the default guards that it inherits.
// One that only repeats a guard is dropped. One that only has its name runs beside
// it under another, and keeps the names of its tools.
func (r *Recipe) makeWayForGuards(above *Recipe) {
	for _, guard := range above.Guests {
		if !guard.IsDefault() || !guard.isGuard() {
			continue
		}
		r.Guests = slices.DeleteFunc(r.Guests, func(g Guest) bool {
			g.Name = guard.Name
			return g.sameAs(guard)
		})
		g := r.guest(guard.Name)
		if g == nil {
			continue
		}
		name := g.Name
		for r.guest(name) != nil {
			name = "agent-" + name
		}
		g.FirstName = g.Name
		g.Name = name
	}
}

func (r *Recipe) addInstructions() error {
	declared := slices.ContainsFunc(r.Guests, func(g Guest) bool { return g.Builtin == instructionsGuest })
	if declared || !r.Context.Instructions || r.Context.Isolated {
		return nil
	}
	if g := r.guest(instructionsGuest); g != nil {
		return g.at.Errorf("a guest %q is loaded by default; give this one another name, or set instructions = false under [context]", g.Name)
	}
	g := defaultGuest(instructionsGuest)
	g.Grants = abi.Grants{Read: []string{"*.md"}}
	r.Guests = slices.Insert(r.Guests, 0, g)
	return nil
}
