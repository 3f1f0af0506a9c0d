package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// Pool holds a process's trackers. It is safe for concurrent use.
type Pool struct {
	// Dirs say where the stores are. Bridle's own files are left out of a workspace that holds them.
	Dirs  dirs.Dirs
	Trees *tree.Pool

	mu       sync.Mutex
	trackers map[[2]string]*tracker
}

// Session is the checkpoints of one session and its sub-agents. It is safe for concurrent use.
type Session struct {
	pool *Pool
	t    *tracker
	id   string
	// turn returns the number of the turn that changes now belong to.
	turn func() int

	// life ends at Close, which waits for the work in the background.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	prepared   sync.Once
	// looked says that [Session.Pending] has looked for what a crash may have left.
	looked atomic.Bool

	// The tracker's lock guards the rest. marked is the mark that the store has.
	joined  bool
	marked  string
	authors map[string]*authorship
}

// Open returns a session's checkpoints in the workspace at root. It reads nothing there yet.
// A stored session keeps its store, even if its folder has been renamed since.
func (p *Pool) Open(root, session string, stored bool, turn func() int) *Session {
	var dir string
	if stored {
		dir = storeOf(p.Dirs, session)
	}
	if dir == "" {
		digest := sha256.Sum256([]byte(root))
		dir = filepath.Join(p.Dirs.Checkpoints, hex.EncodeToString(digest[:12]))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trackers[[2]string{root, dir}]
	if t == nil {
		t = &tracker{root: root, trees: p.Trees, skip: OwnFolders(p.Dirs), busy: make(chan struct{}, 1), store: store{dir: dir}}
		if p.trackers == nil {
			p.trackers = map[[2]string]*tracker{}
		}
		p.trackers[[2]string{root, dir}] = t
	}
	t.users++
	s := &Session{pool: p, t: t, id: session, turn: turn}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// OwnFolders returns the real paths of Bridle's own data, which is no part of a workspace that holds it.
func OwnFolders(places dirs.Dirs) []string {
	own := []string{places.Journal, places.Trust, places.Checkpoints, places.Cache}
	for i := range own {
		own[i], _ = workspace.Real(own[i]) // what cannot be resolved is not in the workspace
	}
	return own
}

// Close lets go of the session, whose jobs and servers must have ended. What a crash
// has left stays marked, unless it has been recorded.
func (s *Session) Close() error {
	s.end()
	s.prepared.Do(func() {})
	s.background.Wait()
	t, p := s.t, s.pool
	if slices.ContainsFunc(t.allWindows(), func(w *Window) bool { return w.session == s && w.lasting }) && s.Stored() {
		_ = t.with(context.Background(), func() error { // it cannot fail
			t.dropWindows(func(w *Window) bool { return w.session == s && w.lasting })
			if s.joined {
				s.mark(false)
			}
			return nil
		})
	}
	t.dropWindows(func(w *Window) bool { return w.session == s })
	p.mu.Lock()
	t.users--
	last := t.users == 0
	if last {
		delete(p.trackers, [2]string{t.root, t.store.dir})
	}
	p.mu.Unlock()
	if last {
		return t.close()
	}
	return nil
}

// ID returns the session's.
func (s *Session) ID() string { return s.id }

// Stored reports whether the session has ever taken a checkpoint that is still on this machine.
func (s *Session) Stored() bool {
	_, err := os.Lstat(s.t.store.sessionDir(s.id))
	return err == nil
}

// Prepare starts the first scan in the background, after a wait in which a request can go out.
func (s *Session) Prepare() {
	const wait = 150 * time.Millisecond
	s.prepared.Do(func() {
		s.background.Go(func() {
			select {
			case <-time.After(wait):
				_ = s.Checkpoint(s.life, nil) // the first call tries again, and reports it
			case <-s.life.Done():
			}
		})
	})
}

// with is that of the tracker. The first time, it takes up what a crash has left.
func (s *Session) with(ctx context.Context, work func() error) error {
	return s.t.with(ctx, func() error {
		if err := s.join(ctx); err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			s.t.fail(err)
		}
		return work()
	})
}

func (s *Session) join(ctx context.Context) error {
	if s.joined {
		return nil
	}
	dir, now := s.t.store.sessionDir(s.id), time.Now()
	if err := cmp.Or(os.MkdirAll(dir, 0o700), os.Chtimes(dir, now, now)); err != nil {
		return err
	}
	err := s.recover(ctx)
	s.joined = err == nil
	return err
}

// Checkpoint brings the state up to date and stores it, with the contents of the given
// paths even if nothing else would cover them. Its error is for people and the model.
func (s *Session) Checkpoint(ctx context.Context, paths []string) error {
	return s.with(ctx, func() error {
		t := s.t
		first := t.present == nil
		if err := t.sync(ctx, paths...); err != nil {
			return err
		}
		s.mark(false)
		if (first || t.store.written > collectAfter) && s.life.Err() == nil {
			t.store.written = 0
			s.background.Go(func() { expire(s.life, s.pool.Dirs, t.store.dir) })
		}
		return t.failure
	})
}

// CoversTracked reports whether the latest checkpoint covers every file that git tracks.
func (s *Session) CoversTracked(ctx context.Context) (covers bool) {
	t := s.t
	_ = s.with(ctx, func() error { // if ctx has ended, the call does not run
		large := slices.DeleteFunc(t.exposedUnder([]string{t.root}), t.cover.ignores)
		if len(large) > 0 {
			tracked := t.cover.trackedIn(ctx, ".")
			large = slices.DeleteFunc(large, func(name string) bool { return !tracked[name] })
		}
		covers = len(large) == 0
		return nil
	})
	return covers
}

// Exposed returns the files in or under some absolute paths that no checkpoint covers, but
// for dependencies and built files. Under the cleaned paths, only those count that git
// neither tracks nor ignores. It goes by the latest checkpoint.
func (s *Session) Exposed(ctx context.Context, paths, cleaned []string) (names []string) {
	if len(paths)+len(cleaned) == 0 {
		return nil
	}
	t := s.t
	_ = s.with(ctx, func() error { // if ctx has ended, the call does not run
		untracked := slices.DeleteFunc(t.exposedUnder(cleaned), t.cover.ignores)
		if len(untracked) > 0 {
			tracked := t.cover.trackedIn(ctx, ".")
			untracked = slices.DeleteFunc(untracked, func(name string) bool { return tracked[name] })
		}
		names = append(t.exposedUnder(paths), untracked...)
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *tracker) exposedUnder(paths []string) (names []string) {
	if len(paths) == 0 {
		return nil
	}
	places := map[string]bool{}
	for _, path := range paths {
		places[t.name(path)] = true
		places["."] = places["."] || workspace.Within(path, t.root)
	}
	for name := range t.exposed {
		hit := places["."] || places[name]
		for dir := range ancestors(name) {
			hit = hit || places[dir]
		}
		if hit {
			names = append(names, name)
		}
	}
	return names
}

// LeftOut returns how many files have found no room in a checkpoint since it was last called.
func (s *Session) LeftOut() int { return int(s.t.leftOut.Swap(0)) }

// mark is how a later process finds the changes of one window, should this one die.
type mark struct {
	// Run and Since name the state before them.
	Run   int64 `json:"run"`
	Since int64 `json:"since"`
	Turn  int   `json:"turn"`

	ID        string          `json:"id,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Args      json.RawMessage `json:"args,omitempty"`
	Opaque    bool            `json:"opaque,omitempty"`
	Announced []event.Path    `json:"announced,omitempty"`
	// Found holds the changes of a call that had ended, while they were being judged.
	Found []byte      `json:"found,omitempty"`
	Refs  []refChange `json:"refs,omitempty"`
}

// mark stores the session's windows, if they have changed. With durable, it returns
// once all that the store was given is on the disk.
func (s *Session) mark(durable bool) {
	t := s.t
	if t.run == 0 {
		return
	}
	text := s.marks()
	durable = durable && t.store.unsynced
	if text == s.marked && !durable {
		return
	}
	if err := t.store.write(durable, func(tx *sql.Tx) error { return s.putMark(tx, text) }); err != nil {
		t.fail(err)
		return
	}
	s.marked = text
	t.store.unsynced = t.store.unsynced && !durable
}

func (s *Session) marks() string {
	var marks []mark
	for _, w := range s.t.allWindows() {
		if w.session != s {
			continue
		}
		if w.run == 0 || w.lasting && len(w.found) == 0 {
			w.run, w.since = s.t.run, s.t.delta
		}
		m := mark{Run: w.run, Since: w.since, Turn: w.turn, ID: w.ID, Tool: w.Tool, Args: w.Args, Opaque: w.Opaque}
		if w.lasting {
			m.Turn = s.turn()
		}
		for _, name := range w.Announced {
			m.Announced = append(m.Announced, event.Path(name))
		}
		if w.closed && !w.lasting {
			m.Found, m.Refs = encodeChanges(w.found.sorted()), w.refs
		}
		marks = append(marks, m)
	}
	if marks == nil {
		return ""
	}
	return string(plainjson.Must(marks))
}

func (s *Session) putMark(tx *sql.Tx, text string) (err error) {
	if text == "" {
		_, err = tx.Exec("DELETE FROM marks WHERE session = ?", s.id)
	} else {
		_, err = tx.Exec("INSERT OR REPLACE INTO marks VALUES (?, ?)", s.id, text)
	}
	return err
}

// recover makes a closed window of each mark that a dead process has left.
func (s *Session) recover(ctx context.Context) error {
	t := s.t
	var text string
	var marks []mark
	err := t.store.each("SELECT mark FROM marks WHERE session = ?", []any{s.id}, []any{&text}, func() error {
		return json.Unmarshal([]byte(text), &marks)
	})
	if err != nil || len(marks) == 0 || marks[0].Run != t.run && t.store.running(marks[0].Run) {
		return err
	}
	if err := t.sync(ctx); err != nil {
		return err
	}
	var windows []*Window
	claimed := map[string]bool{}
	// The innermost window comes last, and knows most.
	for _, m := range slices.Backward(marks) {
		w, err := s.windowOf(ctx, m, claimed)
		if err != nil {
			return err
		}
		windows = append(windows, w)
	}
	for _, w := range slices.Backward(windows) {
		t.addWindow(w)
	}
	s.marked = text
	return nil
}

func (s *Session) windowOf(ctx context.Context, m mark, claimed map[string]bool) (*Window, error) {
	t := s.t
	w := &Window{
		Call: Call{ID: m.ID, Tool: m.Tool, Args: m.Args, Opaque: m.Opaque}, session: s, turn: m.Turn,
		run: m.Run, since: m.Since, found: changes{}, refs: m.Refs, closed: true, orphan: true,
	}
	for _, name := range m.Announced {
		w.Announced = append(w.Announced, string(name))
	}
	if m.Found != nil {
		found, err := decodeChanges(m.Found)
		for _, c := range found {
			w.found[c.Path], claimed[c.Path] = c, true
			w.unclear = w.unclear || c.Unclear
		}
		return w, err
	}
	then, err := t.store.stateAt(m.Run, m.Since)
	if err != nil {
		return nil, err
	}
	w.unclear = true
	for _, names := range []state{then, t.present} {
		for name := range names {
			c := Change{Path: name, Before: then[name], After: t.present[name], Unclear: true}
			if !claimed[name] && !c.Before.same(c.After) && (w.Opaque || w.announces(c)) {
				w.found[name], claimed[name] = c, true
			}
		}
	}
	w.finish(ctx)
	return w, nil
}
