package confine

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

// globToken matches an escaped character, a class, a run of stars, or any other
// character. A ] at the start of a class is one of its members.
var globToken = lazy.Regexp(`(?s)\\.|\[[!^]?\]?(?:\\.|[^\]\\])*\]|\*+|.`)

// regexps returns POSIX expressions that together match what a glob covers, in
// either letter case as macOS's disks do. They may match a little more where a
// name is not ASCII, so they are fit only for refusing.
func regexps(g rule.Glob) []string {
	var made []string
	for _, tokens := range alternatives(globToken().FindAllString(g.Rest, -1)) {
		var expr strings.Builder
		expr.WriteString("^" + regexp.QuoteMeta(strings.TrimSuffix(g.Base, "/")) + "/")
		for i := 0; i < len(tokens); i++ {
			switch token := tokens[i]; {
			case token == "**" && (i == 0 || tokens[i-1] == "/") && i+1 < len(tokens) && tokens[i+1] == "/":
				expr.WriteString("([^/]+/)*")
				i++
			case token[0] == '*':
				expr.WriteString("[^/]*")
			case token == "?":
				expr.WriteString("([^/]|" + beyondASCII + ")")
			case token[0] == '[':
				expr.WriteString(class(token))
			case token[0] == '\\':
				expr.WriteString(eitherCase(token[1:]))
			default:
				expr.WriteString(eitherCase(token))
			}
		}
		made = append(made, expr.String()+"(/|$)")
	}
	return made
}

// beyondASCII matches such a character whether the engine counts bytes or characters.
const beyondASCII = "[^ -~]+"

// alternatives returns a pattern's tokens once for each choice in its braces.
func alternatives(tokens []string) [][]string {
	var marks []int // the first group's braces and commas
	depth := 0
	for i, token := range tokens {
		if token == "{" {
			depth++
		}
		if depth == 1 && (token == "{" || token == "," || token == "}") {
			marks = append(marks, i)
		}
		if token != "}" || depth == 0 {
			continue
		}
		depth--
		if depth > 0 {
			continue
		}
		var all [][]string
		for n := range len(marks) - 1 {
			all = append(all, alternatives(slices.Concat(tokens[:marks[0]], tokens[marks[n]+1:marks[n+1]], tokens[i+1:]))...)
		}
		return all
	}
	return [][]string{tokens}
}

// class spells out a class's members, since the two languages escape them differently.
func class(token string) string {
	var plain strings.Builder
	var choices []string
	for c := ' '; c <= '~'; c++ {
		switch member := string(c); {
		case !doublestar.MatchUnvalidated(strings.ToLower(token), strings.ToLower(member)):
		case unicode.IsLetter(c) || unicode.IsDigit(c):
			plain.WriteString(member)
		default:
			choices = append(choices, regexp.QuoteMeta(member))
		}
	}
	if plain.Len() > 0 {
		choices = append(choices, "["+plain.String()+"]")
	}
	if len(choices) == 0 || strings.ContainsAny(token[1:2], "!^") || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		choices = append(choices, beyondASCII)
	}
	return "(" + strings.Join(choices, "|") + ")"
}

func eitherCase(char string) string {
	switch lower, upper := strings.ToLower(char), strings.ToUpper(char); {
	case lower == upper:
		return regexp.QuoteMeta(char)
	case len(char) == 1:
		return "[" + lower + upper + "]"
	default:
		return "(" + lower + "|" + upper + ")"
	}
}
