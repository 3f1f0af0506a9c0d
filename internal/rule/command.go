package rule

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
)

// commandPattern matches a simple command by words. A * alone stands for any
// number of words, and within a word for any characters.
type commandPattern []string

var patternWord = lazy.Regexp(`(?:'[^']*'|"[^"]*"|[^\s'"])+|['"]`)

var quoted = lazy.Regexp(`'([^']*)'|"([^"]*)"`)

func parseCommand(pattern string) (commandPattern, error) {
	words := patternWord().FindAllString(pattern, -1)
	if len(words) == 0 {
		return nil, errors.New("the command is missing")
	}
	for i, word := range words {
		switch {
		case word == "'" || word == `"`:
			return nil, errors.New("a quote is not closed")
		case strings.ContainsAny(quoted().ReplaceAllString(word, ""), "|;&<>"):
			return nil, errors.New("a rule matches one simple command; write a rule for each part of a pipe or list")
		case i == len(words)-1 && strings.HasSuffix(word, ":*"):
			return nil, errors.New(`write " *", not ":*", for further arguments, or quote the word if the colon is meant`)
		}
		words[i] = quoted().ReplaceAllString(word, "$1$2")
	}
	return words, nil
}

// MatchCommand reports whether the pattern of an allow rule covers a command.
func MatchCommand(pattern string, words []string) bool {
	p, err := parseCommand(pattern)
	return err == nil && p.exactly(abi.Effect{Argv: words}) == yes
}

// AlwaysFits reports whether a pattern covers a command, whatever its unknown words become.
func AlwaysFits(pattern string, command abi.Effect) bool {
	p, err := parseCommand(pattern)
	return err == nil && p.words(command, false) == yes
}

// match is how well a pattern fits.
type match int

const (
	no match = iota
	// maybe: it depends on a word that cannot be known yet.
	maybe
	yes
)

// exactly is how an allow rule matches: every word is known, and the program
// is spelt as in the rule.
func (p commandPattern) exactly(e abi.Effect) match {
	if len(e.Unknown) > 0 {
		return no
	}
	return p.words(e, false)
}

// widely is how deny and ask rules match: the program by its base name, and
// past any options that follow it, as in git -C dir push.
func (p commandPattern) widely(e abi.Effect) match {
	if len(e.Argv) == 0 {
		return no
	}
	if program := path.Base(p[0]); !strings.Contains(program, "*") && program != path.Base(e.Argv[0]) && !slices.Contains(e.Unknown, 0) {
		return no // as most rules are about other programs
	}
	e.Argv = append([]string{path.Base(e.Argv[0])}, e.Argv[1:]...)
	p = append(commandPattern{path.Base(p[0])}, p[1:]...)
	return max(p.words(e, true), p.spread().words(e, true))
}

// spread lets a * at either end of a word reach over the words beside it, as
// whoever writes git push* expects.
func (p commandPattern) spread() (wide commandPattern) {
	for _, word := range p {
		if word != "*" && strings.HasPrefix(word, "*") {
			wide = append(wide, "*")
		}
		wide = append(wide, word)
		if word != "*" && strings.HasSuffix(word, "*") {
			wide = append(wide, "*")
		}
	}
	return wide
}

// words fills a table in which fit[i] says how well p[:i] fits the words so far.
func (p commandPattern) words(e abi.Effect, skipOptions bool) match {
	fit, next := make([]match, len(p)+1), make([]match, len(p)+1)
	fit[0] = yes
	p.skipStars(fit)
	unknown := make(map[int]bool, len(e.Unknown))
	for _, i := range e.Unknown {
		unknown[i] = true
	}
	for n, word := range e.Argv {
		clear(next)
		for i, want := range p {
			switch {
			case want == "*":
				next[i] = max(next[i], fit[i])
			case !unknown[n] && MatchName(want, word):
				next[i+1] = max(next[i+1], fit[i])
			}
		}
		if skipOptions && n > 0 && len(p) > 1 && (isOption(word) || n > 1 && takesValue(e.Argv[n-1])) {
			next[1] = max(next[1], fit[1])
		}
		if unknown[n] { // it may become no word, or any words
			for i := range next {
				next[i] = max(next[i], min(slices.Max(fit[:i+1]), maybe))
			}
		}
		fit, next = next, fit
		p.skipStars(fit)
	}
	return fit[len(p)]
}

// skipStars lets each * match no word.
func (p commandPattern) skipStars(fit []match) {
	for i, want := range p {
		if want == "*" {
			fit[i+1] = max(fit[i+1], fit[i])
		}
	}
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

func takesValue(word string) bool { return isOption(word) && !strings.Contains(word, "=") }
