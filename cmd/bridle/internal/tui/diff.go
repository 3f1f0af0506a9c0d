package tui

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
)

// diff draws a change, with the mark before each row.
func diff(c canvas, mark span, before, after string) (lines []string) {
	const context = 3
	// If neither text ends in a newline, the diff should not remark on that.
	if !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") {
		before, after = ended(before), ended(after)
	}
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), context)
	if err != nil {
		return c.text(gutter(mark), bad, "the change cannot be shown: "+err.Error())
	}
	for i, hunk := range unified.Hunks {
		if i > 0 {
			lines = append(lines, c.clip(mark, quiet.of("⋮")))
		}
		for _, line := range hunk.Lines {
			sign := quiet.of("  ")
			switch line.Kind {
			case udiff.Delete:
				sign = bad.of("- ")
			case udiff.Insert:
				sign = good.of("+ ")
			}
			m := margin{cells(mark, sign), cells(mark, sign.look.of("↪ "))}
			lines = append(lines, c.verbatim(m, sign.look.of(showInvisible(strings.TrimSuffix(line.Content, "\n"))))...)
		}
	}
	if lines == nil {
		return []string{c.clip(mark, quiet.of("no change"))}
	}
	return lines
}

// patch draws a unified diff as it is, in colour.
func patch(c canvas, text string) (lines []string) {
	mark := quiet.of(render.MarkOutput + " ")
	for _, line := range render.ReadDiff(text) {
		l := looks[line.Kind.Tone()]
		lines = append(lines, c.verbatim(margin{cells(mark), cells(mark, l.of("↪"))}, l.of(showInvisible(line.Text)))...)
	}
	return lines
}

// changedFile draws a file's name and all that there is of its diff.
func changedFile(c canvas, mark span, f event.ChangedFile) []string {
	lines := c.verbatim(margin{cells(mark), cells(mark, quiet.of("↪ "))}, strong.of(showInvisible(changes.Summary(f))))
	if f.Diff == "" && !f.Hidden && !f.Uncovered {
		return append(lines, c.clip(mark, quiet.of("no diff: it is a folder, or the diffs above are too long")))
	}
	for _, row := range render.DiffRows(f.Diff) {
		l := looks[row.Tone]
		lines = append(lines, c.verbatim(margin{cells(mark), cells(mark, l.of("↪ "))}, l.of(showInvisible(row.Text)))...)
	}
	return lines
}

func ended(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}
