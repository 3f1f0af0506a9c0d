package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/bridle/bridle/internal/base/lazy"
)

// word is one word of a command.
type word struct {
	// text has its quoting removed. An unknown word stands as it was written.
	text    string
	unknown bool
	// pattern is the word as a path: ~ and $HOME are filled in, and globs and
	// braces are live unless escaped. It is empty if that much is not known.
	pattern string
}

func known(text string) word   { return word{text: text, pattern: escape(text)} }
func unknown(text string) word { return word{text: text, unknown: true} }

var (
	special = lazy.Regexp(`[\\*?\[\]{},]`)
	// These match a backslash and what it escapes: outside quotes, in double
	// quotes, and in a here-document.
	bareEscape   = lazy.Regexp(`(?s)\\(.)`)
	quotedEscape = lazy.Regexp("\\\\([$`\\\\\"])")
	hereEscape   = lazy.Regexp("\\\\([$`\\\\])")
	// expands matches a glob, braces, or a ~ other than the user's own home.
	expands = lazy.Regexp(`(?s)[*?]|\[.*\]|\{.*(,|\.\.).*\}|^~[^/]`)
)

func escape(text string) string      { return special().ReplaceAllString(text, `\$0`) }
func unescape(pattern string) string { return bareEscape().ReplaceAllString(pattern, "$1") }

// speller builds a word from its parts.
type speller struct {
	home          string
	text, pattern strings.Builder
	bare          strings.Builder // the word with a _ for all that is quoted
	expanded      bool            // it holds an expansion
	opaque        bool            // and one whose value is not known
}

func (r *reader) word(w *syntax.Word) word {
	s := speller{home: r.rules.Workspace.Home}
	s.parts(w.Parts, false)
	if s.opaque {
		return unknown(r.written(w))
	}
	result := word{text: s.text.String(), pattern: s.pattern.String()}
	bare := s.bare.String()
	if bare == "~" || strings.HasPrefix(bare, "~/") {
		result.pattern = escape(s.home) + result.pattern[1:]
	}
	if s.expanded || expands().MatchString(bare) {
		result.text, result.unknown = r.written(w), true
	}
	return result
}

func (s *speller) parts(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			if quoted {
				s.quoted(quotedEscape().ReplaceAllString(p.Value, "$1"))
				continue
			}
			s.text.WriteString(unescape(p.Value))
			s.pattern.WriteString(p.Value)
			s.bare.WriteString(bareEscape().ReplaceAllString(p.Value, "_"))
		case *syntax.SglQuoted:
			text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}})
			// The library leaves \cX as it is, and bash does not.
			s.opaque = s.opaque || err != nil || p.Dollar && strings.Contains(p.Value, `\c`)
			s.quoted(text)
		case *syntax.DblQuoted:
			s.parts(p.Parts, true)
		case *syntax.ParamExp:
			s.expanded = true
			plain := p.Short || int(p.End().Offset()-p.Pos().Offset()) == len("${HOME}")
			s.opaque = s.opaque || !plain || p.Param == nil || p.Param.Value != "HOME"
			s.quoted(s.home)
		default:
			s.opaque = true
		}
	}
}

func (s *speller) quoted(text string) {
	s.text.WriteString(text)
	s.pattern.WriteString(escape(text))
	s.bare.WriteByte('_')
}

// assignments returns NAME=VALUE words, and the plain words that export and
// its kin take among them.
func (r *reader) assignments(assigns []*syntax.Assign) []word {
	words := make([]word, len(assigns))
	for i, a := range assigns {
		var value word
		if a.Value != nil {
			value = r.word(a.Value)
		}
		switch {
		case a.Name == nil:
			words[i] = value
		case value.unknown || a.Append || a.Index != nil || a.Array != nil:
			words[i] = unknown(r.written(a))
		case a.Naked:
			words[i] = known(a.Name.Value)
		default:
			words[i] = known(a.Name.Value + "=" + value.text)
		}
	}
	return words
}

var leadingTabs = lazy.Regexp(`(?m)^\t+`)

func (r *reader) hereDocument(redirect *syntax.Redirect) word {
	if redirect.Hdoc == nil {
		return known("")
	}
	text := redirect.Hdoc.Lit()
	if text == "" {
		return unknown("<<" + r.written(redirect.Word))
	}
	if !strings.ContainsAny(r.written(redirect.Word), `'"\`) {
		text = hereEscape().ReplaceAllString(text, "$1")
	}
	if redirect.Op == syntax.DashHdoc {
		text = leadingTabs().ReplaceAllString(text, "")
	}
	return word{text: text}
}

// joined returns words as the one line that eval makes of them.
func joined(words []word) word {
	var line word
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
		line.unknown = line.unknown || w.unknown
	}
	line.text = strings.Join(texts, " ")
	return line
}
