package tui

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/lazy"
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

// table aligns the rows of a table, and wraps its widest columns until it fits.
func table(c canvas, source []string) (lines []string) {
	const between, narrowest = 2, 6
	isRule := func(row string) bool { return strings.Contains(row, "-") && strings.Trim(row, "|-: ") == "" }
	var widths []int
	rows := make([][][]cell, len(source))
	for i, row := range source {
		l := plain
		if isRule(row) {
			continue
		} else if i+1 < len(source) && isRule(source[i+1]) {
			l = strong
		}
		// No text holds a control character by now, so one can stand in for a bar.
		row = strings.ReplaceAll(strings.TrimSpace(row), `\|`, "\x00")
		for j, field := range strings.Split(strings.TrimSuffix(row[1:], "|"), "|") {
			content := cells(inline(c, l, strings.ReplaceAll(strings.TrimSpace(field), "\x00", "|"))...)
			rows[i] = append(rows[i], content)
			if j == len(widths) {
				widths = append(widths, 1)
			}
			widths[j] = min(max(widths[j], widthOf(content)), c.width)
		}
	}
	excess := -between - c.room(len(speech))
	for _, width := range widths {
		excess += width + between
	}
	for ; excess > 0 && slices.Max(widths) > narrowest; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, row := range rows {
		if excess > 0 || widths == nil {
			lines = append(lines, c.prose(hanging(plain.of(speech)), plain.of(source[i]))...)
			continue
		}
		var columns [][][]cell
		for j, width := range widths {
			switch {
			case row == nil:
				columns = append(columns, [][]cell{cells(quiet.of(strings.Repeat("─", width)))})
			case j < len(row):
				columns = append(columns, fold(row[j], width, true))
			}
		}
		for y := 0; slices.ContainsFunc(columns, func(column [][]cell) bool { return y < len(column) }); y++ {
			line, edge := cells(plain.of(speech)), len(speech)
			for j, column := range columns {
				if y < len(column) {
					line = slices.Concat(line, cells(plain.of(strings.Repeat(" ", max(edge-widthOf(line), 0)))), column[y])
				}
				edge += widths[j] + between
			}
			lines = append(lines, c.paint(line))
		}
	}
	return lines
}
