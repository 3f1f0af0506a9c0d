package tui

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/base/lazy"
)

// inline reads the emphasis, code and links in a line of Markdown. A mark that
// nothing closes is text.
func inline(c canvas, l look, text string) (spans []span) {
	start := 0
	for i := 0; i < len(text); {
		found, size := markup(c, l, text[:i], text[i:])
		if found != nil {
			spans = append(append(spans, l.of(text[start:i])), found...)
			start = i + size
		}
		i += size
	}
	return append(spans, l.of(text[start:]))
}

// markup returns the spans of the markup with which text starts, if it does,
// and how many bytes to pass over.
func markup(c canvas, l look, before, text string) ([]span, int) {
	mark := leading(text, "`*_~")
	rest := text[len(mark):]
	switch {
	case text[0] == '\\' && len(text) > 1 && strings.ContainsAny(text[1:2], "\\`*_~[]#|<>"):
		return []span{l.of(text[1:2])}, 2
	case text[0] == '[':
		// The address is always shown, since the label could say anything.
		label, after, _ := strings.Cut(text[1:], "]")
		if address, _, closed := strings.Cut(after, ")"); closed && after[0] == '(' && !strings.Contains(address, " ") && !endsInWord(before) {
			return append(inline(c, l+underlined, label), quiet.of(" "+address+")")), len(label) + len(address) + 3
		}
	case mark == "":
	case mark[0] == '`':
		if inner, _, closed := strings.Cut(rest, mark); closed {
			size := len(inner) + 2*len(mark)
			if !c.color {
				inner = text[:size]
			}
			return []span{(l + active).of(inner)}, size
		}
	default:
		if end := closing(before, mark, rest); end > 0 {
			return inline(c, l+emphasis[mark], rest[:end]), end + 2*len(mark)
		}
	}
	return nil, max(len(mark), 1)
}

var emphasis = map[string]look{"*": italic, "_": italic, "**": strong, "***": strong + italic, "~~": strikethrough}

// closing returns where in rest an emphasis ends, or 0. Names such as
// snake_case and __init__, and products such as 2*x*y, are none.
func closing(before, mark, rest string) int {
	single := len(mark) == 1
	if emphasis[mark] == plain || rest == "" || rest[0] == ' ' || single && endsInWord(before) {
		return 0
	}
	for i := 1; i < len(rest); {
		run := leading(rest[i:], mark[:1])
		next, _ := utf8.DecodeRuneInString(rest[i+len(run):])
		if run == mark && rest[i-1] != ' ' && (!single || !inWord(next)) {
			return i
		}
		i += max(len(run), 1)
	}
	return 0
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func endsInWord(text string) bool {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r < utf8.RuneSelf && inWord(r)
}

// tokens matches a comment, a string or a keyword, as most languages spell them.
var tokens = lazy.Regexp(`((?:^|\s)(?://|# ).*)|("(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*'\B)|` +
	`\b(async|await|break|case|class|const|continue|def|defer|elif|else|enum|export|fn|for|func|function|if|impl|import|` +
	`interface|let|package|pub|range|return|struct|switch|try|type|var|while)\b`)

// code colours a line of code.
func code(line string) (spans []span) {
	start := 0
	for _, at := range tokens().FindAllStringSubmatchIndex(line, -1) {
		l := accent
		if at[2] >= 0 {
			l = quiet
		} else if at[4] >= 0 {
			l = good
		}
		spans, start = append(spans, plain.of(line[start:at[0]]), l.of(line[at[0]:at[1]])), at[1]
	}
	return append(spans, plain.of(line[start:]))
}
