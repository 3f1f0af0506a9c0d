package render

import (
	"strings"
)

// DiffLine is a line of a unified diff, without its end. It is not yet safe to show.
type DiffLine struct {
	Kind DiffKind
	Text string
}

// DiffKind says what a line of a diff is.
type DiffKind int

// The kinds of line. The last three begin with their sign.
const (
	// DiffNote is about the diff: that it was cut, or that a file is binary.
	DiffNote DiffKind = iota
	DiffHeader
	DiffHunk
	DiffContext
	DiffRemoved
	DiffAdded
)

// Tone returns the tone in which such a line is shown.
func (k DiffKind) Tone() Tone {
	return [...]Tone{DiffNote: Warn, DiffHeader: Strong, DiffHunk: Active, DiffContext: Quiet, DiffRemoved: Bad, DiffAdded: Good}[k]
}

// ReadDiff tells the lines of a diff apart. It takes any text, since a hook may have rewritten it.
func ReadDiff(diff string) (lines []DiffLine) {
	inHeader := false
	for line := range strings.Lines(diff) {
		kind := DiffNote
		switch {
		case strings.HasPrefix(line, "diff --git "):
			kind, inHeader = DiffHeader, true
		case strings.HasPrefix(line, "@@ "):
			kind, inHeader = DiffHunk, false
		case strings.HasPrefix(line, "Binary files "), line[0] == '[':
		case inHeader:
			kind = DiffHeader
		case line[0] == ' ':
			kind = DiffContext
		case line[0] == '-':
			kind = DiffRemoved
		case line[0] == '+':
			kind = DiffAdded
		}
		lines = append(lines, DiffLine{kind, strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// Implied reports whether a line of a header says no more than the file's name and the kind of its change.
func (l DiffLine) Implied() bool {
	if l.Kind != DiffHeader {
		return false
	}
	for _, start := range []string{"diff --git ", "--- ", "+++ ", "rename ", "deleted file mode ", "new file mode 100644"} {
		if strings.HasPrefix(l.Text, start) {
			return true
		}
	}
	return false
}

// DiffRows shows one file's diff under a row that has named the file. It cuts nothing short.
func DiffRows(diff string) (rows []Row) {
	hunks := 0
	for _, line := range ReadDiff(diff) {
		row := Row{Mark: MarkOutput, Tone: Quiet, Text: line.Text}
		switch {
		case line.Implied():
			continue
		case line.Kind == DiffHunk:
			hunks++
			if hunks == 1 {
				continue
			}
			row.Text = "⋮"
		case line.Kind >= DiffContext:
			row.Tone, row.Text = line.Kind.Tone(), line.Text[:1]+" "+line.Text[1:]
		}
		row.Text = strings.ReplaceAll(row.Text, "\t", "    ")
		rows = append(rows, row)
	}
	return rows
}
