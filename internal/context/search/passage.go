package search

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/text/clip"
)

// Passage is a part of a text.
type Passage struct {
	// Heading is the headings that it stands under, joined by " > ".
	Heading string
	// Lines count from 1.
	FirstLine, LastLine int
	Text                string
}

// Cutter cuts a text into passages. A passage ends at a heading, at the first blank
// line after Enough bytes, or before it has more than Max. Cached indexes of
// knowledge count passages, so a change to where they end needs a new format there.
type Cutter struct {
	Enough, Max int
	// Headings says that the text may have headings, as in Markdown or reStructuredText.
	Headings bool
}

// Passages returns all of a text but the blank lines between passages, and the
// passages that lie wholly inside a private key.
func (c Cutter) Passages(text string) iter.Seq[Passage] {
	return func(yield func(Passage) bool) {
		o := outline{prose: c.Headings, afterBlank: true}
		var next Passage
		var key KeyTracker
		// The passage so far is text[start:end]. It has a body once it has more than headings.
		start, end, body := 0, 0, false
		flush := func() bool {
			next.Text, next.Heading = text[start:end], o.trail
			start, body = end, false
			return next.Text == "" || key.Read(next.Text) || yield(next)
		}
		for at, number := 0, 1; at < len(text); number++ {
			line, rest, _ := strings.Cut(text[at:], "\n")
			level, title, underline := o.read(line, rest)
			blank := strings.TrimSpace(line) == ""
			ends := level > 0 || blank && o.fence == "" && end-start >= c.Enough
			if body && ends && !flush() {
				return
			}
			o.enter(level, title)
			for !blank && line != "" {
				piece := line
				if len(line) > c.Enough {
					piece = Head(line, c.Max-c.Enough)
				}
				if at+len(piece)-start > c.Max && !flush() {
					return
				}
				if start == end {
					start, next.FirstLine = at, number
				}
				at += len(piece)
				line = line[len(piece):]
				end, next.LastLine = at, number
				body = body || level == 0 && !underline
			}
			at += len(line) + 1
		}
		flush()
	}
}

// outline follows the headings of a document, line by line.
type outline struct {
	prose bool
	// fence is the mark that opened the block of code, if the line is in one.
	fence                  string
	afterBlank, underlined bool
	titles                 [6]string
	trail                  string
}

// read returns the level of the heading on a line, or 0, and whether the line
// only underlines one.
func (o *outline) read(line, rest string) (level int, title string, underline bool) {
	text := strings.TrimSpace(line)
	afterBlank, underline := o.afterBlank, o.underlined
	o.afterBlank, o.underlined = text == "" || underline, false
	hashes := leading(line, "#")
	switch {
	case !o.prose || text == "" || underline:
	case o.fence != "":
		if strings.HasPrefix(text, o.fence) && leading(text, o.fence[:1]) == text {
			o.fence = ""
		}
	case strings.HasPrefix(text, "```") && !strings.Contains(strings.TrimLeft(text, "`"), "`"), strings.HasPrefix(text, "~~~") && afterBlank:
		o.fence = leading(text, text[:1])
	case hashes != "" && len(hashes) <= len(o.titles) && len(text) > len(hashes) && (text[len(hashes)] == ' ' || text[len(hashes)] == '\t'):
		o.afterBlank = true
		title = text[len(hashes):]
		if strings.HasSuffix(strings.TrimRight(title, "#"), " ") {
			title = strings.TrimRight(title, "#")
		}
		return len(hashes), title, false
	case afterBlank:
		below, _, _ := strings.Cut(rest, "\n")
		below = strings.TrimSpace(below)
		if len(below) >= 3 && leading(below, below[:1]) == below {
			level = strings.IndexByte("=-", below[0]) + 1
			o.underlined = level > 0
			return level, text, false
		}
	}
	return 0, "", underline
}

// leading returns the repeats of a character with which text starts.
func leading(text, char string) string { return text[:len(text)-len(strings.TrimLeft(text, char))] }

func (o *outline) enter(level int, title string) {
	const maxTitle = 100
	if level == 0 {
		return
	}
	o.titles[level-1] = strings.Join(strings.Fields(Head(title, maxTitle)), " ")
	clear(o.titles[level:])
	o.trail = strings.Join(slices.DeleteFunc(slices.Clone(o.titles[:]), func(t string) bool { return t == "" }), " > ")
}

// Head returns at most size bytes of the start of a line, and some if size is over 3.
// It splits a word only if that word fills them all: a hook sees one passage at a
// time, and would not recognise half of a secret.
func Head(line string, size int) string {
	if len(line) <= size {
		return line
	}
	size = len(clip.Head(line, size))
	half := size / 2
	if i := strings.LastIndex(line[half:size], "-----BEGIN "); i > 0 {
		return line[:half+i] // the mark has spaces
	}
	for _, from := range []int{half, 0} {
		for _, separators := range []string{" \t", ",;", `"'<>(){}[]&|`} {
			if i := strings.LastIndexAny(line[from:size], separators); i >= 0 {
				return line[:from+i+1]
			}
		}
		for end := size; end > from; end-- {
			if line[end-1] >= utf8.RuneSelf { // some scripts have no spaces
				return line[:end]
			}
		}
	}
	if i := strings.LastIndexAny(line[:size], ".:/"); i >= 0 { // some secrets have these
		return line[:i+1]
	}
	return line[:size]
}

// KeyTracker follows a text, piece by piece, into and out of its private keys. A hook
// recognises a key only by its BEGIN or END mark, so no piece may be shown without one.
type KeyTracker struct {
	// Open says that the text so far ends within a key.
	Open bool
}

// Read takes the next piece, and reports whether it lies within a key and has
// neither mark.
func (k *KeyTracker) Read(piece string) (bare bool) {
	const mark = "PRIVATE KEY"
	at := strings.LastIndex(piece, mark)
	if at >= 0 {
		k.Open = strings.HasPrefix(piece[max(strings.LastIndex(piece[:at], "-----"), 0):], "-----BEGIN ")
	}
	// A page may quote a BEGIN alone.
	if last := piece[strings.LastIndexByte(piece, '\n')+1:]; k.Open && strings.TrimSpace(last) != "" {
		k.Open = strings.Contains(last, mark) || hasBase64(last)
	}
	return k.Open && at < 0
}

func hasBase64(line string) bool {
	const shortest = 40
	run := 0
	for _, c := range []byte(line) {
		if letter := c | 0x20; 'a' <= letter && letter <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/' {
			run++
		} else {
			run = 0
		}
		if run == shortest {
			return true
		}
	}
	return false
}
