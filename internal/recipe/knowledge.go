package recipe

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Knowledge is one [[knowledge]].
type Knowledge struct {
	*knowledgefile.Package
	// Name is what messages call the file, and Origin is "FILE:LINE".
	Name, Origin string

	file location
}

var errPackageChanged = errors.New("it has changed")

// Check says why the file no longer holds the package that was loaded. It compares
// every byte, since a size and a time can be put back.
func (k Knowledge) Check() error {
	f, _, err := k.file.open()
	if err != nil {
		return wholefile.WithoutPath(err)
	}
	defer f.Close()
	want, buffer := k.Bytes(), make([]byte, 128<<10)
	for {
		n, err := f.Read(buffer)
		rest, same := bytes.CutPrefix(want, buffer[:n])
		switch {
		case !same, errors.Is(err, io.EOF) && len(rest) > 0:
			return errPackageChanged
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return wholefile.WithoutPath(err)
		}
		want = rest
	}
}

type knowledgeTable struct {
	Source string `toml:"source"`
	SHA256 string `toml:"sha256"`
}

func (b *builder) mergeKnowledge(l *layer, at tomlfile.Place, t knowledgeTable) error {
	source := at.Key("source")
	if t.Source == "" || strings.Contains(t.Source, "://") {
		return source.Errorf(`[[knowledge]] needs a package's file, such as source = "handbook-1.bridle"; "bridle knowledge pack DIR" makes one`)
	}
	file, err := l.file.sibling(t.Source)
	if err != nil {
		return source.Errorf("%w", err)
	}
	if b.reader.noKnowledge {
		b.recipe.addFile(file.asFile(KindKnowledge, ""))
		return nil
	}
	// When any other trusted file changes, the recipe only becomes untrusted. That
	// would let a turn go on without the package, so here a change is an error.
	c, err := b.reader.read(file, KindKnowledge)
	switch pin := at.Key("sha256"); {
	case errors.Is(err, fs.ErrNotExist):
		return source.Errorf("the knowledge package %s is missing; put it back, or remove this [[knowledge]] (the path is relative to %s)", file.name, l.file.name)
	case err != nil:
		return source.Errorf(`%w; the source is a file that "bridle knowledge pack DIR" makes`, err)
	case pin.Exists() && !pinFits(t.SHA256, c.sha256):
		return pin.Errorf("the knowledge package %s has changed: its sha256 is now %s; put the pinned file back, or pin this one and start a new session", c.name, c.sha256)
	}
	c, err = b.read(file, KindKnowledge)
	if changed, ok := errors.AsType[*changedError](err); ok {
		return source.Errorf(`the knowledge package %s has changed since it was trusted; put it back, or run "bridle trust" and start a new session`, changed.name)
	} else if err != nil {
		return err
	}
	return b.addKnowledge(at, c)
}

// addKnowledge adds a package, unless a lower layer or a parent has it already.
func (b *builder) addKnowledge(at tomlfile.Place, c *content) error {
	p, err := knowledgefile.Parse(c.data, c.sha256)
	if err != nil {
		return at.Key("source").Errorf("%s: %w", c.name, err)
	}
	for _, other := range b.recipe.Knowledge {
		switch {
		case other.SHA256 == p.SHA256:
			return nil
		case other.ID == p.ID:
			return at.Errorf("%s holds %s, and %s names a different package with that id, %s; a session has one version of each, so remove one", c.name, p, other.Origin, other)
		}
	}
	b.recipe.Knowledge = append(b.recipe.Knowledge, Knowledge{p, c.name, at.String(), c.location})
	return nil
}
