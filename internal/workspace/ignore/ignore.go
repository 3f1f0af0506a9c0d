// Package ignore matches paths against the patterns of .gitignore files.
package ignore

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

// List holds the patterns that apply in one folder. It never changes, and nil
// ignores nothing.
type List struct {
	outer    *List
	dir      string
	patterns []pattern
}

// With returns l and the patterns in text, which take precedence. They belong
// to dir: "" for the top folder, or else a path that ends in a slash.
func (l *List) With(dir, text string) *List {
	inner := &List{outer: l, dir: dir}
	for line := range strings.SplitSeq(text, "\n") {
		if p, ok := parse(line); ok {
			inner.patterns = append(inner.patterns, p)
		}
	}
	return inner
}

// Ignores reports whether the last pattern that matches a path excludes it.
// The folders above the path are not looked at: a walk stops at those.
func (l *List) Ignores(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; l != nil; l = l.outer {
		rest, under := strings.CutPrefix(path, l.dir)
		if !under {
			continue
		}
		for _, p := range slices.Backward(l.patterns) {
			subject := name
			if p.anchored {
				subject = rest
			}
			if (isDir || !p.dirOnly) && strings.Contains(subject, p.literal) && p.glob.MatchString(subject) {
				return !p.negated
			}
		}
	}
	return false
}

type pattern struct {
	negated, dirOnly, anchored bool
	// glob is a regular expression, so that no pattern takes exponential time.
	glob *regexp.Regexp
	// literal is part of every match, and rules most paths out quickly.
	literal string
}

// parse reads one line. As in git, a malformed pattern matches nothing.
func parse(line string) (p pattern, ok bool) {
	trimmed := strings.TrimRight(line, " ")
	if escapes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); escapes%2 == 1 && trimmed != line {
		trimmed += " "
	}
	line, p.negated = strings.CutPrefix(trimmed, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	if line == "" || trimmed[0] == '#' {
		return p, false
	}
	expr, literal, ok := translate(line)
	glob, err := regexp.Compile(`(?s)^` + expr + `$`)
	p.glob, p.literal = glob, literal
	return p, ok && err == nil
}

// token is an escape, a run of stars, a class, or any other character.
var token = lazy.Regexp(`(?s)\\.|\*+/?|\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|.`)

// translate turns a glob into a regular expression, and finds its longest literal.
func translate(glob string) (expr, longest string, ok bool) {
	var out strings.Builder
	var run []byte
	for _, at := range token().FindAllStringIndex(glob, -1) {
		t := glob[at[0]:at[1]]
		doubleStar := strings.HasPrefix(t, "**") && (at[0] == 0 || glob[at[0]-1] == '/')
		switch {
		case t == "[" || t == `\`:
			return "", "", false
		case doubleStar && strings.HasSuffix(t, "/"):
			out.WriteString(`(?:.*/)?`)
		case doubleStar && at[1] == len(glob):
			out.WriteString(`.*`)
		case t[0] == '*':
			out.WriteString(`[^/]*` + strings.TrimLeft(t, "*"))
		case t == "?":
			out.WriteString(`[^/]`)
		case t[0] == '[':
			out.WriteString(class(t[1 : len(t)-1]))
		default:
			t = strings.TrimPrefix(t, `\`)
			out.WriteString(regexp.QuoteMeta(t))
			run = append(run, t...)
			if len(run) > len(longest) {
				longest = string(run)
			}
			continue
		}
		run = run[:0]
	}
	return out.String(), longest, true
}

var member = lazy.Regexp(`(?s)\[:[a-z]+:\]|\\.|.`)

// class translates what stands between the brackets of a character class.
func class(members string) string {
	negated := strings.HasPrefix(members, "!") || strings.HasPrefix(members, "^")
	if negated {
		members = members[1:]
	}
	members = member().ReplaceAllStringFunc(members, func(m string) string {
		if strings.HasPrefix(m, "[:") || m == `\-` {
			return m
		}
		return regexp.QuoteMeta(strings.TrimPrefix(m, `\`))
	})
	if negated {
		return "[^" + members + `\x2f]`
	}
	return "[" + members + "]"
}
