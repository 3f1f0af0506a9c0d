package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/text/clip"
)

// Bounds on what is shown of one change.
const (
	namedFiles    = 10
	fileDiffLines = 20
	diffLines     = 60
)

// UnclearChanges says what makes changes unclear.
const UnclearChanges = "seen beside a job or a server, or after a crash, so they may be your own"

// changed tells a change. That of a running call waits for the call's result, so
// that the command's output comes first.
func (s *Story) changed(d event.WorkspaceChange) []Row {
	c, running := s.calls[d.ID]
	running = running && !d.Unclear
	if running && s.View != Decisions {
		c.change = &d
		s.calls[d.ID] = c
		return nil
	}
	rows := s.changeRows(d)
	if running || len(rows) == 0 {
		return s.under(d.ID, rows)
	}
	s.latest = ""
	return append(one(MarkInfo, Quiet, "%s", ChangeTitle(d.Tool, d.Unclear)), rows...)
}

// ChangeTitle introduces changes that belong to no running call.
func ChangeTitle(tool string, unclear bool) string {
	if unclear {
		return "changes " + UnclearChanges
	}
	return "changes by an earlier call of " + tool
}

func (s *Story) changeRows(d event.WorkspaceChange) []Row {
	var files []Row
	switch {
	case s.View == Decisions:
		return Judgement(d)
	case s.View == Full:
		files = diffs(Unshown(d), d.More)
	case s.Interactive:
		files = diffs(Standing(d), d.More)
	default:
		files = names(Standing(d), d.More)
	}
	return slices.Concat(files, Judgement(d), s.discardWarning("this", Discarded(d)))
}

// Unshown returns the files of a change, but none that a write or an edit shows by its arguments.
func Unshown(d event.WorkspaceChange) []event.ChangedFile {
	byArguments := !d.Unclear && (d.Tool == "write" || d.Tool == "edit")
	return slices.DeleteFunc(slices.Clone(d.Files), func(f event.ChangedFile) bool { return byArguments && f.Announced })
}

// Standing returns those of [Unshown] that were not put back.
func Standing(d event.WorkspaceChange) []event.ChangedFile {
	return slices.DeleteFunc(Unshown(d), func(f event.ChangedFile) bool { return f.PutBack })
}

// Discarded names the files in which a change destroyed uncommitted work for good, unless it is undone.
func Discarded(d event.WorkspaceChange) []string {
	return paths(d.Files, func(f event.ChangedFile) bool { return f.Discarded && !f.PutBack })
}

func paths(files []event.ChangedFile, fits func(event.ChangedFile) bool) (names []string) {
	for _, f := range files {
		if fits(f) {
			names = append(names, f.Path)
		}
	}
	return names
}

// some joins the first few items, and counts the rest with more.
func some(items []string, more int) string {
	shown := min(len(items), namedFiles)
	text := strings.Join(items[:shown], ", ")
	if more += len(items) - shown; more > 0 {
		text += fmt.Sprintf(", and %d more", more)
	}
	return text
}

func names(files []event.ChangedFile, more int) []Row {
	var items []string
	for _, f := range files {
		items = append(items, changes.Summary(f))
	}
	if items == nil {
		return nil
	}
	return one(MarkChange, Plain, "%s", some(items, more))
}

// diffs names the first few files, and shows the start of their diffs.
func diffs(files []event.ChangedFile, more int) (rows []Row) {
	shown, room := min(len(files), namedFiles), diffLines
	for _, f := range files[:shown] {
		title := Row{Mark: MarkChange, Tone: Strong, Text: changes.Summary(f)}
		if f.PutBack {
			title.Text += " (put back)"
		}
		lines := DiffRows(f.Diff)
		keep := max(min(fileDiffLines, room), 0)
		if left := len(lines) - keep; left > 1 {
			lines = append(lines[:keep], one(MarkOutput, Quiet, "… %s", Count(left, "more line"))...)
		}
		room -= len(lines)
		for i := range lines {
			lines[i].Text = clip.Chars(lines[i].Text, longestLine)
		}
		rows = append(append(rows, title), lines...)
	}
	if more += len(files) - shown; more > 0 {
		rows = append(rows, one(MarkChange, Quiet, "and %s", Count(more, "more file"))...)
	}
	return rows
}

