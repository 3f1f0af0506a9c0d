// Package bundle makes, verifies and caches bundles: signed sets of files in the
// form of OCI artifacts. It uses no network, which is the job of package
// registry. docs/reference/bundles.md describes the formats.
//
// [Draft.Sign] makes a bundle, and [Read] verifies one from any [Source]. A run
// gets its bundles from [Cache.Open], by the digests that a [Lock] pins.
package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/abi"
)

// The bounds of a bundle. They are checked before any of its files is fetched.
const (
	maxFiles    = 512
	maxFileSize = 64 << 20
	maxSize     = 256 << 20
	// MaxMetadata bounds each of the manifest, the contents and the signature.
	MaxMetadata = 1 << 20

	maxPath = 255
)

const formatVersion = 1

// Kind says what a bundle's entry is.
type Kind string

// The kinds of bundle. A policy is a recipe.
const (
	KindRecipe Kind = "recipe"
	KindGuest  Kind = "guest"
)

// Contents is what a signature covers. It names no registry, so a copy of a
// bundle is as good as the original.
type Contents struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`
	// Entry is the path of the recipe or the guest.
	Entry string `json:"entry"`
	// Needs is what a lone guest asks for. It grants nothing.
	Needs abi.Grants `json:"needs,omitzero"`
	Files []File     `json:"files"`
}

// File is one file of a bundle.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
}

// Bundle is a bundle whose every byte has been verified.
type Bundle struct {
	Contents
	// Digest is that of Manifest, and so pins the files and the signer.
	Digest   string
	Signer   Key
	Manifest []byte
	// Blobs holds all that Manifest names, by digest.
	Blobs map[string][]byte
}

// FS returns the bundle's files, from memory.
func (b *Bundle) FS() fs.FS {
	files := fstest.MapFS{}
	for _, f := range b.Files {
		files[f.Path] = &fstest.MapFile{Data: b.Blobs[f.Digest], Mode: 0o444}
	}
	return files
}

// Unpack writes the files into a folder that is new or empty.
func (b *Bundle) Unpack(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	return os.CopyFS(dir, b.FS())
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func isDigest(text string) bool {
	hex, ok := strings.CutPrefix(text, "sha256:")
	return ok && len(hex) == 2*sha256.Size && strings.Trim(hex, "0123456789abcdef") == ""
}

func (c Contents) check() error {
	if len(c.Files) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	var total int64
	// Paths are compared without case, as some file systems do.
	taken := map[string]bool{}
	for _, f := range c.Files {
		total += f.Size
		switch {
		case !portable(f.Path):
			return fmt.Errorf("the path %q is not a plain path inside the bundle's folder", f.Path)
		case taken[strings.ToLower(f.Path)]:
			return fmt.Errorf("it has the path %q twice", f.Path)
		case f.Size < 0 || !isDigest(f.Digest) || (f.Size == 0) != (f.Digest == digestOf(nil)):
			return fmt.Errorf("%s has no proper size and digest", f.Path)
		case f.Size > maxFileSize:
			return fmt.Errorf("%s is larger than %s", f.Path, humanize.IBytes(maxFileSize))
		case total > maxSize:
			return fmt.Errorf("its files come to more than %s", humanize.IBytes(maxSize))
		}
		taken[strings.ToLower(f.Path)] = true
	}
	for _, f := range c.Files {
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			if taken[strings.ToLower(dir)] {
				return fmt.Errorf("%q is both a file and a folder", dir)
			}
		}
	}
	switch ext := strings.ToLower(path.Ext(c.Entry)); {
	case c.Kind != KindRecipe && c.Kind != KindGuest:
		return fmt.Errorf("it is of the unknown kind %q", c.Kind)
	case !slices.ContainsFunc(c.Files, func(f File) bool { return f.Path == c.Entry }):
		return fmt.Errorf("its entry %q is not among its files", c.Entry)
	case c.Kind == KindGuest && ext != ".wasm" && ext != ".js":
		return errors.New("its guest is no .wasm or .js file")
	}
	return nil
}

// portable reports whether a path stays inside a folder on every system, and
// keeps out of git's own files there.
func portable(name string) bool {
	odd := func(r rune) bool { return r == '\\' || r == ':' || !unicode.IsGraphic(r) }
	special := func(part string) bool {
		return strings.EqualFold(part, ".git") || strings.TrimRight(part, ". ") != part
	}
	return fs.ValidPath(name) && len(name) <= maxPath && !strings.ContainsFunc(name, odd) && !slices.ContainsFunc(strings.Split(name, "/"), special)
}
