package files

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/text/clip"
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
	l.full = l.full || l.lines == l.most || l.Len()+len(line) >= maxOutput
	if l.full {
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
func window(line string, from, size int) string {
	from = max(0, min(from, len(line)-size))
	to := min(from+size, len(line))
	text := clip.Head(line, to)[len(clip.Head(line, from)):]
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}

// listFirst spells the first few items, with commas between them.
func listFirst[Item any](items []Item, most int, spell func(Item) string) string {
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, spell(item))
	}
	if len(items) > most {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