// Judgement tells who objected to a change, and what became of it.
func Judgement(d event.WorkspaceChange) (rows []Row) {
	for _, f := range d.Findings {
		rows = append(rows, verdict(f))
	}
	if a := d.Approval; a != nil {
		kept := paths(d.Files, func(f event.ChangedFile) bool { return f.Verdict > event.Allow && !f.PutBack })
		rows = append(rows, approval(*a, strings.TrimSpace(some(kept, 0)+" kept"), ""))
	}
	back := paths(d.Files, func(f event.ChangedFile) bool { return f.PutBack })
	if d.Reversed != "" {
		rows = append(rows, one(MarkVerdict, Bad, "all that this call changed was put back, because %s", d.Reversed)...)
	} else if back != nil {
		rows = append(rows, one(MarkVerdict, Bad, "put back: %s", some(back, 0))...)
	}
	for _, left := range d.Left[:min(len(d.Left), namedFiles)] {
		rows = append(rows, one(MarkVerdict, Bad, "could not put back %s: %s", left.Path, left.Reason)...)
	}
	if more := len(d.Left) - namedFiles; more > 0 {
		rows = append(rows, one(MarkVerdict, Bad, "could not put back %d more", more)...)
	}
	if d.Kept != "" {
		rows = append(rows, one(MarkVerdict, Quiet, "what that replaced is kept in %s", d.Kept)...)
	}
	return rows
}

// DiscardWarning says that somebody has destroyed the person's work, and which command brings it back.
func DiscardWarning(who string, files []string, command string) string {
	return fmt.Sprintf("%s discarded your uncommitted work in %s; %s takes the turn back and restores it", who, some(files, 0), command)
}

func (s *Story) discardWarning(who string, files []string) []Row {
	if files == nil {
		return nil
	}
	command := "/undo"
	if !s.Interactive {
		command = `"bridle undo ` + cmp.Or(s.session, "ID") + `"`
	}
	return one(MarkWarning, Bad, "%s", DiscardWarning(who, files, command))
}

// remind repeats a warning of discarded work at the end of the turn, if later calls may have pushed it off the screen.
func (s *Story) remind(e event.Event, own bool) (rows []Row) {
	switch d := e.Data.(type) {
	case event.WorkspaceChange:
		s.discarded = append(s.discarded, Discarded(d)...)
	case event.ToolCall:
		s.buried = s.buried || s.discarded != nil && !d.Unmetered
	case event.TurnEnd:
		if !own {
			return nil
		}
		if s.buried && s.View == Progress {
			rows = s.discardWarning("this turn", slices.Compact(slices.Sorted(slices.Values(s.discarded))))
		}
		s.discarded, s.buried = nil, false
	}
	return rows
}

// WithoutNotes returns a call's result without the notes that tell the model of its change.
func WithoutNotes(content string, d event.WorkspaceChange) string {
	cut := func(start string) {
		i := strings.LastIndex(content, "\n"+start)
		if i >= 0 && strings.HasSuffix(content, "]") && !strings.Contains(content[i+1:], "\n") {
			content = content[:i]
		}
	}
	if Discarded(d) != nil {
		cut("[This discarded ")
	}
	if note := gate.PutBack(d); note != "" {
		content = strings.TrimSuffix(content, "\n["+note+"]")
	}
	cut("[Files changed: ")
	return content
}

// AboutChanges begins a question on whether some changes may stay.
func AboutChanges(unclear bool) string {
	if unclear {
		return "These changes were " + UnclearChanges + ". If you cancel, they stay, except a new file that another program would run."
	}
	return "The call has run, and these changes are on the disk. Unless you keep them, they are put back."
}

// CannotBeUndone reports whether a call is asked about because no checkpoint covers it.
func CannotBeUndone(findings []event.Finding) bool {
	return slices.ContainsFunc(findings, func(f event.Finding) bool { return f.By == event.ByHost && f.Name == gate.Checkpoint })
}
