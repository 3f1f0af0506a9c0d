package guest

import (
	"strings"
	"unicode"
)

// How much of one call's log is shown.
const (
	shownLines = 1000
	shownBytes = 64 << 10
)

// A log shows what a guest prints and logs in one call, a line at a time.
type log struct {
	show         func(line string) // nil if nobody reads it, or no more is shown
	lines, bytes int
}

func (l *log) write(text string) {
	for line := range strings.Lines(text) {
		if l.show == nil {
			return
		}
		room := shownBytes - l.bytes
		if l.lines < shownLines && room > 0 {
			l.show(strings.TrimRight(strings.Map(printable, line[:min(len(line), room)]), " "))
		}
		l.lines++
		l.bytes += len(line)
		if l.lines > shownLines || l.bytes > shownBytes {
			l.show("(the rest of this call's log is left out)")
			l.show = nil
		}
	}
}

func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return ' '
	}
	return r
}
