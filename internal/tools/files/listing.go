package files

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxOutput keeps a result, with its notes, under the size at which it would spill.
const maxOutput = 48_000

// listing is a result's lines, bounded in number and in size.
type listing struct {
	strings.Builder
	most, lines int
	// full says that a line was left out.
	full bool
}

// add appends a line, and reports whether there was room for it.
func (l *listing) add(line string) bool {
	line = strings.ToValidUTF8(line, "\ufffd")
	if l.full = l.full || l.lines == l.most || l.Len()+len(line) >= maxOutput; l.full {
		return false
	}
	l.lines++
	l.WriteString(line)
	l.WriteByte('\n')
	return true
}

// note appends a remark that is not one of the lines.
func (l *listing) note(format string, args ...any) { fmt.Fprintf(l, "["+format+"]\n", args...) }

// window returns about size bytes of a line from the given offset, and marks
// what it leaves out.
func window[Text string | []byte](line Text, from, size int) string {
	from = max(0, min(from, len(line)-size))
	to := min(from+size, len(line))
	text := string(line[runeStart(line, from):runeStart(line, to)])
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}

// runeStart moves an offset back to the start of the character that it is in.
func runeStart[Text string | []byte](text Text, at int) int {
	for i := at; at < len(text) && i >= 0 && i > at-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return at
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
