package checkpoint

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// Call describes what a window is open for: a call, a job or a server.
type Call struct {
	ID, Tool string
	// Agent is the session of the sub-agent whose job or server it is, or "".
	Agent string
	// Args are kept, so that its changes can be judged after a crash.
	Args json.RawMessage
	// Announced are the paths that it is known to write. Opaque says that it may write any.
	Announced []string
	Opaque    bool
	// Shields, if set, reports whether it cannot change an absolute path.
	Shields func(path string) bool
}

// Window collects the changes that one call, job or server may have made. Once it is
// closed, they can be looked at and put back, and it must then be recorded. A closed
// window is for one goroutine.
type Window struct {
	Call
	session *Session
	turn    int
	// lasting marks that of a job or a server, and orphan one that a crash has left.
	lasting, orphan, closed bool
	// taken says that [Session.Pending] has returned it.
	unclear, taken bool
	// run and since name the state before its changes.
	run, since int64
	found      changes
	refs       []refChange
	// kept is the folder of what has been put back, once there is one.
	kept string
}

// claim is how strongly a window may have made a change.
type claim int

const (
	noClaim claim = iota
	lastingClaim
	callClaim
	announcedClaim
)

func (w *Window) claim(c Change) claim {
	switch {
	case w.closed:
		return noClaim
	case w.announces(c):
		return announcedClaim
	case !w.Opaque || w.Shields != nil && w.Shields(w.session.t.absolute(c.Path)):
		return noClaim
	case w.lasting:
		return lastingClaim
	}
	return callClaim
}

// announces reports whether a change is to an announced path, or makes a folder on the way to one.
func (w *Window) announces(c Change) bool {
	return slices.ContainsFunc(w.Announced, func(name string) bool {
		// Where letter case does not count, a call may spell a name otherwise than the disk.
		return strings.EqualFold(name, c.Path) || !c.Before.Exists() && c.After.IsDir() && within(c.Path, name)
	})
}

// Open opens a call's window, and returns once its checkpoint is on the disk. Unless
// that is fresh, it takes another first. The window is not nil if only the store has failed.
func (s *Session) Open(ctx context.Context, call Call, fresh bool) (w *Window, _ error) {
	err := s.with(ctx, func() error {
		if !fresh || s.t.present == nil {
			if err := s.t.sync(ctx, call.Announced...); err != nil {
				return err
			}
		}
		w = &Window{Call: call, session: s, turn: s.turn(), found: changes{}}
		s.t.addWindow(w)
		s.mark(true)
		return s.t.failure
	})
	return w, err
}

// Close finds the call's changes.
func (w *Window) Close(ctx context.Context) error {
	return w.session.with(ctx, func() error {
		err := w.session.t.sync(ctx, w.Announced...)
		if err == nil {
			err = w.lookInside(ctx)
		}
		w.closed = true
		w.finish(ctx)
		return err
	})
}

// lookInside opens the folders that the call has made unlistable for a moment, to see what they hold.
func (w *Window) lookInside(ctx context.Context) (err error) {
	t := w.session.t
	shut := modes{tracker: t}
	for again := true; again && err == nil; {
		again = false
		for _, c := range w.found.sorted() {
			if c.After.Unlisted && shut.open(c.Path) {
				again = true
			}
		}
		if again {
			err = t.sync(ctx)
		}
	}
	if shut.final == nil {
		return nil
	}
	return cmp.Or(err, shut.restore(func() error { return t.sync(ctx) }))
}

// finish completes the changes of a window that has closed.
func (w *Window) finish(ctx context.Context) {
	t := w.session.t
	t.dropOtherWorktrees(w.found)
	t.copyFromGit(ctx, w.found)
	// What is kept of a file under its new name covers its old name too.
	for _, item := range Items(w.found.sorted()) {
		if item.From != "" && !item.Before.Covered() && item.After.Covered() {
			c := w.found[item.From]
			c.Before.Held, c.Before.ID = item.After.Held, item.After.ID
			w.found[item.From] = c
		}
	}
	w.refs = t.refChanges(ctx, w.found)
}

// Lasting opens a window for a job or a server, which end closes. Its changes are unclear.
func (s *Session) Lasting(call Call) (end func()) {
	call.Opaque = true
	w := &Window{Call: call, session: s, lasting: true, unclear: true, found: changes{}}
	s.t.addWindow(w)
	return func() {
		if s.life.Err() != nil || !s.Stored() { // with no checkpoint, there is nothing to compare
			s.t.dropWindows(func(other *Window) bool { return other == w })
			return
		}
		_ = s.with(s.life, func() error { // it fails only at Close
			var err error
			if s.t.present != nil {
				err = s.t.sync(s.life)
			}
			w.closed = true
			s.t.dropWindows(func(other *Window) bool { return other == w && len(w.found) == 0 })
			s.mark(false)
			return err
		})
	}
}

// Pending returns closed windows with the changes that no call is about to judge: those
// seen beside an agent's jobs and servers since it was last called, and those that a crash has left.
func (s *Session) Pending(ctx context.Context, agent string) (pending []*Window, _ error) {
	t := s.t
	own := func(w *Window) bool { return w.session == s && w.Agent == agent && (w.lasting || w.orphan) }
	if s.looked.Swap(true) && !slices.ContainsFunc(t.allWindows(), own) || !s.Stored() {
		return nil, nil
	}
	err := s.with(ctx, func() error {
		s.tidy()
		if t.present != nil {
			if err := t.sync(ctx); err != nil {
				return err
			}
		}
		for _, w := range t.allWindows() {
			switch {
			case !own(w) || w.taken:
			case w.orphan:
				w.taken = true
				pending = append(pending, w)
			case len(w.found) > 0:
				part := &Window{Call: w.Call, session: s, turn: s.turn(), closed: true, unclear: true, run: w.run, since: w.since, found: w.found}
				w.found = changes{}
				part.finish(ctx)
				t.addWindow(part)
				pending = append(pending, part)
			}
		}
		t.dropWindows(func(w *Window) bool { return own(w) && w.lasting && w.closed })
		s.mark(false)
		return nil
	})
	if err != nil {
		s.looked.Store(false)
	}
	return pending, err
}

