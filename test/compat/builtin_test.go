package compat

import (
	"os"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// The fixture has each built-in guest with all its keys, and the grants that it
// needs. A guest refuses a key that it does not know. Never write the fixture anew.
func TestBuiltInGuestsKeepTheirNamesKeysAndNeeds(t *testing.T) {
	recipe, err := os.ReadFile("testdata/builtin-v1.toml")
	check(t, err)
	if warnings := ht.New(t, ht.Setup{Recipe: string(recipe)}).Warnings(); len(warnings) > 0 {
		t.Errorf("the recipe now has warnings: %q", warnings)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
