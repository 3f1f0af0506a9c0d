package changes

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/text/clip"
)

// This file puts diffs and undos into words, for every front end. They quote untrusted names.

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Summary names a change in one line, and says why it has no diff if that is not plain.
func Summary(f event.ChangedFile) string {
	text := string(f.Kind) + " " + f.Path
	if f.From != "" {
		text = "renamed " + f.From + " to " + f.Path
	}
	switch {
	case f.Hidden:
		text += " (not shown, since the model may not read it)"
	case f.Uncovered:
		text += " (no checkpoint covers it)"
	}
	return text
}

// Patch joins the diffs of some files. Programs that apply a patch pass over the lines about the others.
func Patch(files []event.ChangedFile) string {
	var notes, diffs strings.Builder
	for _, f := range files {
		note := "# " + Summary(f)
		// Such a diff holds nothing to apply, and would make git refuse the whole patch.
		if strings.Contains(f.Diff, "\nBinary files ") {
			note, f.Diff = note+" (binary)", ""
		}
		switch {
		case f.Unclear:
			notes.WriteString(note + ", perhaps by you\n")
		case f.Diff == "":
			notes.WriteString(note + "\n")
		}
		diffs.WriteString(f.Diff)
	}
	return notes.String() + diffs.String()
}

// Prompts lists turns by their numbers.
func Prompts(prompts []fold.Prompt) string {
	var rows []string
	for _, p := range prompts {
		rows = append(rows, strconv.Itoa(p.Turn)+"\t"+clip.Chars(strings.Join(strings.Fields(p.Text), " "), 70))
	}
	return feature.Table(rows)
}

// Undone reports an undo. Spell returns what the reader types to run a command, such as "/redo".
func Undone(undo event.TurnUndo, dryRun bool, spell func(command string) string) string {
	verb := "Took back "
	if dryRun {
		verb = "Nothing was changed. An undo would take back "
	}
	lines := describe(verb, undo.Turns, undo.Restoration)
	yes := spell("undo") + " --yes takes them back too."
	if dryRun {
		yes = "Add --yes to take them back too."
	}
	if len(undo.Unclear) > 0 {
		lines = append(lines, "Left alone, since you may have made these changes: "+some(undo.Unclear)+". "+yes)
	}
	if !dryRun {
		lines = append(lines, spell("redo")+" brings it back.")
	}
	return strings.Join(lines, "\n")
}

// Redone reports a redo.
func Redone(redo event.TurnRedo) string {
	return strings.Join(describe("Brought back ", redo.Turns, redo.Restoration), "\n")
}

// maxLines bounds each list of a report.
const maxLines = 40

func describe(verb string, turns []int, r event.Restoration) []string {
	what := "the changes to " + count(len(r.Files)+r.More, "file")
	if len(turns) > 0 {
		what = count(len(turns), "turn") + ", and " + what
	}
	if len(turns) > 0 && len(r.Files) == 0 {
		what = count(len(turns), "turn")
	}
	lines := []string{verb + what + "."}
	for _, f := range r.Files[:min(len(r.Files), maxLines)] {
		switch f.Kind {
		case event.Deleted:
			lines = append(lines, "  removed "+f.Path)
		case event.Renamed:
			lines = append(lines, "  "+Summary(f))
		default:
			lines = append(lines, "  restored "+f.Path)
		}
	}
	if more := len(r.Files) + r.More - maxLines; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	for _, note := range r.Git[:min(len(r.Git), maxLines)] {
		lines = append(lines, "  "+note)
	}
	for _, left := range r.Left[:min(len(r.Left), maxLines)] {
		lines = append(lines, "Left "+left.Path+" as it is: "+left.Reason+".")
	}
	if more := len(r.Left) - maxLines; more > 0 {
		lines = append(lines, fmt.Sprintf("Left %d more as they are.", more))
	}
	if filepath.IsAbs(r.Kept) {
		lines = append(lines, "What this replaced is kept in "+r.Kept+".")
	} else if r.Kept != "" {
		lines = append(lines, "What this replaced is kept among the session's checkpoints, as "+r.Kept+".")
	}
	return lines
}

func some(names []string) string {
	if len(names) <= maxLines {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:maxLines], ", "), len(names)-maxLines)
}
