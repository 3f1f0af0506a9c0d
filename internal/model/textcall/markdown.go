package textcall

import (
	"cmp"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

// A Markdown parser is no help here: it would take a call for HTML, and find
// code in the call's own arguments.

var (
	// fence matches the line that opens a block of code, also in a list's item.
	fence = lazy.Regexp("^[ \t]*(?:[-*+] +|\\d+[.)] +)?(?:(`{3,})[^`]*$|(~{3,}))")
	// quotedLine matches a line of indented code or of a block quote.
	quotedLine = lazy.Regexp(`^(?: {4}| *\t| *>)`)
	// inLine matches a run of backticks, and what may open a call or an HTML element for code.
	inLine = lazy.Regexp("`+|<code>|<pre>|" + openCall + "|" + openFunction)
)

// nextOpener returns where the next call may begin outside code and quotes, or -1.
// No code is open at from.
func nextOpener(text string, from int) int {
	if !strings.Contains(text[from:], openCall) && !strings.Contains(text[from:], openFunction) {
		return -1
	}
	for at := from; at < len(text); {
		if at == 0 || text[at-1] == '\n' {
			if n := quotedBlock(text[at:]); n > 0 {
				at += n
				continue
			}
		}
		line := firstLine(text[at:])
		match := inLine().FindStringIndex(line)
		if match == nil {
			at += len(line)
			continue
		}
		start, mark := at+match[0], line[match[0]:match[1]]
		at += match[1]
		switch mark {
		case openCall, openFunction:
			if startsLine(text, start) || looksLikeCall().MatchString(text[start:]) {
				return start
			}
		case "<code>", "<pre>":
			at += closedBy(text[at:], "</"+mark[1:])
		default:
			paragraph, _, _ := strings.Cut(text[at:], "\n\n")
			at += closedBy(paragraph, mark)
		}
	}
	return -1
}

// quotedBlock returns the length of the code block or quoted line with which text begins, or 0.
func quotedBlock(text string) int {
	first := firstLine(text)
	match := fence().FindStringSubmatch(first)
	if match == nil {
		if quotedLine().MatchString(first) {
			return len(first)
		}
		return 0
	}
	mark, length := match[1]+match[2], len(first)
	for line := range strings.Lines(text[length:]) {
		length += len(line)
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, mark) && strings.Trim(line, mark[:1]) == "" {
			break
		}
	}
	return length
}

// closedBy returns the length of text up to and with its first closer, or 0 if it has none.
func closedBy(text, closer string) int {
	i := strings.Index(text, closer)
	if i < 0 {
		return 0
	}
	return i + len(closer)
}

// firstLine includes the line's end.
func firstLine(text string) string {
	return text[:cmp.Or(closedBy(text, "\n"), len(text))]
}
