package tui

import (
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

// look is a list of SGR parameters. Only the terminal's own sixteen colours are
// used, so that the user's theme holds, light or dark.
type look string

const (
	plain         look = ""
	strong        look = ";1"
	quiet         look = ";2"
	italic        look = ";3"
	underlined    look = ";4"
	strikethrough look = ";9"
	bad           look = ";31"
	good          look = ";32"
	warn          look = ";33"
	accent        look = ";35"
	active        look = ";36"
)

var looks = map[render.Tone]look{
	render.Quiet: quiet, render.Strong: strong, render.Active: active, render.Good: good, render.Warn: warn, render.Bad: bad,
}

// span is text in one look. The text may be anybody's.
type span struct {
	look look
	text string
}

func (l look) of(text string) span { return span{l, text} }

// cell is one character as it is shown.
type cell struct {
	span
	// width is in columns, and size in bytes of the text that it came from.
	width, size int
}

// cells is the only way to the screen, and spells out every control character.
func cells(spans ...span) (all []cell) {
	for _, s := range spans {
		for text := s.text; text != ""; {
			c := firstCell(text)
			c.look, text = s.look, text[c.size:]
			all = append(all, c)
		}
	}
	return all
}

func firstCell(text string) cell {
	const tab = "    "
	switch b := text[0]; {
	case b == '\t':
		return cell{plain.of(tab), len(tab), 1}
	case b >= ' ' && b <= '~' && (len(text) == 1 || text[1] <= '~'):
		return cell{plain.of(text[:1]), 1, 1}
	}
	cluster, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	shown := render.Line(cluster)
	// Terminals measure emoji in either way.
	return cell{plain.of(shown), max(ansi.StringWidth(shown), ansi.StringWidthWc(shown)), len(cluster)}
}

func widthOf(row []cell) (width int) {
	for _, c := range row {
		width += c.width
	}
	return width
}

// showInvisible also spells out the characters that take no room, for text that a
// person is to judge.
func showInvisible(text string) string {
	return render.Escape(text, func(r rune) bool {
		return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r != ' ' && unicode.Is(unicode.Zs, r)
	})
}

// fold cuts a line into at least one row. With words, it cuts after a space or
// before a wide character where it can, and a last space may overhang.
func fold(line []cell, width int, words bool) (rows [][]cell) {
	start, cut, used := 0, 0, 0
	for i, c := range line {
		if words && i > 0 && (line[i-1].text == " " || c.width == 2 && !strings.ContainsAny(c.text, "，。、；：！？）」』")) {
			cut = i
		}
		overhangs := words && c.text == " " && used <= width
		for used+c.width > width && i > start && !overhangs {
			if cut <= start {
				cut = i
			}
			rows, start, used = append(rows, line[start:cut]), cut, widthOf(line[cut:i])
		}
		used += c.width
	}
	return append(rows, line[start:])
}

// canvas turns spans into lines that fit the screen. It wraps them itself, so
// that no text can put itself in the first column, where the marks are.
type canvas struct {
	width int
	color bool
}

// room is how many columns are left beside a margin. The last column stays
// free, for the cursor or a space.
func (c canvas) room(margin int) int { return max(c.width-margin-1, 2) }

func (c canvas) paint(rows ...[]cell) string {
	var out strings.Builder
	current := plain
	for _, row := range rows {
		for _, cell := range row {
			if c.color && cell.look != current {
				current = cell.look
				out.WriteString("\x1b[0" + string(current) + "m")
			}
			out.WriteString(cell.text)
		}
	}
	if current != plain {
		out.WriteString("\x1b[0m")
	}
	return strings.TrimRight(out.String(), " ")
}

// margin is what stands before the first row of a line, and before the others.
type margin struct{ first, rest []cell }

// hanging has its spans before the first row, and spaces before the others.
func hanging(spans ...span) margin {
	first := cells(spans...)
	return margin{first, cells(plain.of(strings.Repeat(" ", widthOf(first))))}
}

// gutter has its spans before every row.
func gutter(spans ...span) margin { return margin{cells(spans...), cells(spans...)} }

// prose wraps a line between words.
func (c canvas) prose(m margin, spans ...span) []string { return c.wrap(m, true, spans) }

// verbatim wraps a line at the edge.
func (c canvas) verbatim(m margin, spans ...span) []string { return c.wrap(m, false, spans) }

func (c canvas) wrap(m margin, words bool, spans []span) (lines []string) {
	for _, row := range fold(cells(spans...), c.room(widthOf(m.first)), words) {
		lines, m.first = append(lines, c.paint(m.first, row)), m.rest
	}
	return lines
}

// clip gives one row, and marks the cut.
func (c canvas) clip(spans ...span) string {
	line := cells(spans...)
	if widthOf(line) <= c.room(0) {
		return c.paint(line)
	}
	return c.paint(fold(line, c.room(1), false)[0], cells(quiet.of("…")))
}

// text wraps a text of several lines, with the first margin on the first alone.
func (c canvas) text(m margin, l look, text string) (lines []string) {
	for line := range strings.SplitSeq(strings.Trim(render.Text(text), "\n"), "\n") {
		lines, m.first = append(lines, c.prose(m, l.of(line))...), m.rest
	}
	return lines
}

// columns is text for lines that may be the rows of a table. A last column wraps
// within itself, or goes below the others if that would leave it too little room.
func (c canvas) columns(m margin, text string) (lines []string) {
	const narrowest = 24
	for line := range strings.Lines(strings.Trim(render.Text(text), "\n")) {
		line = strings.TrimRight(line, " \n")
		head, last := "", line
		if i := strings.LastIndex(line, "  "); i >= 0 {
			head, last = line[:i+2], line[i+2:]
		}
		lead := slices.Concat(m.first, cells(plain.of(head)))
		if width := widthOf(lead); head != "" && c.room(width) < min(narrowest, widthOf(cells(plain.of(last)))) {
			lines = append(lines, c.prose(m, plain.of(strings.TrimRight(head, " ")))...)
			lead = slices.Concat(m.rest, cells(plain.of("    ")))
		}
		lines = append(lines, c.prose(margin{lead, cells(plain.of(strings.Repeat(" ", widthOf(lead))))}, plain.of(last))...)
		m.first = m.rest
	}
	return lines
}

// truncate keeps the first n lines, and says how many more there are.
func (c canvas) truncate(lines []string, n int, mark span) []string {
	if len(lines) <= n+1 {
		return lines
	}
	return append(lines[:n], c.clip(mark, quiet.of("… "+render.Count(len(lines)-n, "more line"))))
}
