package recipe

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

func FuzzExpand(f *testing.F) {
	f.Add("Bearer ${TOKEN} ${B:-c} $D ${")
	f.Fuzz(func(t *testing.T, text string) {
		// A value is never expanded again, so one variable cannot fetch another.
		const value, inner = "${INNER}", "INNER"
		asked := 0
		got, err := Expand(text, func(string) string { asked++; return value })
		if err != nil || asked > strings.Count(text, "${") || strings.Count(got, inner) < asked || asked == 0 && got != text {
			t.Errorf("%q becomes %q, %v, with %d variables", text, got, err, asked)
		}
	})
}

// FuzzWithAllow holds each edit that AddAllow may try to adding text, and no more.
func FuzzWithAllow(f *testing.F) {
	f.Add("[permissions]\nallow = ['a']\n", `shell("x")`)
	f.Add("permissions.deny = []\npermissions = {", "job")
	f.Fuzz(func(t *testing.T, text, rule string) {
		for _, edited := range withAllow(text, "\n", rule) {
			at := 0
			for at < len(text) && edited[at] == text[at] {
				at++
			}
			if len(edited) <= len(text) || !strings.HasSuffix(edited, text[at:]) {
				t.Errorf("%q becomes %q", text, edited)
			}
		}
	})
}

func FuzzServerPattern(f *testing.F) {
	f.Add("https://*.example.com/v1/*", "https://a.example.com/v1/x")
	f.Add("docs: MODE=* npx 'docs server' *", "npx")
	f.Fuzz(func(t *testing.T, item, target string) {
		if checkServerPattern(tomlfile.Place{}, item) != nil {
			return
		}
		name, pattern := splitServerName(item)
		permits := func(s Server) bool {
			s.Name, s.Literal = name, true
			return Policies{{MCPServers: []string{item}}}.PermitServer(s, nil) == nil
		}
		if isAddress(pattern) && permits(Server{Command: []string{target}}) || !isAddress(pattern) && permits(Server{URL: "https://" + target}) {
			t.Errorf("%q permits %q, which is of the other kind", item, target)
		}
		if permits(Server{URL: target}) && isAddress(pattern) && !strings.EqualFold(target[:len("http:")], pattern[:len("http:")]) {
			t.Errorf("%q permits %q, which has another scheme", item, target)
		}
	})
}

func FuzzCompare(f *testing.F) {
	f.Add("budget.steps = 2\nguest.a.mode = \"audit\"", "budget.steps = 1\nagent.a.permissions.allow = \"read\"")
	f.Fuzz(func(t *testing.T, one, other string) {
		before, after := strings.Split(one, "\n"), strings.Split(other, "\n")
		if changes := Compare(before, before); len(changes) > 0 {
			t.Errorf("%q differs from itself: %v", one, changes)
		}
		if there, back := Compare(before, after), Compare(after, before); len(there) != len(back) {
			t.Errorf("the changes are %v, and the other way %v", there, back)
		}
	})
}