// Unclear reports whether the person may have made the window's changes.
func (w *Window) Unclear() bool { return w.unclear }

// Changes returns those that have not been put back, with each folder before what it holds.
func (w *Window) Changes() []Change { return w.found.sorted() }

// Text returns the content of one of a change's versions, or "" if it is not kept or is large.
func (w *Window) Text(ctx context.Context, name string, v Version) (text string) {
	_ = w.session.with(ctx, func() error { // without it, there is no text
		text, _ = w.session.t.text(ctx, name, v, partSize)
		return nil
	})
	return text
}

// Hold stores the changes as they are, so that they are judged again if the process dies meanwhile.
func (w *Window) Hold(ctx context.Context) {
	_ = w.session.with(ctx, func() error { // then they count as unclear
		w.session.mark(false)
		return nil
	})
}

// PutBack restores some paths, with whatever cannot be restored without them, and the
// indexes that the call changed. Later edits are merged where they can be. With no
// paths, it restores all that the call did, except that new git objects stay.
func (w *Window) PutBack(ctx context.Context, paths []string) (done Restored, _ error) {
	s := w.session
	err := s.with(ctx, func() error {
		t := s.t
		if err := t.sync(ctx); err != nil {
			return err
		}
		chosen := w.needed(paths)
		r := restorer{session: s, targets: state{}, kept: w.kept, force: true}
		for _, c := range chosen {
			to, err := t.takeBack(ctx, t.present[c.Path], c)
			if err != nil {
				to = c.Before
			}
			r.targets[c.Path] = to
		}
		var err error
		done, err = r.apply(ctx)
		w.kept = r.kept
		for _, c := range chosen {
			// A new folder stays for as long as it holds something.
			if !r.failed[c.Path] && (c.Before.IsDir() || !t.present[c.Path].IsDir()) {
				delete(w.found, c.Path)
			}
		}
		if paths == nil {
			w.refs = nil
		}
		return err
	})
	return done, err
}

// needed returns the changes to take back with those of some paths, or of all for nil.
func (w *Window) needed(paths []string) (chosen []Change) {
	all := w.found.sorted()
	partners := map[string][]string{}
	for _, item := range Items(all) {
		partners[item.Path] = append(partners[item.Path], item.Tied...)
		if item.From != "" {
			partners[item.Path] = append(partners[item.Path], item.From)
			partners[item.From] = append(partners[item.From], item.Path)
		}
	}
	// A folder that is to go takes its files with it, and those take their renames.
	named, above := map[string]bool{}, map[string]bool{}
	for queue := slices.Clone(paths); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if named[name] {
			continue
		}
		named[name] = true
		queue = append(queue, partners[name]...)
		for dir := range ancestors(name) {
			above[dir] = true
			if c := w.found[dir]; c.Before.IsDir() && c.After.Exists() && !c.After.IsDir() {
				queue = append(queue, dir)
			}
		}
		if c := w.found[name]; c.After.IsDir() && !c.Before.IsDir() {
			start, _ := slices.BinarySearchFunc(all, name+"/", func(c Change, name string) int { return strings.Compare(c.Path, name) })
			for i := start; i < len(all) && within(name, all[i].Path); i++ {
				queue = append(queue, all[i].Path)
			}
		}
	}
	for _, c := range all {
		gitDir, rest := w.session.t.splitGit(c.Path)
		isIndex := rest == "index" && c.Before.Exists() && c.After.Exists()
		isNewObject := !c.Before.Exists() && strings.HasPrefix(rest, "objects/") && !created(w.found, gitDir)
		if named[c.Path] || !isNewObject && (paths == nil || isIndex || above[c.Path] && c.folderCameOrWent()) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// Record stores what stays of the changes as a step, and ends the window. Hidden
// reports whether the model may not read a path.
func (w *Window) Record(ctx context.Context, hidden func(path string) bool) error {
	s := w.session
	defer s.t.dropWindows(func(other *Window) bool { return other == w })
	// The rules may look at the workspace, so they are asked before the lock is taken.
	var parts [2][]Change
	for _, c := range w.found.sorted() {
		c.Hidden = isGits(c.Path) || max(c.Before.Held, c.After.Held) >= copied && hidden(c.Path)
		if c.Unclear {
			parts[1] = append(parts[1], c)
		} else {
			parts[0] = append(parts[0], c)
		}
	}
	return s.with(ctx, func() error {
		s.t.dropWindows(func(other *Window) bool { return other == w })
		if len(w.found) == 0 {
			s.mark(false)
			return nil
		}
		s.learn(Items(w.found.sorted()))
		text := s.marks()
		err := s.t.store.write(false, func(tx *sql.Tx) error {
			for i, part := range parts {
				one := step{turn: w.turn, unclear: i == 1, changes: part}
				if slices.ContainsFunc(part, func(c Change) bool { return isGits(c.Path) }) {
					one.refs = w.refs
				}
				if _, err := s.addStep(tx, one); err != nil {
					return err
				}
			}
			return s.putMark(tx, text)
		})
		if err != nil {
			return sqlite.Advise(err)
		}
		s.marked, s.t.store.unsynced = text, true
		return nil
	})
}
