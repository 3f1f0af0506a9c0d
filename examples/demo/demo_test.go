package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestDemo(t *testing.T) {
	testenv.Need(t, "go")
	testenv.Need(t, "git")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("BRIDLE_HOME", filepath.Join(temp, "the user's own"))

	var out strings.Builder
	if err := demo(t.Context(), narrator{Writer: &out}); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	rest := out.String()
	for _, want := range []string{
		`scripted model`,
		`● shell .*go test\n(│.*\n)*│ --- FAIL: TestDiscounted`,
		`● read shop.ini\n└ result: rewritten by hook secrets`,
		`● edit price.go\n● shell .*go test\n│ PASS`,
		`● write CHANGELOG.md\n└ rewritten by hook tidy-changelog\n.*release.yml\n└ denied by rule write\(.github/\*\*\)`,
		`✓ done · 5 steps · 6 calls \(1 refused\)`,
		`● shell .*sh tidy.sh`, `put back: .github/workflows/release.yml`, `discarded your uncommitted work in TODO.md`,
		`Took back 1 turn.*\n  restored TODO.md\n  restored go.mod\n  restored price.go`,
		`--decisions`, `denied by rule`,
		`7 requests rebuilt byte for byte`,
		`✓ The release workflow is as it was`,
		`✓ The undo brought back`,
	} {
		at := regexp.MustCompile(want).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("no %#q, or not in its place, in:\n%s", want, &out)
		}
		rest = rest[at[1]:]
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (%v)", left, err)
	}
}
