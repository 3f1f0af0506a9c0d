package guest

import (
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
)

const porcelain = "# branch.oid abc\x00# branch.head main\x00# branch.upstream origin/main\x00# branch.ab +2 -3\x00" +
	"1 .M N... 100644 100644 100644 a b two words\x00u UU N... 100644 100644 100644 100644 a b c both\x00? secret\x00? cut sh"

func notSecret(path string) bool { return path != "secret" }

func TestAStatusWithAConflictAndACutEnd(t *testing.T) {
	got := parseStatus(porcelain, notSecret)
	want := []abi.GitChange{{Status: " M", Path: "two words"}, {Status: "UU", Path: "both"}}
	if !slices.Equal(got.Changes, want) || got.Ahead != 2 || got.Behind != 3 || got.Upstream != "origin/main" {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseStatus(f *testing.F) {
	f.Add(porcelain)
	f.Fuzz(func(t *testing.T, text string) {
		for i, change := range parseStatus(text, notSecret).Changes {
			if i >= maxChanges || !notSecret(change.Path) || !strings.Contains(text, change.Path+"\x00") {
				t.Errorf("change %d is %+v", i, change)
			}
		}
	})
}
