package recipe

import (
	"cmp"
	"slices"
)

// applyPolicies tightens the recipe to its policies. The policies' rules, guests and
// budgets reach a sub-agent through its parent.
func (b *builder) applyPolicies() {
	r := &b.recipe
	r.Model.forbidden = r.Policies.PermitEndpoint(r.Model.BaseURL)
	r.Servers = slices.DeleteFunc(r.Servers, func(s Server) bool {
		err := r.Policies.PermitServer(s, b.getenv)
		if err != nil {
			b.warn("%s: %v, so it is left out", s.Origin, err)
		}
		return err != nil
	})
	for _, p := range r.Policies {
		r.Model.Price = higherPrice(r.Model.Price, p.Price)
		if p.costAt.Exists() {
			b.costAt = p.costAt
		}
		b.turnOff(p)
		if b.parent == nil {
			b.applyCeilings(p)
		}
	}
	if b.parent == nil {
		r.addPolicyGuests()
	}
}

func (b *builder) applyCeilings(p *Policy) {
	r := &b.recipe
	if r.Preset > p.MaxPreset {
		b.warn("the preset is %s, not %s: that is the highest that the policy permits (%s)", p.MaxPreset, r.Preset, p.presetAt)
		r.Preset = p.MaxPreset
	}
	if r.Shell.External && !p.ExternalConfinement {
		b.warn(`confine = "external" is left out: the policy (%s) does not have external_confinement = true`, p.Name)
		r.Shell.External = false
	}
	if r.Shell.Network && !p.Network {
		b.warn("confined commands get no network: the policy (%s) does not have network = true", p.Name)
		r.Shell.Network = false
	}
	b.lowerBudget("", &r.Budget.Turn, p.Budget.Turn, defaults().Budget.Turn, p)
	b.lowerBudget("session.", &r.Budget.Session, p.Budget.Session, Limits{}, p)
}

// lowerBudget lowers l to a ceiling, and warns of each lowered limit that was not the default.
func (b *builder) lowerBudget(table string, l *Limits, ceiling, usual Limits, p *Policy) {
	asked := l.allPairs(table)
	l.lower(ceiling)
	for i, now := range l.allPairs(table) {
		if was := asked[i]; was != now && was != usual.allPairs(table)[i] {
			b.warn("the budget is %s, not %s: that is the most that the policy permits (%s)", now, was, p.Name)
		}
	}
}

func higherPrice(a, b *Price) *Price {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &Price{max(a.Input, b.Input), max(a.Cached, b.Cached), max(a.Output, b.Output)}
}

// addPolicyGuests puts the policies' guests first. A recipe's guest never takes
// the place of one: if it is the same it is dropped, and if it only has the same
// name, the policy's gets another, and keeps the names of its tools.
func (r *Recipe) addPolicyGuests() {
	var n int
	for i, p := range r.Policies {
		for _, g := range p.guests {
			g.Policy, g.Rank = true, secretsRank+len(r.Policies)-i
			if slices.ContainsFunc(r.Guests[:n], g.sameAs) {
				continue
			}
			r.Guests = slices.DeleteFunc(r.Guests, g.sameAs)
			for r.guest(g.Name) != nil {
				g.Name, g.FirstName = "policy-"+g.Name, cmp.Or(g.FirstName, g.Name)
			}
			r.Guests = slices.Insert(r.Guests, n, g)
			n++
		}
	}
}

// The keys with which a policy can turn something off.
const (
	memoryKey     = "memory.enabled"
	retrievalKey  = "retrieval.enabled"
	providerKey   = "retrieval.provider"
	embeddingsKey = "retrieval.embeddings.model"
)

// turnOff holds memory and retrieval to a policy, for a sub-agent too.
func (b *builder) turnOff(p *Policy) {
	r := &b.recipe.Retrieval
	for _, key := range p.Off {
		before := *r
		switch key {
		case memoryKey: // It is on by default, so nobody is warned.
			b.recipe.Memory.Off = true
		case retrievalKey:
			r.Enabled = false
		case providerKey:
			r.Provider = false
		case embeddingsKey:
			r.Embeddings.Model = ""
		}
		if *r != before {
			b.warn("%s is left out: the policy %s turns it off", key, p.Name)
		}
	}
}
