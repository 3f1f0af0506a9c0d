package recipe

import (
	"io/fs"
	"os"
	"slices"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Folder is a folder that a recipe names: in FS if that is set, else on the disk.
type Folder struct {
	FS   fs.FS
	Path string
}

// ReadDir lists the folder.
func (f Folder) ReadDir() ([]fs.DirEntry, error) {
	if f.FS != nil {
		return fs.ReadDir(f.FS, f.Path)
	}
	return os.ReadDir(f.Path)
}

func (b *builder) skillDirs(l *layer) merge {
	return func(list tomlfile.Place) error {
		var folders []Folder
		err := each(l.Context.SkillDirs, func(at tomlfile.Place, name string) error {
			dir, err := l.file.sibling(name)
			if err != nil {
				return at.Errorf("%w", err)
			}
			if info, err := dir.stat(); err != nil || !info.IsDir() {
				return at.Errorf("there is no folder %s (the path is relative to %s)", dir.name, l.file.name)
			}
			folders = append(folders, Folder{dir.fsys, dir.path})
			return nil
		})(list)
		b.recipe.SkillDirs = slices.Concat(folders, b.recipe.SkillDirs)
		return err
	}
}
