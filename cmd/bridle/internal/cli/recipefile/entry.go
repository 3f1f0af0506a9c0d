package recipefile

import (
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
)

// Guest is a [[guest]].
type Guest struct {
	Name, Source, SHA256 string
	Config               Config
	// Withheld are written as a comment, if nothing is granted.
	Grants, Withheld abi.Grants
}

// String gives the guest's lines in a recipe.
func (g Guest) String() string {
	text := "[[guest]]\nname = " + quote(g.Name) + "\nsource = " + quote(g.Source) + "\n"
	if g.SHA256 != "" {
		text += "sha256 = " + quote(g.SHA256) + "\n"
	}
	if len(g.Config.pairs) > 0 {
		text += "config = " + inlineTable(g.Config.pairs) + "\n"
	}
	if grants := SpellGrants(g.Grants); len(grants) > 0 {
		text += "grants = " + inlineTable(grants) + "\n"
	} else if withheld := SpellGrants(g.Withheld); len(withheld) > 0 {
		text += "# grants = " + inlineTable(withheld) + "\n"
	}
	return text
}

// Server gives the lines of an [[mcp]].
func Server(s recipe.Server) string {
	text := "[[mcp]]\nname = " + quote(s.Name) + "\n"
	if len(s.Command) > 0 {
		text += "command = " + array(s.Command) + "\n"
	}
	if len(s.Env) > 0 {
		text += "env = " + array(s.Env) + "\n"
	}
	if s.URL != "" {
		text += "url = " + quote(s.URL) + "\n"
	}
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		headers = append(headers, quote(name)+" = "+quote(s.Headers[name]))
	}
	if len(headers) > 0 {
		text += "headers = " + inlineTable(headers) + "\n"
	}
	return text
}

// Knowledge gives the lines of a [[knowledge]].
func Knowledge(source, sha256 string) string {
	return "[[knowledge]]\nsource = " + quote(source) + "\nsha256 = " + quote(sha256) + "\n"
}

// quote gives a TOML string. JSON's strings are also TOML's.
func quote(text string) string {
	var quoted strings.Builder
	_ = render.JSON(&quoted, text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

func array(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func inlineTable(pairs []string) string { return "{ " + strings.Join(pairs, ", ") + " }" }
