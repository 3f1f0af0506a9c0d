package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// restored tells an undo or a redo.
func restored(verb string, turns []int, r event.Restoration) []Row {
	what := "changes to files"
	if n := len(turns); n == 1 {
		what = "turn " + strconv.Itoa(turns[0])
	} else if n > 1 {
		what = "turns " + strings.ReplaceAll(strings.Trim(fmt.Sprint(turns), "[]"), " ", ", ")
	}
	rows := append(one(MarkUndo, Warn, "%s %s", verb, what), names(r.Files, r.More)...)
	for _, note := range r.Git[:min(len(r.Git), namedFiles)] {
		rows = append(rows, one(MarkChange, Plain, "%s", note)...)
	}
	var left []string
	for _, f := range r.Left {
		left = append(left, f.Path+" ("+f.Reason+")")
	}
	if left != nil {
		rows = append(rows, one(MarkVerdict, Warn, "left alone: %s", some(left, 0))...)
	}
	if len(r.Unclear) > 0 {
		rows = append(rows, one(MarkVerdict, Warn, "left alone, since you may have made these changes: %s", some(r.Unclear, 0))...)
	}
	if r.Kept != "" {
		rows = append(rows, one(MarkVerdict, Quiet, "what that replaced is kept in %s", r.Kept)...)
	}
	return rows
}

// Undone folds a stored session's turns that have been taken back, so that a front end
// can leave them out when it draws the session again. Give every event to Add, and
// then each in order to Hides.
type Undone struct {
	turns []int
	// within says that Hides is within an undone turn.
	within bool
}

// Add takes the session's next event.
func (u *Undone) Add(e event.Event) {
	switch d := e.Data.(type) {
	case event.TurnUndo:
		u.turns = append(u.turns, d.Turns...)
	case event.TurnRedo:
		u.turns = slices.DeleteFunc(u.turns, func(turn int) bool { return slices.Contains(d.Turns, turn) })
	}
}

// Hides reports whether an event is part of an undone turn. For the turn's prompt, it also returns a line to show instead.
func (u *Undone) Hides(e event.Event) (instead string, hidden bool) {
	hidden = u.within
	switch d := e.Data.(type) {
	case event.TurnStart:
		u.within = slices.Contains(u.turns, d.Turn)
	case event.TurnEnd:
		u.within = false
	case event.UserMessage:
		if hidden && d.Queued == 0 {
			instead = "undone: " + firstWords(d.Text)
		}
	}
	return instead, hidden
}
