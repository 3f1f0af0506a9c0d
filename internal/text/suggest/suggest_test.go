package suggest_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/text/suggest"
)

func TestNearest(t *testing.T) {
	known := []string{"allow", "ask", "deny", "preset", "presets", "größe", "x"}
	for word, want := range map[string]string{
		"dney": "deny", "alow": "allow", "allows": "allow", "DENY": "deny", "presets": "presets", "prest": "preset",
		"grüße": "größe", "permit": "", "": "", "y": "", strings.Repeat("deny", 1000): "",
	} {
		if got := suggest.Nearest(word, known); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", word, got, want)
		}
	}
}

func TestHint(t *testing.T) {
	if got := suggest.Hint("dney", []string{"deny"}); got != ` (did you mean "deny"?)` {
		t.Errorf("got %q", got)
	}
	if got := suggest.Hint("dney", nil); got != "" {
		t.Errorf("got %q with nothing known", got)
	}
}
