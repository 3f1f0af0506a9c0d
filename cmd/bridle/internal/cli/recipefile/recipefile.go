// Package recipefile adds to a recipe on the disk, for the commands that write
// one. [File] appends and keeps the trust as it was; [Guest] and [Server] spell
// what is appended.
package recipefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// File is a recipe to write to. It need not exist.
type File struct {
	// Path is absolute.
	Path string
	// Root is that of the workspace, and Own are the user's files.
	Root string
	Own  dirs.Dirs
}

// NeedsTrust reports whether the file is the workspace's own.
func (f File) NeedsTrust() bool { return f.Path == filepath.Join(f.Root, recipe.FileName) }

// untrusted reports whether the file may be a stranger's.
func (f File) untrusted() bool {
	_, err := os.Lstat(f.Path)
	return err == nil && f.NeedsTrust() && !recipe.Trusted(f.Root, f.Own.Trust)
}

// Source returns the path by which this recipe names a file: a relative one,
// where the two are likely to move together.
func (f File) Source(file string) (string, error) {
	from, err := workspace.Real(filepath.Dir(f.Path))
	if err != nil {
		return "", err
	}
	folder, err := workspace.Real(filepath.Dir(file))
	if err != nil {
		return "", err
	}
	file = filepath.Join(folder, filepath.Base(file))
	if workspace.Within(from, file) || workspace.Within(f.Root, from) && workspace.Within(f.Root, file) {
		file, err = filepath.Rel(from, file)
	}
	return filepath.ToSlash(file), err
}

// Load reads the file in full, with the other layer that it will meet.
func (f File) Load() (*recipe.Recipe, error) { return f.load(f.untrusted()) }

func (f File) load(untrusted bool) (*recipe.Recipe, error) {
	sources := recipe.Sources{User: f.Own.Recipe}
	if f.Path == f.Own.Recipe {
		sources.Workspace, sources.TrustDir = f.Root, f.Own.Trust
	} else if info, err := os.Lstat(f.Path); err == nil {
		// A stranger's link can lead to any file of the user's, and a stranger's bundle to any host.
		if untrusted && info.Mode()&fs.ModeSymlink != 0 {
			return nil, fmt.Errorf(`%s is a link, and is not trusted; read it, then run "bridle trust"`, f.Path)
		}
		sources.Named, sources.Bundles.Offline = f.Path, untrusted
	}
	return recipe.Load(sources)
}

// Add appends an entry, unless the recipe would then not load. Any pins replace
// the recipe's lock. A recipe that was trusted, or is new, is trusted afterwards;
// in any other the entry does not apply.
func (f File) Add(entry string, pins ...bundle.Pin) (applies bool, err error) {
	untrusted := f.untrusted()
	undo, err := appendText(f.Path, entry)
	if err != nil {
		return false, err
	}
	unpin := func() error { return nil }
	if len(pins) > 0 {
		unpin, err = recipe.WriteLock(bundle.LockName(f.Path), pins)
		if err != nil {
			return false, errors.Join(err, undo())
		}
	}
	if _, err := f.load(untrusted); err != nil {
		return false, errors.Join(exit.Usagef("nothing was added, as the recipe would not load: %w", err), undo(), unpin())
	}
	if f.NeedsTrust() && !untrusted {
		_, err = recipe.Trust(f.Root, f.Own.Trust)
	}
	return !untrusted && err == nil, err
}

// appendText adds a paragraph to a file, in the file's encoding and line ends.
func appendText(path, text string) (undo func() error, err error) {
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return func() error { return os.Remove(path) }, wholefile.Create(path, []byte(text), 0o666)
	} else if err != nil {
		return nil, err
	}
	before, err := textfile.ForEdit(old)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = "\n" + text
	if before.Text != "" && !strings.HasSuffix(before.Text, before.LineEnd()) {
		text = "\n" + text
	}
	text = before.Encode(strings.ReplaceAll(text, "\n", before.LineEnd()))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	undo = func() error { return os.Truncate(path, int64(len(old))) }
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, undo())
	}
	return undo, nil
}
