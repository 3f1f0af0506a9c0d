package checkpoint

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/base/dirs"
)

const (
	// maxAge is how long steps, and the files that undos have replaced, are kept.
	maxAge = 30 * 24 * time.Hour
	// maxSteps bounds the contents that only one workspace's steps need, before compression.
	maxSteps = 2 << 30
	// maxStores bounds the databases of all workspaces together.
	maxStores = 10 << 30
	// collectAfter is how much a process stores before it collects again.
	collectAfter = 256 << 20
)

// storeOf returns the folder of the store that has a session, or "".
func storeOf(places dirs.Dirs, session string) string {
	entries, _ := os.ReadDir(places.Checkpoints) // there may be none yet
	for _, entry := range entries {
		s := store{dir: filepath.Join(places.Checkpoints, entry.Name())}
		if !entry.IsDir() {
			continue
		}
		if _, err := os.Lstat(s.sessionDir(session)); err == nil {
			return s.dir
		}
	}
	return ""
}

// Erase removes a session's checkpoints, and leaves no trace of the contents that only it needed.
func Erase(ctx context.Context, places dirs.Dirs, session string) error {
	s := store{dir: storeOf(places, session)}
	if s.dir == "" {
		return nil
	}
	lock := flock.New(s.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if sessions, err := os.ReadDir(s.sessionDir("")); err == nil && len(sessions) == 1 && !s.inUse() {
		return os.RemoveAll(s.dir)
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.close()
	err := s.write(true, func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM steps WHERE session = ?1; DELETE FROM marks WHERE session = ?1", session)
		return cmp.Or(err, s.file().MarkErased())
	})
	if err == nil {
		err = s.collect(ctx, false)
	}
	if err == nil {
		err = s.file().Scrub(ctx)
	}
	if err != nil {
		return err
	}
	// This goes last, so that the session is found again after a failure.
	return os.RemoveAll(s.sessionDir(session))
}

// inUse reports whether any run of the store goes on.
func (s *store) inUse() bool {
	entries, _ := os.ReadDir(filepath.Join(s.dir, "runs"))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		run, err := strconv.ParseInt(entry.Name(), 10, 64)
		return err == nil && s.running(run)
	})
}

// expire removes what has grown old or too large from one store, and once a day the
// stores that have. It gives way to others, and what it misses is left for next time.
func expire(ctx context.Context, places dirs.Dirs, dir string) {
	const wait = time.Second
	select {
	case <-time.After(wait): // a short run has better things to do
	case <-ctx.Done():
		return
	}
	lock := flock.New(dir + ".lock")
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if locked, _ := lock.TryLockContext(waiting, 50*time.Millisecond); locked {
		s := store{dir: dir}
		if s.due() && s.open(ctx) == nil && s.dropOldSteps(time.Now()) == nil && s.collect(ctx, true) == nil {
			_ = os.WriteFile(filepath.Join(dir, "collected"), nil, 0o600)
		}
		_, _ = s.close(), lock.Close()
	}
	swept := filepath.Join(places.Checkpoints, "swept")
	if age(swept) > 24*time.Hour && os.WriteFile(swept, nil, 0o600) == nil {
		dropOldStores(places, maxStores)
	}
}

// age returns how long ago a file was last changed. One that is missing is very old.
func age(path string) time.Duration {
	info, err := os.Lstat(path)
	if err != nil {
		return math.MaxInt64
	}
	return time.Since(info.ModTime())
}

