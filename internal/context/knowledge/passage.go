package knowledge

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/context/search/excerpt"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

const (
	// A passage ends at a heading, at the first blank line after enough bytes, or
	// before it has more than maxPassage.
	enough, maxPassage = 900, 1600
	maxTitle           = 100
)

// Passage is a part of a document, and where it is from.
type Passage struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	File    string `json:"path"`
	// Heading is the headings that it stands under, joined by " > ".
	Heading string `json:"heading,omitempty"`
	// Lines count from 1.
	FirstLine int    `json:"first_line"`
	LastLine  int    `json:"last_line"`
	Text      string `json:"text"`
	// Relevance lies between 0 and 1.
	Relevance float64 `json:"relevance"`
}

// Citation returns ID@VERSION FILE:LINES (HEADING).
func (p Passage) Citation() string {
	text := fmt.Sprintf("%s@%s %s:%d-%d", p.ID, p.Version, p.File, p.FirstLine, p.LastLine)
	if p.Heading != "" {
		text += " (" + p.Heading + ")"
	}
	return text
}

// String returns the passage as the model reads it.
func (p Passage) String() string { return "[" + p.Citation() + "]\n" + p.Text }

// passages cuts a document up. To change where it cuts, raise indexFormat.
func passages(p *Package, d knowledgefile.Document) iter.Seq[Passage] {
	return func(yield func(Passage) bool) {
		text := string(d.Text)
		o := outline{prose: slices.Contains(proseExtensions, strings.ToLower(path.Ext(d.Path))), afterBlank: true}
		next := Passage{ID: p.ID, Version: p.Version, File: d.Path}
		// The passage so far is text[start:end]. It has a body once it has more than headings.
		start, end, body := 0, 0, false
		var key excerpt.Key
		flush := func() bool {
			next.Text, next.Heading = text[start:end], o.trail
			start, body = end, false
			return next.Text == "" || key.Read(next.Text) || yield(next)
		}
		for at, number := 0, 1; at < len(text); number++ {
			line, rest, _ := strings.Cut(text[at:], "\n")
			level, title, underline := o.read(line, rest)
			blank := strings.TrimSpace(line) == ""
			if body && (level > 0 || blank && o.fence == "" && end-start >= enough) && !flush() {
				return
			}
			o.enter(level, title)
			for !blank && line != "" {
				piece := excerpt.Head(line, maxPassage-enough)
				if len(line) <= enough {
					piece = line
				}
				if at+len(piece)-start > maxPassage && !flush() {
					return
				}
				if start == end {
					start, next.FirstLine = at, number
				}
				at, line = at+len(piece), line[len(piece):]
				end, next.LastLine, body = at, number, body || level == 0 && !underline
			}
			at += len(line) + 1
		}
		flush()
	}
}

// proseExtensions are those of files that have headings. Elsewhere # starts a comment.
var proseExtensions = []string{".md", ".markdown", ".mdx", ".txt", ".rst", ""}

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
	switch hashes := run(line, "#"); {
	case !o.prose || text == "" || underline:
	case o.fence != "":
		if strings.HasPrefix(text, o.fence) && run(text, o.fence[:1]) == text {
			o.fence = ""
		}
	case strings.HasPrefix(text, "```") && !strings.Contains(strings.TrimLeft(text, "`"), "`"), strings.HasPrefix(text, "~~~") && afterBlank:
		o.fence = run(text, text[:1])
	case hashes != "" && len(hashes) <= len(o.titles) && len(text) > len(hashes) && (text[len(hashes)] == ' ' || text[len(hashes)] == '\t'):
		o.afterBlank = true
		if title = text[len(hashes):]; strings.HasSuffix(strings.TrimRight(title, "#"), " ") {
			title = strings.TrimRight(title, "#")
		}
		return len(hashes), title, false
	case afterBlank:
		below, _, _ := strings.Cut(rest, "\n")
		if below = strings.TrimSpace(below); len(below) >= 3 && run(below, below[:1]) == below {
			level = strings.IndexByte("=-", below[0]) + 1
			o.underlined = level > 0
			return level, text, false
		}
	}
	return 0, "", underline
}

// run returns the repeats of a character with which text starts.
func run(text, char string) string { return text[:len(text)-len(strings.TrimLeft(text, char))] }

func (o *outline) enter(level int, title string) {
	if level == 0 {
		return
	}
	o.titles[level-1] = strings.Join(strings.Fields(excerpt.Head(title, maxTitle)), " ")
	clear(o.titles[level:])
	o.trail = strings.Join(slices.DeleteFunc(slices.Clone(o.titles[:]), func(t string) bool { return t == "" }), " > ")
}
