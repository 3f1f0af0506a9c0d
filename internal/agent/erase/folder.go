package erase

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bridle/bridle/internal/base/dirs"
)

// Folder removes a session's folder from this machine, if it has one. It follows no link.
func Folder(places dirs.Dirs, id string) error {
	path := places.Session(id)
	if filepath.Base(path) != id {
		return fmt.Errorf("%q cannot be a session's ID", id)
	}
	err := os.RemoveAll(path)
	if errors.Is(err, fs.ErrPermission) { // such as Go's module cache, whose folders are read-only
		if above, opening := os.OpenRoot(filepath.Dir(path)); opening == nil {
			makeWritable(above, id)
			above.Close()
		}
		err = os.RemoveAll(path)
	}
	if err != nil {
		return fmt.Errorf("remove the folder of session %s: %w", id, err)
	}
	return nil
}

// idleTime is how long a session's folder is kept while nobody opens the session.
const idleTime = 30 * 24 * time.Hour

// Idle marks the folder of a session that is opening as in use. Once a day, it also
// removes those that have been idle for long, as a system does with its own /tmp.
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
			_ = Folder(places, entry.Name()) // tomorrow's sweep tries again
		}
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
