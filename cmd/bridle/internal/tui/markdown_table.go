package tui

import (
	"slices"
	"strings"
)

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
