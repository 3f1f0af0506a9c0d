package recipe

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

const maxFiles = 256

var maxSize = map[Kind]int64{
	KindRecipe: 256 << 10, KindLock: 4 << 20, KindScript: 16 << 20, KindGuest: 64 << 20, KindProgram: 256 << 20, KindKnowledge: knowledgefile.MaxSize,
}

// location is a file's path, on the disk or in an [fs.FS]. The file need not exist.
type location struct {
	fsys fs.FS  // nil for the disk
	path string // absolute on the disk
	name string // for messages
	// bundle is set if fsys is a bundle's, whose files' names start with root.
	bundle *bundle.Bundle
	root   string
}

// identity is equal for two locations of one file.
type identity struct {
	inFS   bool
	bundle *bundle.Bundle
	path   string
}

// content is a file as it was read.
type content struct {
	location
	id     identity
	data   []byte
	sha256 string
}

func locate(fsys fs.FS, name string) (location, error) {
	if fsys != nil {
		return location{fsys: fsys, path: path.Clean(name), name: path.Clean(name)}, nil
	}
	abs, err := filepath.Abs(name)
	return location{path: abs, name: name}, err
}

// sibling returns the location of a file that this one names.
func (l location) sibling(name string) (location, error) {
	name = fromHome(name)
	switch {
	case name == "" || strings.ContainsFunc(name, unicode.IsControl):
		return l, fmt.Errorf(`%q is not a file's name (if it has backslashes, use single quotes: 'dir\name')`, name)
	case l.fsys != nil:
		p := path.Join(path.Dir(l.path), name)
		if path.IsAbs(name) || filepath.IsAbs(name) || !fs.ValidPath(p) {
			return l, fmt.Errorf("%q is outside the files that come with the recipe", name)
		}
		l.path, l.name = p, l.root+p
		return l, nil
	case filepath.IsAbs(name):
		return location{path: filepath.Clean(name), name: filepath.Clean(name)}, nil
	}
	return location{path: filepath.Join(filepath.Dir(l.path), name), name: filepath.Join(filepath.Dir(l.name), name)}, nil
}

// fromHome makes a path that starts with ~/ absolute.
func fromHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[len("~/"):])
	}
	return name
}

func (l location) identity() identity {
	if l.fsys == nil {
		if target, err := filepath.EvalSymlinks(l.path); err == nil {
			return identity{path: target}
		}
	}
	return identity{l.fsys != nil, l.bundle, l.path}
}

// read returns the bytes of a regular file.
func (l location) read(limit int64) ([]byte, error) {
	f, size, err := l.open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > limit {
		return nil, fmt.Errorf("it is larger than %s", humanize.IBytes(uint64(limit)))
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	return data, err
}

// open opens a regular file. It opens nothing else, since opening a pipe can
// wait for ever and opening a device can act on it.
func (l location) open() (f fs.File, size int64, err error) {
	info, err := l.stat()
	switch {
	case err != nil:
		return nil, 0, err
	case info.IsDir():
		return nil, 0, errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return nil, 0, errors.New("it is not a regular file")
	case l.fsys != nil:
		f, err = l.fsys.Open(l.path)
	default:
		f, err = os.OpenFile(l.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	return f, info.Size(), err
}

func (l location) stat() (fs.FileInfo, error) {
	if l.fsys != nil {
		return fs.Stat(l.fsys, l.path)
	}
	return os.Stat(l.path)
}

// reader reads each path once, so that the bytes whose digest was checked are
// the bytes that are used.
type reader struct {
	files map[identity]content
	cache bundle.Cache
	// bundles holds those that have been opened, by digest.
	bundles map[string]*bundle.Bundle
	used    []Bundle
	// noKnowledge is [Sources.NoKnowledge].
	noKnowledge bool
}

func newReader(cache bundle.Cache) *reader {
	return &reader{files: map[identity]content{}, cache: cache, bundles: map[string]*bundle.Bundle{}}
}

func (r *reader) read(l location, kind Kind) (*content, error) {
	key := identity{l.fsys != nil, l.bundle, l.path}
	c, ok := r.files[key]
	if !ok {
		if len(r.files) >= maxFiles {
			return nil, fmt.Errorf("the recipe is made of more than %d files", maxFiles)
		}
		data, err := l.read(maxSize[kind])
		if err != nil {
			return nil, fmt.Errorf("cannot read the %s %s: %w", kind, l.name, wholefile.WithoutPath(err))
		}
		c = content{id: l.identity(), data: data, sha256: l.digest(data)}
		r.files[key] = c
	}
	c.location = l
	return &c, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// pinFits reports whether the value of a sha256 key is that of a digest.
func pinFits(pin, sha256 string) bool {
	return strings.EqualFold(strings.TrimPrefix(pin, "sha256:"), sha256)
}

// read reads a file, checks it against any pins, and lists it in the recipe. Every
// file of a recipe comes through here.
func (b *builder) read(l location, kind Kind) (*content, error) {
	c, err := b.reader.read(l, kind)
	if b.pins != nil && (err != nil || b.pins[filepath.ToSlash(l.name)] != c.sha256) {
		return nil, &changedError{l.name}
	}
	if err != nil {
		return nil, err
	}
	b.recipe.addFile(l.asFile(kind, c.sha256))
	return c, nil
}

func (l location) asFile(kind Kind, sha256 string) File {
	file := File{Name: l.name, SHA256: sha256, Kind: kind}
	if l.fsys == nil {
		file.Path = l.path
	}
	return file
}

func (r *Recipe) addFile(file File) {
	if !slices.ContainsFunc(r.Files, file.same) {
		r.Files = append(r.Files, file)
	}
}

func (f File) same(other File) bool {
	return f.Path == other.Path && (f.Path != "" || f.Name == other.Name)
}

// readNamed reads a file that a layer names at some place.
func (b *builder) readNamed(l *layer, at tomlfile.Place, name string, kind Kind) (*content, error) {
	file, err := l.file.sibling(name)
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	c, err := b.read(file, kind)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(fromHome(name)) {
		return nil, at.Errorf("%w (the path is relative to %s)", err, l.file.name)
	}
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	return c, nil
}
