// Package knowledgefile reads and writes the file of a knowledge package.
// docs/reference/knowledge.md describes the format.
package knowledgefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/base/lazy"
)

const (
	// MaxSize bounds a package's file, in bytes.
	MaxSize = 64 << 20
	// MaxDocument bounds a document, in bytes.
	MaxDocument = 4 << 20
	// MaxDocuments bounds the number of documents in a package.
	MaxDocuments = 100_000
	maxPath      = 512

	// Magic starts the file. Its NUL makes Git treat the file as binary and leave its line ends alone.
	Magic  = "bridle-knowledge\x00"
	format = 1
)

// Package is a set of documents that never changes. It is safe for concurrent use.
type Package struct {
	ID, Version string
	// SHA256 is the digest of the file, in hex.
	SHA256 string
	// Documents are sorted by path.
	Documents []Document

	data []byte
}

// Document is one file of a package.
type Document struct {
	// Path has slashes, and is relative to the folder that was packed.
	Path string
	// Text is UTF-8.
	Text []byte
}

// String returns ID@VERSION.
func (p *Package) String() string { return p.ID + "@" + p.Version }

// Bytes returns the package's file, which the caller must not change.
func (p *Package) Bytes() []byte { return p.data }

var label = lazy.Regexp(`^[\pL\pN][\pL\pM\pN._+-]*$`)

// CheckLabel says why a text cannot be a package's "id" or "version".
func CheckLabel(what, text string) error {
	if len(text) > 64 || !label().MatchString(text) {
		return fmt.Errorf("%.80q cannot be a package's %s; use up to 64 letters, digits and . _ + -, starting with a letter or a digit", text, what)
	}
	return nil
}

// UsablePath reports whether a path can stand in a citation.
func UsablePath(path string) bool {
	return len(path) <= maxPath && path != "." && fs.ValidPath(path) && !strings.ContainsFunc(path, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	})
}

// EncodeDocuments returns the part of a file that follows its header.
func EncodeDocuments(documents []Document) (data []byte) {
	for _, d := range documents {
		data = append(append(fmt.Appendf(data, "%d %s\n", len(d.Text), d.Path), d.Text...), '\n')
	}
	return data
}

// Encode returns the file of a package whose documents are sorted by path.
func Encode(id, version string, documents []Document) []byte {
	return append(fmt.Appendf(nil, "%s%d\n%s %s %d\n", Magic, format, id, version, len(documents)), EncodeDocuments(documents)...)
}

// Parse reads a package's file, and keeps it. The digest is the file's SHA-256 in
// hex. The file may come from anyone.
func Parse(data []byte, digest string) (*Package, error) {
	rest, ok := bytes.CutPrefix(data, []byte(Magic))
	if !ok {
		return nil, errors.New(`it is not a knowledge package; "bridle knowledge pack DIR" makes one`)
	}
	in := input{rest}
	n := number(in.line())
	if n > format {
		return nil, fmt.Errorf("the package has format %d, and this Bridle reads format %d; upgrade Bridle", n, format)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the package is larger than %d MiB, which is the limit; pack its documents as several packages", MaxSize>>20)
	}
	p := &Package{SHA256: digest, data: data}
	if err := p.decode(n, &in); err != nil {
		return nil, fmt.Errorf("the package is damaged (%w); get it anew, or pack its folder again", err)
	}
	return p, nil
}

func (p *Package) decode(version int, in *input) error {
	head := strings.Split(in.line(), " ")
	if version != format || len(head) != 3 || cmp.Or(CheckLabel("id", head[0]), CheckLabel("version", head[1])) != nil {
		return errors.New("its header is unreadable")
	}
	p.ID, p.Version = head[0], head[1]
	count := number(head[2])
	if count < 1 || count > MaxDocuments {
		return fmt.Errorf("it must have 1 to %d documents", MaxDocuments)
	}
	for last := ""; len(p.Documents) < count; {
		digits, path, _ := strings.Cut(in.line(), " ")
		size := number(digits)
		switch {
		case size < 0 || size > MaxDocument || !UsablePath(path) || path <= last:
			return fmt.Errorf("the entry of document %d is unreadable", len(p.Documents)+1)
		case size >= len(in.rest) || in.rest[size] != '\n':
			return fmt.Errorf("%s is cut short", path)
		case !utf8.Valid(in.rest[:size]):
			return fmt.Errorf("%s is not UTF-8", path)
		}
		p.Documents = append(p.Documents, Document{path, in.rest[:size:size]})
		in.rest, last = in.rest[size+1:], path
	}
	if len(in.rest) > 0 {
		return errors.New("something follows its last document")
	}
	return nil
}

// input is what remains to be parsed.
type input struct{ rest []byte }

// line returns "" for a line that is too long or has no end.
func (in *input) line() string {
	const longest = maxPath + 32
	end := bytes.IndexByte(in.rest[:min(len(in.rest), longest)], '\n')
	if end < 0 {
		return ""
	}
	line := in.rest[:end]
	in.rest = in.rest[end+1:]
	return string(line)
}

// number is negative for all but the one spelling of a count.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || strconv.Itoa(n) != text {
		return -1
	}
	return n
}
