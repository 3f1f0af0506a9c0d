// Package knowledge packs documents into immutable packages, and finds passages
// in them. docs/reference/knowledge.md describes it for users.
//
// [Pack] makes a [knowledgefile.Package], and [Read] reads one. [Search] ranks its passages
// through an index, which is derived from the package and cached.
package knowledge

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

// Extension ends the name of a package's file.
const Extension = ".bridle"

// Digest returns the SHA-256 of a file, in hex.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Read reads a package from the disk.
func Read(path string) (*knowledgefile.Package, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a pipe must not wait
	if err != nil {
		return nil, wholefile.WithoutPath(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	data := make([]byte, min(info.Size(), knowledgefile.MaxSize+1))
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, wholefile.WithoutPath(err)
	}
	return knowledgefile.Parse(data, Digest(data))
}

// Save writes the package to a new file, and reports whether it had to. It never
// replaces a file.
func Save(p *knowledgefile.Package, path string) (wrote bool, _ error) {
	err := wholefile.Create(path, p.Bytes(), 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, explainExisting(p, path)
	}
	return err == nil, err
}

func explainExisting(p *knowledgefile.Package, path string) error {
	switch other, err := Read(path); {
	case err != nil:
		return fmt.Errorf("%s exists already, and is left as it is; remove it, or choose another --output", path)
	case other.SHA256 == p.SHA256:
		return nil
	case other.String() == p.String():
		return fmt.Errorf("%s already holds %s with other documents, and a version never changes; give this one another --version", path, other)
	default:
		return fmt.Errorf("%s holds %s, which sessions may be bound to; remove it, or choose another --output", path, other)
	}
}
