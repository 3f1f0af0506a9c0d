// Package workspace turns the paths that a call names into the files that
// they lead to, and opens those files so that a check and its use see one file.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// Workspace is where a session works. Its paths are absolute and free of links.
type Workspace struct {
	Root string
	// Dir is the working folder: Root, or a folder in it.
	Dir string
	// Home is the user's home folder, or "" if there is none.
	Home string
	// None is set if Root is the home folder or lies above it. That is too much to
	// be a workspace, so every path counts as outside.
	None bool
	// Past marks the workspace of a recorded session, whose files this disk does
	// not show: its paths are taken as they are spelt. Nothing may run in it.
	Past bool

	// The rest is set only in a session. Temp is the folder that it has as its /tmp.
	Temp    string
	Secrets Secrets
	// Tree follows the files under Root. It is nil if None is set.
	Tree *tree.Tree
}

// Secrets gives the stand-ins that tools and commands get in place of secret files.
// Its paths are absolute and free of links.
type Secrets interface {
	// StandIn returns one file's stand-in, if it has one.
	StandIn(path string) (content []byte, ok bool)
	// StandIns returns all the stand-ins by path, given the secret files that a search has just found.
	StandIns(found []string) map[string][]byte
}

// Find returns the workspace of a working folder: the root of the user's own
// repository that holds it, or else the folder itself.
func Find(dir string) (Workspace, error) {
	w, err := At(dir, dir)
	if err != nil {
		return w, err
	}
	for at := w.Dir; !w.tooWide(at); at = filepath.Dir(at) {
		if isOwnRepository(at) {
			w.Root = at
			break
		}
	}
	return w, nil
}

// tooWide reports whether a folder is the top one, the home folder, or above that.
func (w Workspace) tooWide(dir string) bool {
	return dir == filepath.Dir(dir) || w.Home != "" && Within(dir, w.Home)
}

// Holds reports whether an absolute path lies in the workspace.
func (w Workspace) Holds(path string) bool { return !w.None && Within(w.Root, path) }

// At returns the workspace with the given root and working folder.
func At(root, dir string) (Workspace, error) {
	var w Workspace
	var err error
	w.Root, err = folder(root)
	if err != nil {
		return w, err
	}
	w.Dir, err = folder(dir)
	if err != nil {
		return w, err
	}
	if !Within(w.Root, w.Dir) {
		return w, fmt.Errorf("the working folder %s is outside the workspace %s", w.Dir, w.Root)
	}
	if home, err := os.UserHomeDir(); err == nil {
		w.Home, _ = Real(home) // a home that cannot be resolved counts as none
	}
	w.None = w.tooWide(w.Root)
	return w, nil
}

func folder(path string) (string, error) {
	info, err := os.Stat(filepath.Clean(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the folder %s does not exist", path)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return Real(path)
}

// Within reports whether path is dir or lies under it. It looks only at the text.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return ok && (rest == "" || os.IsPathSeparator(rest[0]))
}

// TempName starts the name of each path in the session's /tmp.
const TempName = "$TMPDIR"

// Name returns an absolute path as rules and hooks see it: with forward
// slashes, and relative to the root unless it lies outside.
func (w Workspace) Name(path string) string {
	switch {
	case w.Temp != "" && Within(w.Temp, path):
		path = TempName + path[len(w.Temp):]
	case !w.Holds(path):
	case path == w.Root:
		return "."
	default:
		path = strings.TrimPrefix(path[len(w.Root):], string(filepath.Separator))
	}
	return filepath.ToSlash(path)
}

// From returns the absolute form of a path that is absolute, starts with ~/, or is relative to dir.
func (w Workspace) From(dir, path string) string {
	switch {
	case w.Home != "" && (path == "~" || strings.HasPrefix(path, "~/")):
		return filepath.Join(w.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Path is a path that a call named.
type Path struct {
	// Real is absolute, and held no links when it was resolved, unless they
	// loop. It need not exist.
	Real string
	// names are what rules judge: the spelling, if that is another place, and
	// last the name of Real.
	names []string
}

// Resolve follows the links in a path, which is absolute, starts with ~/, or
// is relative to the working folder. An error is about the path's text alone,
// so it can be shown before the rules have spoken.
func (w Workspace) Resolve(path string) (Path, error) {
	const longest = 4096
	if len(path) > longest {
		return Path{}, fmt.Errorf("the path %.40q… is over %d bytes long", path, longest)
	}
	if strings.ContainsRune(path, 0) {
		return Path{}, fmt.Errorf("the path %q holds a NUL byte", path)
	}
	path = w.From(w.Dir, path)
	if w.Past {
		return Path{Real: path, names: []string{w.Name(path)}}, nil
	}
	target, err := Real(path)
	if err != nil {
		target = path // opening it will fail at the link
	}
	p := Path{Real: target}
	// A way into the workspace from outside, as /tmp is on macOS, is no reason to ask.
	if path != target && (w.Holds(path) || !w.Holds(target)) {
		p.names = append(p.names, w.Name(path))
	}
	p.names = append(p.names, w.Name(target))
	return p, nil
}

// Effects returns the effects of reading or writing p.
func (p Path) Effects(kind abi.EffectKind) []abi.Effect {
	effects := make([]abi.Effect, len(p.names))
	for i, name := range p.names {
		effects[i] = abi.Effect{Kind: kind, Path: name}
	}
	return effects
}

// Real returns the absolute path, free of links, that path leads to. Its end
// need not exist, and a link that dangles is followed all the same.
func Real(path string) (string, error) {
	at, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	const maxLinks = 40
	var rest string
	for links := 0; links <= maxLinks; {
		if found, err := filepath.EvalSymlinks(at); err == nil {
			return filepath.Join(found, rest), nil
		}
		parent := filepath.Dir(at)
		target, err := os.Readlink(at)
		switch {
		case err == nil && filepath.IsAbs(target):
			at = filepath.Clean(target)
			links++
		case err == nil:
			parent, err = filepath.EvalSymlinks(parent)
			if err != nil {
				return "", err
			}
			at = filepath.Join(parent, target)
			links++
		case parent == at:
			return filepath.Join(at, rest), nil
		default:
			at, rest = parent, filepath.Join(filepath.Base(at), rest)
		}
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", path)
}

// Resolver does what [Real] does, for many paths that share their folders. It looks
// at each name only once and misses later changes, so use it briefly and drop it.
// The zero value is ready.
type Resolver struct{ known map[string]resolved }

type resolved struct {
	path string
	err  error
	// missing says that there is nothing at path, and so nothing under it.
	missing bool
}

// Real returns what [Real] would.
func (r *Resolver) Real(path string) (string, error) {
	// On Windows, Real also replaces short names and corrects letter case.
	if runtime.GOOS == "windows" || !filepath.IsAbs(path) {
		return Real(path)
	}
	if r.known == nil {
		r.known = map[string]resolved{"/": {path: "/"}}
	}
	found := r.resolve(filepath.Clean(path))
	return found.path, found.err
}

func (r *Resolver) resolve(path string) resolved {
	found, known := r.known[path]
	if known {
		return found
	}
	found = r.resolve(filepath.Dir(path))
	if found.err != nil {
		return found
	}
	found.path = filepath.Join(found.path, filepath.Base(path))
	if !found.missing {
		_, err := os.Readlink(found.path)
		if err == nil {
			found.path, found.err = Real(found.path)
		}
		found.missing = errors.Is(err, fs.ErrNotExist)
	}
	r.known[path] = found
	return found
}
