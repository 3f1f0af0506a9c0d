package knowledge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/ignore"
)

// Remark tells of a file or folder that is not in a package as it was on the disk.
type Remark struct {
	Path string `json:"path"`
	// Skipped is set unless the file was packed all the same.
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`
}

// Pack makes a package of the text files under a folder. Its bytes depend only
// on their paths and texts, the id and the version. An empty id is made from the
// folder's name, and an empty version from the documents. There may be remarks
// even with an error.
func Pack(ctx context.Context, dir, id, version string) (*knowledgefile.Package, []Remark, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, nil, err
	}
	id = cmp.Or(id, idFor(filepath.Base(abs)))
	if err := cmp.Or(knowledgefile.CheckLabel("id", id), knowledgefile.CheckLabel("version", cmp.Or(version, "0"))); err != nil {
		return nil, nil, err
	}
	if info, err := os.Stat(dir); err != nil {
		return nil, nil, fmt.Errorf("cannot pack %s: %w", dir, wholefile.WithoutPath(err))
	} else if !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is not a folder; name the folder that holds the documents", dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()

	w := walk{texts: map[string][]byte{}}
	if err := w.folder(ctx, root, "", w.inherited(abs)); err != nil {
		return nil, w.remarks, fmt.Errorf("cannot pack %s: %w", dir, err)
	}
	var documents []knowledgefile.Document
	for path, text := range w.texts {
		documents = append(documents, knowledgefile.Document{Path: path, Text: text})
	}
	if len(documents) == 0 {
		return nil, w.remarks, fmt.Errorf("%s has no text files to pack; save the documents as Markdown or plain text", dir)
	}
	slices.SortFunc(documents, func(a, b knowledgefile.Document) int { return strings.Compare(a.Path, b.Path) })
	if version == "" {
		version = Digest(knowledgefile.EncodeDocuments(documents))[:12]
	}
	data := knowledgefile.Encode(id, version, documents)
	p, err := knowledgefile.Parse(data, Digest(data))
	return p, w.remarks, err
}

func idFor(folder string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFC.String(folder)), func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && r != '_'
	})
	if id := strings.TrimLeft(strings.Join(words, "-"), "_-"); knowledgefile.CheckLabel("id", id) == nil {
		return id
	}
	return "knowledge"
}

// walk gathers documents. It follows no link.
type walk struct {
	texts   map[string][]byte
	size    int
	remarks []Remark
	// above is the path from the repository's root to the folder, which ignore patterns match against.
	above string
}

// inherited returns the ignore patterns of the repository above the folder. If they
// ignore the whole folder it returns none, since the user asked for it all the same.
func (w *walk) inherited(dir string) (patterns *ignore.List) {
	ws, err := workspace.At(dir, dir)
	if err != nil {
		return nil
	}
	// A pattern only leaves files out, so any repository counts, whoever owns it.
	for !hasGit(ws.Root) {
		ws.Root = filepath.Dir(ws.Root)
		if ws.Root == ws.Home || ws.Root == filepath.Dir(ws.Root) {
			return nil
		}
	}
	if ws.Dir == ws.Root || ws.None {
		return nil
	}
	for name := range strings.SplitSeq(ws.Name(ws.Dir), "/") {
		if folder, err := os.OpenRoot(filepath.Join(ws.Root, w.above)); err == nil {
			patterns = patterns.With(w.above, ignoreFile(folder))
			folder.Close()
		}
		w.above += name + "/"
	}
	const anyName = "\x00"
	if patterns.Ignores(w.above+anyName, true) {
		return nil
	}
	return patterns
}

func hasGit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func ignoreFile(dir *os.Root) string {
	data, _ := read(dir, ".gitignore") // most folders have none
	return textfile.Decode(data)
}

// read returns a file's bytes, or enough of them to tell that it is too large.
func read(dir *os.Root, name string) ([]byte, error) {
	f, err := workspace.OpenIn(dir, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, knowledgefile.MaxDocument+1))
}

// folder walks dir, whose path is "" or ends in a slash.
func (w *walk) folder(ctx context.Context, dir *os.Root, path string, patterns *ignore.List) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return unreadable(path, err)
	}
	patterns = patterns.With(w.above+path, ignoreFile(dir))
	for _, entry := range entries {
		name, path := entry.Name(), path+entry.Name()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case name == ".git", name == ".gitignore":
		case strings.HasPrefix(name, "."):
			w.skip(path, "hidden")
		case patterns.Ignores(w.above+path, entry.IsDir()):
			w.skip(path, "ignored by .gitignore")
		case !knowledgefile.UsablePath(norm.NFC.String(path)):
			w.skip(path, "its path is too long, or has characters that cannot be shown")
		case entry.Type()&fs.ModeSymlink != 0:
			w.skip(path, "a link")
		case entry.IsDir():
			err = w.subfolder(ctx, dir, name, path, patterns)
		case !entry.Type().IsRegular():
			w.skip(path, "not a regular file")
		default:
			err = w.file(dir, name, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) subfolder(ctx context.Context, dir *os.Root, name, path string, patterns *ignore.List) error {
	sub, err := workspace.Enter(dir, name)
	if err != nil {
		return unreadable(path, err)
	}
	defer sub.Close()
	return w.folder(ctx, sub, path+"/", patterns)
}

func (w *walk) file(dir *os.Root, name, path string) error {
	data, err := read(dir, name)
	if err != nil {
		return unreadable(path, err)
	}
	// macOS spells accents in names differently from other systems.
	text, stored := textfile.Decode(data), norm.NFC.String(path)
	switch {
	case strings.HasPrefix(text, knowledgefile.Magic):
		w.skip(path, "a knowledge package")
	case strings.Contains(text, "\x00"), bytes.HasPrefix(data, []byte("%PDF-")):
		w.skip(path, "binary")
	case max(len(data), len(text)) > knowledgefile.MaxDocument:
		w.skip(path, fmt.Sprintf("larger than %d MiB", knowledgefile.MaxDocument>>20))
	case strings.TrimSpace(text) == "":
		w.skip(path, "empty")
	case w.texts[stored] != nil:
		w.skip(path, "another file's name differs only in how its accents are spelt")
	default:
		if textfile.Garbled(data) {
			w.remarks = append(w.remarks, Remark{Path: path, Reason: textfile.Garbling})
		}
		w.texts[stored] = []byte(text)
		const perEntry, header = 10, 256
		w.size += len(stored) + len(text) + perEntry
		if w.size > knowledgefile.MaxSize-header || len(w.texts) > knowledgefile.MaxDocuments {
			return fmt.Errorf("a package holds at most %d MiB and %d documents; pack its subfolders one by one", knowledgefile.MaxSize>>20, knowledgefile.MaxDocuments)
		}
	}
	return nil
}

func (w *walk) skip(path, reason string) { w.remarks = append(w.remarks, Remark{path, true, reason}) }

// unreadable is an error, not a remark, or the package would depend on who packs it.
func unreadable(path string, err error) error {
	return fmt.Errorf("%s: %w; make it readable, or name it in a .gitignore", cmp.Or(path, "."), wholefile.WithoutPath(err))
}
