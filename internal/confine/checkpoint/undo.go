package checkpoint

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/internal/text/textfile"
)

// step is what one window, or one undo, has changed.
type step struct {
	id              int64
	turn            int
	isUndo, unclear bool
	undoneBy        int64
	expired         bool
	changes         []Change
	refs            []refChange
}

// addStep stores a step. That of a window is left out if it has no changes.
func (s *Session) addStep(tx *sql.Tx, one step) (id int64, _ error) {
	if len(one.changes) == 0 && !one.isUndo {
		return 0, nil
	}
	err := tx.QueryRow("INSERT INTO steps (session, turn, made, is_undo, unclear, changes, refs) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
		s.id, one.turn, time.Now().Unix(), one.isUndo, one.unclear, encodeChanges(one.changes), string(plainjson.Must(one.refs))).Scan(&id)
	return id, err
}

// steps returns those of the session that fit a condition, the oldest first.
func (s *Session) steps(condition string, args ...any) (all []step, _ error) {
	var one step
	var stored, refs []byte
	query := "SELECT id, turn, is_undo, unclear, undone_by, changes, refs FROM steps WHERE session = ? AND " + condition + " ORDER BY id"
	fields := []any{&one.id, &one.turn, &one.isUndo, &one.unclear, &one.undoneBy, &stored, &refs}
	err := s.t.store.each(query, append([]any{s.id}, args...), fields, func() (err error) {
		one.expired, one.changes, one.refs = stored == nil, nil, nil
		if !one.expired {
			one.changes, err = decodeChanges(stored)
		}
		err = cmp.Or(err, json.Unmarshal(refs, &one.refs))
		all = append(all, one)
		return err
	})
	if errors.Is(err, errNotOpen) {
		return nil, s.t.failure
	}
	return all, err
}

// standing returns the steps that have not been undone, from a turn on.
func (s *Session) standing(turn int) ([]step, error) {
	return s.steps("NOT is_undo AND undone_by = 0 AND turn >= ?", turn)
}

// ErrMissing says that a step is not in the store.
var ErrMissing = errors.New("its checkpoints are not on this machine: they have expired, or the session was forked, imported, or made before there were any")

// CheckRecorded fails with [ErrMissing] unless each of some turns has a step.
func (s *Session) CheckRecorded(ctx context.Context, turns []int) error {
	return s.with(ctx, func() error {
		steps, err := s.steps("NOT is_undo AND turn >= ?", slices.Min(turns))
		for _, turn := range turns {
			if err == nil && !slices.ContainsFunc(steps, func(one step) bool { return one.turn == turn }) {
				err = ErrMissing
			}
		}
		return err
	})
}

// history holds each path's changes in order. Changes with nothing between them are one.
type history map[string][]Change

func historyOf(steps []step) history {
	h := history{}
	for _, one := range steps {
		for _, c := range one.changes {
			past := h[c.Path]
			if n := len(past); n > 0 && past[n-1].After.same(c.Before) && past[n-1].Unclear == c.Unclear {
				c.Before, c.Hidden = past[n-1].Before, c.Hidden || past[n-1].Hidden
				past = past[:n-1]
			}
			if !c.Before.same(c.After) {
				past = append(past, c)
			}
			h[c.Path] = past
		}
	}
	maps.DeleteFunc(h, func(_ string, past []Change) bool { return len(past) == 0 })
	return h
}

