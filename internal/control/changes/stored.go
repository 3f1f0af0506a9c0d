package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// Stored is the history of a session that has no agent loaded. So an undo needs no
// recipe, trust or model, any of which the session may have damaged.
type Stored struct {
	History
}

// OpenStored reads a session. With hold it also takes it, for an undo or a redo, and
// closes what a crash left open. If the session's folder has been renamed, dir finds it.
func OpenStored(ctx context.Context, store *journal.Store, places dirs.Dirs, id, dir string, hold bool) (s Stored, err error) {
	start, err := store.Start(ctx, id)
	switch {
	case err != nil:
		return s, err
	case start.ForeignID != "":
		return s, mark.As(fmt.Errorf("session %s is a record of %s, whose changes Bridle did not watch", id, start.Agent), ErrNothing)
	case start.Parent != "":
		return s, mark.As(fmt.Errorf("session %s is that of the sub-agent %s, whose changes belong to its parent; name %s", id, start.Agent, start.Parent), ErrNothing)
	}
	s.State = new(fold.State)
	if hold {
		s.Log, err = store.Resume(ctx, id, journal.Readers{Fold: s.State.Apply})
	} else {
		err = store.Read(ctx, id, func(e event.Event) error {
			s.State.Apply(e)
			return nil
		})
	}
	if err != nil {
		return s, err
	}
	pool := &checkpoint.Pool{Dirs: places, Trees: new(tree.Pool)}
	root := rootOf(s.State, dir)
	// An undo would make the folder anew, and spend the turn on a part of its files.
	if _, err := os.Stat(root); hold && errors.Is(err, os.ErrNotExist) {
		gone := fmt.Errorf("the session's workspace %s is gone; if it was moved, run this there, and if it was deleted, make an empty folder in its place first", root)
		return s, errors.Join(gone, s.Log.Close())
	}
	s.hidden = hiddenByJournal(s.State, root)
	s.Checkpoints = pool.Open(root, id, true, s.State.StandingTurn)
	if hold {
		err = s.Log.Append(loop.Interruption(s.State)...)
	}
	if err != nil {
		return s, errors.Join(err, s.Close())
	}
	return s, nil
}

func rootOf(state *fold.State, dir string) string {
	terms := state.Setup().Terms
	if terms == nil {
		return state.Start().Workspace
	}
	if here, err := workspace.Find(dir); err == nil && terms.FolderID != "" && workspace.FolderID(here.Root) == terms.FolderID {
		return here.Root
	}
	return string(terms.Workspace)
}

// hiddenByJournal says which files the model may not read, by the rules that the
// journal records. If one of those cannot be understood, that is every file.
func hiddenByJournal(state *fold.State, root string) func(name string) bool {
	setup, restriction := state.Setup(), state.Start().Restriction
	recorded := slices.Clone(setup.Rules)
	for _, text := range slices.Concat(restriction.Ask, restriction.Deny) {
		recorded = append(recorded, event.Rule{Verdict: event.Deny, Rule: text})
	}
	var rules []rule.Rule
	for _, one := range recorded {
		parsed, err := rule.Parse(one.Rule, one.Verdict, one.Origin)
		if err != nil {
			return func(string) bool { return true }
		}
		rules = append(rules, parsed)
	}
	var blocked []event.Path
	if setup.Terms != nil {
		blocked = setup.Terms.Hidden
	}
	w := workspace.Workspace{Root: root, Dir: root, Home: setup.Home}
	set := rule.NewSet(w, rule.ReadOnly, false, rules)
	return func(name string) bool {
		holds := func(path event.Path) bool { return workspace.Within(string(path), w.From(root, "./"+name)) }
		return hides(set, name) || slices.ContainsFunc(blocked, holds)
	}
}

// Close lets go of the session.
func (s Stored) Close() error {
	err := s.Checkpoints.Close()
	if s.Log != nil {
		err = errors.Join(err, s.Log.Close())
	}
	return err
}
