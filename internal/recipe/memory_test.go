package recipe_test

import (
	"testing"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/recipe"
)

func TestAnUntrustedRecipeCanOnlyTurnMemoryOff(t *testing.T) {
	from := found(t, files{"harness.toml": "[memory]\nenabled = false\ntenant = 'acme'\nprincipal = 'dev'\nscope = 'billing'"})
	r := load(t, from)
	equal(t, r.Memory, recipe.Memory{Off: true})
	mentions(t, r.Warnings, "memory.tenant, memory.principal, memory.scope")
	trust(t, from)
	equal(t, load(t, from).Memory.Owner, event.Owner{Tenant: "acme", Principal: "dev", Scope: "billing"})
}

func TestBadNamesOfAMemorysOwner(t *testing.T) {
	for line, advice := range map[string]string{`tenant = ""`: "leave it out", `principal = "a\nb"`: "one line", `scope = "session:abc"`: "isolated sessions"} {
		_, err := recipe.Load(files{"harness.toml": "[memory]\n" + line}.named())
		mentions(t, err, "harness.toml:2", advice)
	}
}