func (s *store) size() int64 {
	info, err := os.Stat(s.file().Path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// due reports whether a collection is worth its time.
func (s *store) due() bool {
	const manyRuns = 8
	runs, _ := os.ReadDir(filepath.Join(s.dir, "runs"))
	return len(runs) > manyRuns || s.size() > collectAfter || len(runs) > 1 && age(filepath.Join(s.dir, "collected")) > 24*time.Hour
}

// dropOldStores removes those that nobody has used for long, and then the least recently used until the rest fit.
func dropOldStores(places dirs.Dirs, limit int64) {
	entries, _ := os.ReadDir(places.Checkpoints)
	var stores []*store
	for _, entry := range entries {
		if entry.IsDir() {
			stores = append(stores, &store{dir: filepath.Join(places.Checkpoints, entry.Name())})
		}
	}
	idle := func(s *store) time.Duration { return min(age(s.file().Path), age(filepath.Join(s.dir, "runs"))) }
	slices.SortFunc(stores, func(a, b *store) int { return cmp.Compare(idle(a), idle(b)) })
	for _, s := range stores {
		limit -= s.size()
		if limit >= 0 && idle(s) <= maxAge {
			continue
		}
		lock := flock.New(s.dir + ".lock")
		if locked, _ := lock.TryLock(); locked && !s.inUse() {
			_ = os.RemoveAll(s.dir) // tomorrow's sweep tries again
		}
		_ = lock.Close()
	}
}

// dropOldSteps lets the steps expire that are too old, or that come before those which fill the limit.
func (s *store) dropOldSteps(now time.Time) error { return s.dropSteps(now.Add(-maxAge), maxSteps) }

func (s *store) dropSteps(oldest time.Time, room int64) error {
	var step, made, through int64
	var stored []byte
	counted := map[id]bool{}
	err := s.each("SELECT id, made, changes FROM steps WHERE changes IS NOT NULL ORDER BY id DESC", nil, []any{&step, &made, &stored}, func() error {
		if room < 0 || made < oldest.Unix() {
			through = max(through, step)
			return nil
		}
		all, err := decodeChanges(stored)
		for _, c := range all {
			for _, v := range []Version{c.Before, c.After} {
				if v.Held == copied && !counted[v.ID] || v.Held == object && !c.After.Exists() {
					counted[v.ID], room = true, room-v.Size
				}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	sessions, _ := os.ReadDir(s.sessionDir(""))
	for _, session := range sessions {
		folders, _ := os.ReadDir(s.sessionDir(session.Name()))
		for _, kept := range folders {
			if info, err := kept.Info(); err == nil && info.ModTime().Before(oldest) {
				_ = os.RemoveAll(filepath.Join(s.sessionDir(session.Name()), kept.Name())) // the next collection tries again
			}
		}
	}
	return s.write(false, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE steps SET changes = NULL WHERE id <= ? AND changes IS NOT NULL", through)
		return err
	})
}

// needed holds the contents and the objects that something still names.
type needed struct {
	contents map[id]bool
	objects  map[string]bool
}

func (n needed) add(name string, v Version) {
	switch v.Held {
	case copied, inGit:
		n.contents[v.ID] = true
	case object:
		n.objects[filepath.FromSlash(objectName(name))] = true
	}
}

func (n needed) addChanges(stored []byte) error {
	all, err := decodeChanges(stored)
	for _, c := range all {
		n.add(c.Path, c.Before)
		n.add(c.Path, c.After)
	}
	return err
}

// collect removes what nothing needs. With keepLast, the latest run stays even if it has
// ended, to spare the next one its copying. The caller holds the store's lock alone.
func (s *store) collect(ctx context.Context, keepLast bool) error {
	n := needed{map[id]bool{}, map[string]bool{}}
	var stored []byte
	if err := s.each("SELECT changes FROM steps WHERE changes IS NOT NULL", nil, []any{&stored}, func() error { return n.addChanges(stored) }); err != nil {
		return err
	}
	ended, err := s.markRuns(n, keepLast)
	if err != nil {
		return err
	}
	var unused [][]byte
	err = s.each("SELECT id FROM contents WHERE part = 0", nil, []any{&stored}, func() error {
		if len(stored) != len(id{}) || !n.contents[id(stored)] {
			unused = append(unused, stored)
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	err = s.write(false, func(tx *sql.Tx) (err error) {
		for i := 0; i < len(ended) && err == nil; i++ {
			_, err = tx.ExecContext(ctx, "DELETE FROM runs WHERE id = ?1; DELETE FROM deltas WHERE run = ?1", ended[i])
		}
		for i := 0; i < len(unused) && err == nil; i++ {
			_, err = tx.ExecContext(ctx, "DELETE FROM contents WHERE id = ?", unused[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, run := range ended {
		_ = os.Remove(s.runLock(run).Path()) // it is empty
	}
	return cmp.Or(s.dropObjects(n), s.shrink(ctx))
}

// markRuns adds what the runs need, and returns those that are no longer needed themselves.
func (s *store) markRuns(n needed, keepLast bool) (ended []int64, _ error) {
	// A mark needs its run's state from one delta on.
	since := map[int64]int64{}
	var text []byte
	err := s.each("SELECT mark FROM marks", nil, []any{&text}, func() error {
		var marks []mark
		err := json.Unmarshal(text, &marks)
		for _, m := range marks {
			if earlier, marked := since[m.Run]; !marked || m.Since < earlier {
				since[m.Run] = m.Since
			}
			if m.Found != nil {
				err = cmp.Or(err, n.addChanges(m.Found))
			}
		}
		return err
	})
	var runs []int64
	var run int64
	err = cmp.Or(err, s.each("SELECT id FROM runs ORDER BY id DESC", nil, []any{&run}, func() error {
		runs = append(runs, run)
		return nil
	}))
	if err != nil {
		return nil, err
	}
	for i, run := range runs {
		from, marked := since[run]
		if !marked && (i > 0 || !keepLast) && !s.running(run) {
			ended = append(ended, run)
			continue
		}
		then := state{}
		pages, err := s.replay(run, func(delta int64, name string, v Version) {
			// Any object that the run has met may hold one of its clean files.
			if v.Held == object || marked && delta > from {
				n.add(name, v)
			}
			if !marked || delta <= from {
				then.set(name, v)
			}
		})
		if err != nil {
			return nil, err
		}
		for name, v := range then {
			n.add(name, v)
		}
		for _, page := range pages {
			n.contents[page] = true
		}
	}
	return ended, nil
}

func (s *store) dropObjects(n needed) error {
	err := filepath.WalkDir(filepath.Join(s.gitDir(), "objects"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || n.objects[path[len(s.gitDir())+1:]] {
			return err
		}
		return os.Remove(path)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// shrink gives the file's free pages back, once they are most of it.
func (s *store) shrink(ctx context.Context) error {
	var free, all int64
	err := s.db.QueryRowContext(ctx, "SELECT freelist_count, page_count FROM pragma_freelist_count, pragma_page_count").Scan(&free, &all)
	if err == nil && free > all/2 {
		_, err = s.db.ExecContext(ctx, "VACUUM")
	}
	return err
}
