// Package erase removes a session from every place that keeps something of it.
// Whatever comes to be kept for a session must be added to [Eraser.Session].
package erase

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bridle/bridle/internal/agent/stores"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
)

// Refusals that callers tell apart, beside those of the journal.
var (
	ErrSubAgent = errors.New("a sub-agent's session goes with its parent's")
	ErrRecent   = errors.New("the session has been used since")
)

// Eraser is safe for concurrent use.
type Eraser struct {
	stores.Stores
	Dirs dirs.Dirs
	// Server is nil where no server keeps tables.
	Server Server
}

// Server is the tables of bridle serve. Its methods pass over sessions that it does not know.
type Server interface {
	// ClearSession removes all of a session's text. It fails with [journal.ErrHeld]
	// if the session has turns to run.
	ClearSession(ctx context.Context, id string) error
	// DeleteSession removes every row about a session.
	DeleteSession(ctx context.Context, id string) error
	// Scrub is [journal.Store.Scrub] for these tables.
	Scrub(ctx context.Context) error
}

// Open returns an eraser with stores of its own: see [stores.Open].
func Open(ctx context.Context, places dirs.Dirs, db *sql.DB) (Eraser, error) {
	opened, err := stores.Open(ctx, places, db, 0)
	return Eraser{Stores: opened, Dirs: places}, err
}

// Report says what went with a session, and what did not.
type Report struct {
	SubAgents, Memories int
	// Kept are the memories from the session that somebody chose to keep.
	Kept []memory.Owned
}

// Session erases a session, unless it is in use. If unusedSince is not zero, it
// also spares a session that was written to after that. Call [Eraser.Scrub] afterwards.
//
// The journal goes late, and the server's own row last. So after a failure or a
// crash, the session can still be found and erased again.
func (e Eraser) Session(ctx context.Context, id string, unusedSince time.Time) (report Report, _ error) {
	if err := e.CheckWhole(ctx, id); err != nil {
		return report, err
	}
	err := e.Journal.Erase(ctx, id, func(family []journal.Session) error {
		if !unusedSince.IsZero() && family[0].Updated.After(unusedSince) {
			return ErrRecent
		}
		if e.Server != nil {
			if err := e.Server.ClearSession(ctx, id); err != nil {
				return err
			}
		}
		report.SubAgents = len(family) - 1
		for _, s := range family {
			if err := Folder(e.Dirs, s.ID); err != nil {
				return err
			}
			forgotten, kept, err := memory.ForgetSession(ctx, e.Memory, s.ID)
			if err != nil {
				return err
			}
			report.Memories += forgotten
			report.Kept = append(report.Kept, kept...)
		}
		return nil
	})
	if err == nil && e.Server != nil {
		err = e.Server.DeleteSession(ctx, id)
	}
	return report, err
}

// CheckWhole fails with [ErrSubAgent] for a session that is part of another. The
// parent holds its task and its answer, so to erase it alone would mislead.
func (e Eraser) CheckWhole(ctx context.Context, id string) error {
	s, err := e.Journal.Session(ctx, id)
	if err != nil || s.Parent == "" {
		return err
	}
	_, err = e.Journal.Session(ctx, s.Parent)
	switch {
	case errors.Is(err, journal.ErrNotFound): // it was imported alone
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: to erase %s, name %s", ErrSubAgent, id, s.Parent)
}

// Scrub removes what erased sessions have left in the databases' files. On SQLite
// it takes time in proportion to what remains, so call it once for many sessions.
func (e Eraser) Scrub(ctx context.Context) error {
	err := e.Journal.Scrub(ctx)
	if e.Server != nil {
		return errors.Join(err, e.Server.Scrub(ctx))
	}
	return err
}

// Folder removes a session's folder and its checkpoints from this machine, if it has them. It follows no link.
func Folder(places dirs.Dirs, id string) error {
	path := places.Session(id)
	if filepath.Base(path) != id {
		return fmt.Errorf("%q cannot be a session's ID", id)
	}
	if err := checkpoint.Erase(context.Background(), places, id); err != nil {
		return fmt.Errorf("remove the checkpoints of session %s: %w", id, err)
	}
	if err := removeFolder(path); err != nil {
		return fmt.Errorf("remove the folder of session %s: %w", id, err)
	}
	return nil
}

func removeFolder(path string) error {
	err := os.RemoveAll(path)
	if errors.Is(err, fs.ErrPermission) { // such as Go's module cache, whose folders are read-only
		if above, opening := os.OpenRoot(filepath.Dir(path)); opening == nil {
			makeWritable(above, filepath.Base(path))
			above.Close()
		}
		err = os.RemoveAll(path)
	}
	return err
}

// idleTime is how long a session's folder is kept while nobody opens the session.
const idleTime = 30 * 24 * time.Hour

// Idle marks the folder of a session that is opening as in use. Once a day, it also
// removes those that have been idle for long, and workspaces' idle caches, as a system does with its own /tmp.
func Idle(places dirs.Dirs, opening string) {
	now := time.Now()
	_ = os.Chtimes(places.Session(opening), now, now) // most sessions have no folder
	all := filepath.Dir(places.Session(opening))
	swept := all + ".swept"
	if info, err := os.Stat(swept); err == nil && now.Sub(info.ModTime()) < 24*time.Hour {
		return
	}
	entries, err := os.ReadDir(all)
	if err != nil || os.WriteFile(swept, nil, 0o600) != nil {
		return
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > idleTime {
			_ = removeFolder(places.Session(entry.Name())) // tomorrow's sweep tries again
		}
	}
	for _, path := range confine.IdleCacheFolders(places.Commands(), now.Add(-idleTime)) {
		_ = removeFolder(path)
	}
}

// makeWritable opens a folder, and those under it, to their owner. What it cannot
// change, the removal reports.
func makeWritable(parent *os.Root, name string) {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() {
		return
	}
	_ = parent.Chmod(name, 0o700)
	root, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		makeWritable(root, entry.Name())
	}
}
