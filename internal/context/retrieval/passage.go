package retrieval

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/context/search"
	"github.com/bridle/bridle/internal/context/search/terms"
)

const (
	// span is how many neighbouring lines count as one place, and lead how many
	// more are shown before them.
	span, lead = 10, 2
	// maxLine and maxPassage bound what is shown, in bytes.
	maxLine, maxPassage = 800, 1600
)

// Hit is a file that matches, and its best passage.
type Hit struct {
	// Path is relative to the workspace's root, with forward slashes.
	Path string
	// Line is the number of the first of Lines.
	Line  int
	Lines []string

	score float64
}

// show returns the hit as the model reads it, under the given name.
func (h Hit) show(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		name = strconv.Quote(name)
	}
	return fmt.Sprintf("%s:%d-%d\n%s\n", name, h.Line, h.Line+len(h.Lines)-1, strings.Join(h.Lines, "\n"))
}

// hit finds a candidate's best passage. A file scores higher if the query's
// terms stand together in it.
func (q query) hit(c candidate, text string) Hit {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	at, worth := min(c.line, len(lines))-1, 0.0
	if c.line == 0 {
		at, worth = q.densest(lines)
	}
	from := at
	for from > 0 && from > at-lead && len(lines[from-1]) < maxLine/4 && strings.TrimSpace(lines[from-1]) != "" {
		from--
	}
	// Never start inside a private key: a hook recognises one by its first line.
	if start := keyStart(lines, from); start < from {
		from, at = start, start
	}
	h := Hit{Path: c.path, Line: from + 1, score: (c.score + passageWeight*worth) * c.prior}
	size := 0
	for _, line := range lines[from:min(at+span, len(lines))] {
		if len(line) > maxLine {
			line = strings.TrimRight(search.Head(line, maxLine), " \t") + "…"
		}
		size += len(line)
		if size > maxPassage {
			break
		}
		h.Lines = append(h.Lines, strings.Clone(line))
	}
	return h
}

// densest returns the start of the span that holds most of the query, and the
// weight of its terms. For an identifier it is the declaration, if there is one.
func (q query) densest(lines []string) (at int, worth float64) {
	found, best := terms.Find(lines, q.terms), 0.0
	for i, here := range found {
		if here == 0 {
			continue
		}
		if q.identifier && terms.Whole(declaredBy(lines[i])) == q.terms[0] {
			return i, q.weights[0]
		}
		var all uint64
		var uses int
		for _, line := range found[i:min(i+span, len(found))] {
			all |= line
			uses += bits.OnesCount64(line)
		}
		var weight float64
		for ; all != 0; all &= all - 1 {
			weight += q.weights[bits.TrailingZeros64(all)]
		}
		if score := weight + float64(uses)/1000; score > best {
			at, worth, best = i, weight, score
		}
	}
	return at, worth
}

// keyStart returns the start of the private key in which a line lies, or else that line.
func keyStart(lines []string, line int) int {
	var key search.KeyTracker
	start := 0
	for i, text := range lines[:line] {
		if !key.Open {
			start = i
		}
		key.Read(text)
	}
	if key.Open {
		return start
	}
	return line
}
