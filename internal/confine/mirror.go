package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/workspace"
)

// shape says how to mirror a package cache, by lists of patterns for paths in it. A file
// that fits none becomes a link, and a folder that fits none is entered.
type shape struct {
	// parts are all that a command sees of the user's cache.
	parts string
	// whole are the folders that never change once they are complete. Each becomes one link.
	whole string
	// copied are the files that the tool changes without replacing them.
	copied string
	// skipped are locks, scratch files and the like.
	skipped string
	// stamp, if set, is a path whose time changes whenever the cache does.
	stamp string
	// index, if set, is a folder of copied files that name the others. The tool fails where one of those is missing.
	index string
}

// matchesIn returns the relative paths in a folder that fit some patterns. There are none in "".
func matchesIn(dir, patterns string) (paths []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		paths = append(paths, matches...)
	}
	return paths
}

func fits(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

// mirror fills a workspace's copy of a package cache with symbolic links to the user's files, which
// the sandbox shows read-only. The tool finds them all there, and adds its own beside them.
//
// Commands can write to the copy, also meanwhile, so it is reached only through an [os.Root].
// Several processes may refresh it at once.
type mirror struct {
	shape
	// The copy is the folder name in top.
	top, name string
	// user is the user's cache, and sources has the real path of each part of it.
	user    string
	sources map[string]string
	// alias, if set, is the folder in which the sandbox has those parts.
	alias string
	// hides reports whether a rule keeps a file from commands.
	hides func(path string) bool
}

// refreshedFile has the time of the last refresh, and its sources. It lies in the copy, so that it is removed with it.
const refreshedFile = ".bridle-refreshed"

// refresh adds what the user's cache has gained, and removes the links to what it has lost.
// An entry that cannot be mirrored is left for the tool to download.
func (m mirror) refresh(ctx context.Context) error {
	if err := os.MkdirAll(m.top, 0o700); err != nil {
		return err
	}
	top, err := os.OpenRoot(m.top)
	if err != nil {
		return err
	}
	defer top.Close()
	own, err := enter(top, m.name)
	if err != nil {
		return nil // a command has put something else there, and the tool will say so
	}
	defer own.Close()
	var since time.Time
	sources := fmt.Sprint(m.sources)
	info, err := own.Lstat(refreshedFile)
	fresh := err != nil
	if !fresh && holds(m.top, filepath.Join(m.name, refreshedFile), sources) {
		since = info.ModTime().Add(-2 * time.Second) // some file systems count in such steps
	}
	if m.stamp != "" && !changedSince(filepath.Join(m.user, m.stamp), since) {
		return nil
	}
	began := time.Now()
	w := &mirrorWalk{mirror: m, since: since, fresh: fresh}
	w.all(ctx, own)
	if w.pruned && m.index != "" {
		_ = own.Remove(refreshedFile) // or a refresh that is cut short would pass for done
		_ = own.RemoveAll(m.index)
		(&mirrorWalk{mirror: m, fresh: true}).all(ctx, own)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if replaceIn(own, refreshedFile, strings.NewReader(sources)) == nil {
		_ = own.Chtimes(refreshedFile, began, began) // else the next refresh may miss what came meanwhile
	}
	return nil
}

// changedSince also holds for a path that is absent.
func changedSince(path string, since time.Time) bool {
	info, err := os.Stat(path)
	return err != nil || !workspace.ChangeTime(info).Before(since)
}

// enter opens a folder, which it makes if need be.
func enter(parent *os.Root, name string) (*os.Root, error) {
	if err := parent.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	return parent.OpenRoot(name + "/.") // with the dot, it cannot wait on a pipe
}

// mirrorWalk is one refresh. Its methods take a path within the cache as rel, and the user's real one as source.
type mirrorWalk struct {
	mirror
	since time.Time
	// fresh says that the copy has no links yet.
	fresh bool
	// pruned says that a link has been removed.
	pruned bool
}

func (w *mirrorWalk) all(ctx context.Context, own *os.Root) {
	for part, source := range w.sources {
		w.part(ctx, own, part, source)
	}
	for part := range strings.FieldsSeq(w.parts) {
		if w.sources[part] == "" && !w.fresh {
			w.pruneFolder(own, part, filepath.Join(w.user, part))
		}
	}
}

func (w *mirrorWalk) part(ctx context.Context, own *os.Root, rel, source string) {
	if rel != "." && fits(w.skipped, rel) {
		return
	}
	if isDir(source) {
		w.folder(ctx, func() (*os.Root, error) { return enter(own, rel) }, rel, source)
	} else {
		w.entry(own, rel, source)
	}
}

// folder mirrors a folder. It opens the copy's only if the user's, or one below it, has changed.
func (w *mirrorWalk) folder(ctx context.Context, open func() (*os.Root, error), rel, source string) {
	var own *os.Root
	opened := sync.OnceValues(func() (_ *os.Root, err error) {
		own, err = open()
		return own, err
	})
	defer func() {
		if own != nil {
			own.Close()
		}
	}()
	changed := changedSince(source, w.since)
	if changed {
		if _, err := opened(); err != nil {
			return
		}
	}
	if changed && !w.fresh {
		w.prune(own, source)
	}
	entries, _ := workspace.List(source) // what cannot be listed is not mirrored
	for _, entry := range entries {
		name := entry.Name()
		inner := path.Join(rel, name)
		switch {
		case ctx.Err() != nil:
			return
		case !changed && !entry.IsDir(), fits(w.skipped, inner), w.hides(filepath.Join(source, name)):
		case entry.IsDir() && !fits(w.whole, inner):
			w.folder(ctx, func() (*os.Root, error) {
				parent, err := opened()
				if err != nil {
					return nil, err
				}
				return enter(parent, name)
			}, inner, filepath.Join(source, name))
		case changed:
			w.entry(own, inner, filepath.Join(source, name))
		}
	}
}

// entry links or copies one entry into its folder. What a command has put there stays, unless the user's copied file is newer.
func (w *mirrorWalk) entry(own *os.Root, rel, source string) {
	name := path.Base(rel)
	if !fits(w.copied, rel) {
		target := source
		if w.alias != "" {
			target = filepath.Join(w.alias, rel)
		}
		_ = own.Symlink(target, name)
		return
	}
	// Bridle reads this with the user's rights, so it must be just what the sandbox shows.
	theirs, err := os.Lstat(source)
	if err != nil || !theirs.Mode().IsRegular() {
		return
	}
	if ours, err := own.Lstat(name); err == nil && ours.ModTime().After(theirs.ModTime()) {
		return
	}
	if file, err := os.Open(source); err == nil {
		defer file.Close()
		_ = replaceIn(own, name, file)
	}
}

// prune removes the links to what a folder of the user's no longer has. They would be in the way of a download.
func (w *mirrorWalk) prune(own *os.Root, source string) {
	entries, _ := fs.ReadDir(own.FS(), ".") // what cannot be listed stays
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type().IsRegular() {
			continue
		}
		theirs := filepath.Join(source, name)
		if _, err := os.Lstat(theirs); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if entry.IsDir() {
			w.pruneFolder(own, name, theirs)
		} else if target, _ := own.Readlink(name); target == theirs || w.alias != "" && workspace.Within(w.alias, target) {
			_ = own.Remove(name)
			w.pruned = true
		}
	}
}

func (w *mirrorWalk) pruneFolder(parent *os.Root, name, source string) {
	if own, err := parent.OpenRoot(name + "/."); err == nil {
		defer own.Close()
		w.prune(own, source)
	}
}

// replaceIn gives a file its content at once, whatever had its name.
func replaceIn(dir *os.Root, name string, content io.Reader) error {
	temp := ".bridle-" + rand.Text()
	file, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		_ = dir.Remove(temp)
	}
	return err
}

// holds reports whether a file under top has some content. It follows no link.
func holds(top, name, content string) bool {
	there, err := workspace.Workspace{Root: top}.ReadFile(filepath.Join(top, name), int64(len(content)))
	return err == nil && string(there) == content
}

// putInCache gives a file in the workspace's cache folder a content, and reports whether it has that now.
func putInCache(cache, name, content string) bool {
	if holds(cache, name, content) {
		return true
	}
	top, err := os.OpenRoot(cache)
	if err != nil {
		return false
	}
	defer top.Close()
	dir, err := enter(top, filepath.Dir(name))
	if err != nil {
		return false
	}
	defer dir.Close()
	return replaceIn(dir, filepath.Base(name), strings.NewReader(content)) == nil
}
