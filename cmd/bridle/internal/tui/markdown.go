package tui

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/text/clip"
)

// What is redrawn for each chunk is bounded: a longer line or table is shown in parts.
const (
	longestLine  = 4 << 10
	longestTable = 100
)

// speech is the margin of what the model says.
const speech = render.MarkSpeech + " "

// markdown draws a text as it streams. A line is final once it has ended, and a
// table once the line after it has.
type markdown struct {
	safe    render.Stream
	partial string
	// fence opened the block of code that the text is in, at fenceIndent.
	fence       string
	fenceIndent int
	table       []string
	// gap says that a blank line is due before the next one.
	begun, gap bool
}

// write returns the lines that delta has made final.
func (m *markdown) write(c canvas, delta string) (lines []string) {
	m.partial += m.safe.Next(delta)
	for {
		head := clip.Head(m.partial, longestLine)
		end, skip := strings.IndexByte(head, '\n'), 1
		if end < 0 && len(m.partial) <= longestLine {
			return lines
		}
		if end < 0 {
			end = strings.LastIndexByte(head, ' ')
			if end <= 0 {
				end, skip = len(head), 0
			}
		}
		lines = append(lines, m.line(c, m.partial[:end])...)
		m.partial = m.partial[end+skip:]
	}
}

// end returns the rest, and makes m ready for another text.
func (m *markdown) end(c canvas) []string {
	m.partial += m.safe.End()
	lines := m.tail(c)
	*m = markdown{}
	return lines
}

// tail returns the lines that are not final, as they stand.
func (m *markdown) tail(c canvas) (lines []string) {
	draft := *m
	draft.table = slices.Clip(m.table)
	if m.partial != "" {
		lines = draft.line(c, m.partial)
	}
	return append(lines, draft.endTable(c)...)
}

// drawMarkdown draws a whole text.
func drawMarkdown(c canvas, text string) []string {
	var m markdown
	return append(m.write(c, text), m.end(c)...)
}

func (m *markdown) line(c canvas, line string) []string {
	text := strings.TrimLeft(line, " \t")
	indent := len(line) - len(text)
	if m.fence != "" {
		if strings.HasPrefix(text, m.fence) && strings.Trim(text, m.fence[:1]+" ") == "" {
			m.fence, m.gap = "", true
			return nil
		}
		return m.spaced(c.verbatim(gutter(plain.of(speech+"  ")), code(line[min(indent, m.fenceIndent):])...))
	}
	if strings.HasPrefix(text, "|") && len(m.table) < longestTable {
		m.table = append(m.table, text)
		return nil
	}
	lines := m.endTable(c)
	switch fence := leading(text, "`~"); {
	case text == "":
		m.gap = true
	case text[0] == '|':
		m.table = []string{text}
	case len(fence) >= 3 && !strings.Contains(text[len(fence):], "`"):
		m.fence, m.fenceIndent, m.gap = fence, indent, true
	default:
		lines = append(lines, m.spaced(block(c, min(indent, c.width/4), strings.TrimRight(text, " ")))...)
	}
	return lines
}

// spaced puts any blank line that is due before lines.
func (m *markdown) spaced(lines []string) []string {
	if m.begun && m.gap {
		lines = slices.Insert(lines, 0, "")
	}
	m.begun, m.gap = true, false
	return lines
}

// leading returns the run of one of the characters with which text starts.
func leading(text, characters string) string {
	if text == "" || !strings.Contains(characters, text[:1]) {
		return ""
	}
	return text[:len(text)-len(strings.TrimLeft(text, text[:1]))]
}

// block draws a heading, a rule, a quotation, an item or a line of a paragraph.
func block(c canvas, indent int, text string) []string {
	pad := plain.of(speech + strings.Repeat(" ", indent))
	word, rest, _ := strings.Cut(text, " ")
	number := strings.TrimRight(word, ".)")
	switch solid := strings.ReplaceAll(text, " ", ""); {
	case c.color && rest != "" && len(word) <= 6 && leading(word, "#") == word:
		if len(word) <= 2 {
			return c.prose(hanging(pad), inline(c, strong+accent, rest)...)
		}
		return c.prose(hanging(pad), inline(c, strong, rest)...)
	case len(solid) >= 3 && leading(solid, "-*_") == solid:
		return []string{c.clip(pad, quiet.of(strings.Repeat("─", min(c.room(len(pad.text)), 40))))}
	case text[0] == '>':
		return c.prose(gutter(pad, quiet.of("▎ ")), inline(c, italic, strings.TrimLeft(text, "> "))...)
	case word == "-" || word == "*" || word == "+":
		mark := "• "
		if task, ok := strings.CutPrefix(rest, "[ ] "); ok {
			mark, rest = "☐ ", task
		} else if task, ok := strings.CutPrefix(rest, "[x] "); ok {
			mark, rest = "☑ ", task
		}
		return c.prose(hanging(pad, quiet.of(mark)), inline(c, plain, rest)...)
	case len(word) == len(number)+1 && number != "" && len(number) <= 3 && strings.Trim(number, "0123456789") == "":
		return c.prose(hanging(pad, quiet.of(word+" ")), inline(c, plain, rest)...)
	}
	return c.prose(hanging(pad), inline(c, plain, text)...)
}

func (m *markdown) endTable(c canvas) []string {
	rows := m.table
	m.table = nil
	if len(rows) == 0 {
		return nil
	}
	return m.spaced(table(c, rows))
}
