package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
)

// Collect reads the [Draft.Files] of a folder: the given files, and all that is
// in the given folders but for hidden files. No path or link may leave dir.
func Collect(dir string, paths []string) (map[string][]byte, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	c := collector{fsys: root.FS(), files: map[string][]byte{}}
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		inside, err := filepath.Rel(dir, path)
		if err != nil || !filepath.IsLocal(inside) {
			return nil, fmt.Errorf("%s is outside %s, and a bundle is one folder; move it in", path, dir)
		}
		if err := c.walk(filepath.ToSlash(inside)); err != nil {
			return nil, fmt.Errorf("cannot take %s into the bundle: %w", inside, err)
		}
	}
	return c.files, nil
}

type collector struct {
	fsys  fs.FS
	files map[string][]byte
	size  int64
}

func (c *collector) walk(top string) error {
	return fs.WalkDir(c.fsys, top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		_, known := c.files[name]
		switch hidden := name != top && strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, known, entry.IsDir():
			return nil
		}
		info, err := fs.Stat(c.fsys, name)
		if err != nil {
			return err
		}
		c.size += info.Size()
		switch {
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", name)
		case c.size > maxSize || len(c.files) == maxFiles:
			return fmt.Errorf("a bundle holds at most %d files and %s", maxFiles, humanize.IBytes(maxSize))
		}
		c.files[name], err = fs.ReadFile(c.fsys, name)
		return err
	})
}