// Diff returns what the session has changed from a turn on, and not undone, leaving out
// git's own files. Where somebody else changed a file in between, it comes more than once.
// Hidden, which may be nil, reports whether the model may not read a path now.
func (s *Session) Diff(ctx context.Context, turn int, hidden func(path string) bool) (files []event.ChangedFile, _ error) {
	var items []Item
	err := s.with(ctx, func() error {
		steps, err := s.standing(turn)
		if slices.ContainsFunc(steps, func(one step) bool { return one.expired }) {
			return ErrMissing
		}
		for _, w := range s.t.allWindows() {
			if w.session == s && w.orphan && !w.taken && w.turn >= turn {
				steps = append(steps, step{changes: w.found.sorted()})
			}
		}
		for h := historyOf(steps); len(h) > 0; {
			round := changes{}
			for name, past := range h {
				round[name], h[name] = past[0], past[1:]
			}
			maps.DeleteFunc(h, func(_ string, past []Change) bool { return len(past) == 0 })
			items = append(items, slices.DeleteFunc(Items(round.sorted()), Item.Internal)...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(items, func(a, b Item) int { return strings.Compare(a.Path, b.Path) })
	items = disposableLast(items)
	for i, item := range items {
		items[i].Hidden = item.Hidden || hidden != nil && (hidden(item.Path) || item.From != "" && hidden(item.From))
	}
	err = s.with(ctx, func() error {
		for _, item := range items {
			f := item.File()
			f.Diff = s.t.diff(ctx, item)
			files = append(files, f)
		}
		return context.Cause(ctx)
	})
	return files, err
}

// Undo says what to take back.
type Undo struct {
	// Turn is the first whose changes go. Unclear includes those that may be the person's.
	Turn    int
	Unclear bool
	// Completes is the step of the undo that passed over those, or 0.
	Completes int64
	// Known holds the least number of steps that each turn should have.
	Known map[int]int
	// DryRun changes nothing.
	DryRun bool
}

// Undone is what came of an undo or a redo.
type Undone struct {
	Restored
	// Step is the undo's own, for [Session.Redo]. It is 0 if there was none to take back.
	Step int64
	// Git says what was done to repositories, and Unclear names the paths whose changes were passed over.
	Git, Unclear []string
}

// Undo takes back the session's changes from a turn on. Record the pending windows first.
func (s *Session) Undo(ctx context.Context, u Undo) (done Undone, _ error) {
	var lost []event.LeftFile
	err := s.with(ctx, func() error {
		steps, err := s.steps("NOT is_undo AND turn >= ?", u.Turn)
		if err != nil {
			return err
		}
		counts := map[int]int{}
		var chosen, passed, unreported []step
		for _, one := range steps {
			counts[one.turn]++
			switch {
			case one.undoneBy != 0:
				if _, stands := u.Known[one.turn]; stands && !u.DryRun { // a crash came before the journal heard of that undo
					done.Step, unreported = one.undoneBy, append(unreported, one)
				}
			case one.unclear && !u.Unclear:
				passed = append(passed, one)
			default:
				chosen = append(chosen, one)
			}
		}
		for _, turn := range slices.Sorted(maps.Keys(u.Known)) {
			if counts[turn] == 0 && u.Known[turn] > 0 {
				return ErrMissing
			}
			if counts[turn] < u.Known[turn] {
				lost = append(lost, event.LeftFile{Path: fmt.Sprint("turn ", turn), Reason: "some of its changes could not be recorded"})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(historyOf(passed))) {
			if dir, _ := s.t.splitGit(name); dir != "" {
				name = dir
			}
			done.Unclear = append(done.Unclear, textfile.EscapeName(name))
		}
		done.Unclear = slices.Compact(done.Unclear)
		// What that undo had to leave is still to be told.
		var earlier Undone
		if err := s.reverse(ctx, &earlier, unreported, "", true, nil); err != nil {
			return err
		}
		lost = append(lost, earlier.Left...)
		buried, err := s.buried(u.Completes, chosen)
		if err != nil {
			return err
		}
		all := slices.SortedFunc(slices.Values(slices.Concat(chosen, buried)), func(a, b step) int { return cmp.Compare(a.id, b.id) })
		return s.reverse(ctx, &done, all, "", u.DryRun, func(tx *sql.Tx) error {
			done.Step, err = s.addStep(tx, step{turn: u.Turn, isUndo: true, changes: done.Changes})
			for _, one := range chosen {
				if err == nil {
					_, err = tx.Exec("UPDATE steps SET undone_by = ? WHERE id = ?", done.Step, one.id)
				}
			}
			return err
		})
	})
	done.Left = append(done.Left, lost...)
	return done, err
}

// buried returns the parts of an undo's steps that it had to leave, since the given steps changed the same files.
func (s *Session) buried(undo int64, under []step) ([]step, error) {
	if undo == 0 || under == nil {
		return nil, nil
	}
	steps, err := s.steps("(id = ? OR undone_by = ?)", undo, undo)
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	last := len(steps) - 1 // the undo's own
	shared, restored := historyOf(under), historyOf(steps[last:])
	for i, one := range steps[:last] {
		steps[i].refs = nil
		steps[i].changes = slices.DeleteFunc(one.changes, func(c Change) bool { return isGits(c.Path) || shared[c.Path] == nil || restored[c.Path] != nil })
	}
	return steps[:last], nil
}

// Redo takes back the step of an undo. Kept is the folder that the undo named, or the last part of its path.
func (s *Session) Redo(ctx context.Context, undo int64, kept string) (done Undone, _ error) {
	err := s.with(ctx, func() error {
		steps, err := s.steps("is_undo AND id = ?", undo)
		switch {
		case err != nil:
			return err
		case len(steps) == 0:
			return ErrMissing
		case steps[0].undoneBy != 0: // a crash came before the journal heard of it
			return nil
		}
		if name := filepath.Base(kept); name != "." && filepath.IsLocal(name) {
			kept = filepath.Join(s.t.store.sessionDir(s.id), name)
		} else {
			kept = ""
		}
		return s.reverse(ctx, &done, steps, kept, false, func(tx *sql.Tx) error {
			_, err := tx.Exec("UPDATE steps SET undone_by = CASE id WHEN ?1 THEN -1 ELSE 0 END WHERE session = ?2 AND ?1 IN (id, undone_by)", undo, s.id)
			return err
		})
	})
	return done, err
}

// reverse takes some steps back, and then has record store that.
func (s *Session) reverse(ctx context.Context, done *Undone, steps []step, spare string, dryRun bool, record func(*sql.Tx) error) error {
	t := s.t
	if len(steps) == 0 {
		return nil
	}
	if slices.ContainsFunc(steps, func(one step) bool { return one.expired }) {
		return ErrMissing
	}
	if err := t.sync(ctx); err != nil {
		return err
	}
	if t.failure != nil {
		return t.failure
	}
	p := reversal{restorer: restorer{session: s, targets: state{}, spare: spare}, history: historyOf(steps), steps: steps, notes: map[string]string{}}
	p.plan(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if dryRun {
		planned := changes{}
		for name, to := range p.targets {
			planned.add(Change{Path: name, Before: t.present[name], After: to})
		}
		done.Changes, done.Left, done.Git = planned.sorted(), p.left, p.told()
		return nil
	}
	var err error
	done.Restored, err = p.apply(ctx)
	if err != nil {
		return err
	}
	done.Git, s.authors = p.told(), nil
	defer s.mark(false)
	return t.store.write(true, record)
}
