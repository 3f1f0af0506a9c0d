package builtin_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestTheManualHasARecipeThatGrantsEachGuestItsNeeds(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/builtin-guests.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, snippet := range regexp.MustCompile("(?s)```toml\r?\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		if warnings := hosttest.New(t, hosttest.Setup{Recipe: snippet[1]}).Warnings(); len(warnings) > 0 {
			t.Errorf("%s\ngives the warnings %q", snippet[1], warnings)
		}
	}
	for _, name := range recipe.BuiltinGuests() {
		if !strings.Contains(string(manual), `source = "builtin:`+name+`"`) {
			t.Errorf("no recipe has builtin:%s", name)
		}
	}
}
