package files

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// change is an edit whose texts have LF line ends.
type change struct {
	from, to string
	all      bool
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// apply makes the change in a text with any line ends. It returns the result,
// and the lines of it at which the replacements start.
func (c change) apply(text string) (result string, lines []int, err error) {
	rest := strings.TrimPrefix(text, bom)
	view := toLF(rest)
	matches, err := c.find(view)
	if err != nil {
		return "", nil, err
	}
	// What both texts share is not touched, so it keeps its own line ends.
	head, tail := shared(c.from, c.to)
	removed, added := len(c.from)-head-tail, c.to[head:len(c.to)-tail]

	var out strings.Builder
	out.WriteString(text[:len(text)-len(rest)])
	lineEnd := firstLineEnd(rest, "\n")
	done, line := 0, 1
	for _, at := range matches {
		line += strings.Count(view[done:at], "\n")
		lines = append(lines, line)
		var kept, old string
		kept, rest = cutView(rest, at+head-done)
		old, rest = cutView(rest, removed)
		out.WriteString(kept)
		lineEnd = lastLineEnd(kept, lineEnd)
		writeLike(&out, added, old, lineEnd)
		line += strings.Count(c.to[:len(c.to)-tail], "\n")
		done = at + head + removed
		if out.Len()+len(rest) > maxChanged {
			return "", nil, errTooLarge
		}
	}
	out.WriteString(rest)
	return out.String(), lines, nil
}

func (c change) addsOnlyASCII() bool {
	head, tail := shared(c.from, c.to)
	return !strings.ContainsFunc(c.to[head:len(c.to)-tail], func(r rune) bool { return r > unicode.MaxASCII })
}

// find returns the offsets at which to replace, or says why there are none.
func (c change) find(view string) ([]int, error) {
	var matches []int
	for at := 0; ; {
		i := strings.Index(view[at:], c.from)
		if i < 0 {
			break
		}
		matches = append(matches, at+i)
		at += i + len(c.from)
	}
	if len(matches) == 0 {
		return nil, c.miss(view)
	}
	if last := strings.LastIndex(view, c.from); !c.all && len(matches) == 1 && last != matches[0] {
		matches = append(matches, last) // it overlaps the first
	}
	if c.all || len(matches) == 1 {
		return matches, nil
	}
	lines, done, line := make([]int, len(matches)), 0, 1
	for i, at := range matches {
		line += strings.Count(view[done:at], "\n")
		lines[i], done = line, at
	}
	return nil, fmt.Errorf("old_text matches %d times, at lines %s; add nearby lines to pick one, or set replace_all",
		len(matches), listFirst(lines, 10, strconv.Itoa))
}

// shared returns how many bytes two texts share at their start, and how many
// more at their end.
func shared(a, b string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// cutView cuts text after n bytes, counting a CRLF as one.
func cutView(text string, n int) (before, after string) {
	at := 0
	for range n {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return text[:at], text[at:]
}

// writeLike writes text with the line ends of old, one for one. Further lines
// end as the last of those did, or in lineEnd.
func writeLike(out *strings.Builder, text, old, lineEnd string) {
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		out.WriteString(line)
		if ended {
			lineEnd = firstLineEnd(old, lineEnd)
			_, old, _ = strings.Cut(old, "\n")
			out.WriteString(lineEnd)
		}
	}
}

func firstLineEnd(text, otherwise string) string {
	return lastLineEnd(text[:strings.IndexByte(text, '\n')+1], otherwise)
}

func lastLineEnd(text, otherwise string) string {
	switch i := strings.LastIndexByte(text, '\n'); {
	case i < 0:
		return otherwise
	case i > 0 && text[i-1] == '\r':
		return "\r\n"
	}
	return "\n"
}
