package recipe

import (
	"io/fs"
	"os"
	"slices"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Context says what the model is told beside the conversation, and how the
// conversation is kept within its window.
type Context struct {
	// Instructions says that builtin:instructions is loaded without being
	// named, unless Isolated is set. [Recipe.Guests] already reflects both.
	Instructions bool `toml:"instructions"`
	// Isolated drops the context that is merely found, and keeps what the
	// recipe and the application give.
	Isolated  bool      `toml:"isolated"`
	Providers Providers `toml:"providers"`
	Window
}

// Providers bound what is kept of the providers' items each time they are asked.
type Providers struct {
	Items        int `toml:"items"`
	Tokens       int `toml:"tokens"`
	SourceItems  int `toml:"source_items"`
	SourceTokens int `toml:"source_tokens"`
}

func (c *Context) settings(from Context) []setting {
	return []setting{
		{key: "context.instructions", merge: set(&c.Instructions, from.Instructions)},
		{key: "context.isolated", merge: set(&c.Isolated, from.Isolated)},
		{key: "context.providers.items", merge: setPositive(&c.Providers.Items, from.Providers.Items)},
		{key: "context.providers.tokens", merge: setPositive(&c.Providers.Tokens, from.Providers.Tokens)},
		{key: "context.providers.source_items", merge: setPositive(&c.Providers.SourceItems, from.Providers.SourceItems)},
		{key: "context.providers.source_tokens", merge: setPositive(&c.Providers.SourceTokens, from.Providers.SourceTokens)},
		{key: "context.spill.over", merge: setPositive(&c.Spill.Over, from.Spill.Over)},
		{key: "context.spill.head", merge: set(&c.Spill.Head, from.Spill.Head)},
		{key: "context.spill.tail", merge: set(&c.Spill.Tail, from.Spill.Tail)},
		{key: "context.prune.over", merge: setPositive(&c.Prune.Over, from.Prune.Over)},
		{key: "context.prune.head", merge: set(&c.Prune.Head, from.Prune.Head)},
		{key: "context.prune.tail", merge: set(&c.Prune.Tail, from.Prune.Tail)},
		{key: "context.compact.auto", merge: set(&c.Compact.Auto, from.Compact.Auto)},
		{key: "context.compact.at_percent", merge: setPercent(&c.Compact.At, from.Compact.At, 1, 100)},
		{key: "context.compact.keep_percent", merge: setPercent(&c.Compact.Keep, from.Compact.Keep, 0, 50)},
	}
}

// Window says how a session is kept within the model's context window.
type Window struct {
	// Spill cuts new results and counts bytes. Prune cuts old ones and counts characters.
	Spill   Cut     `toml:"spill"`
	Prune   Cut     `toml:"prune"`
	Compact Compact `toml:"compact"`
}

// Cut says that a result longer than Over keeps only its Head and Tail.
type Cut struct {
	Over int `toml:"over"`
	Head int `toml:"head"`
	Tail int `toml:"tail"`
}

// Compact says when old messages are pruned and summarised.
type Compact struct {
	// Auto is false if that happens only on request.
	Auto bool `toml:"auto"`
	// At is how full the window may get, and Keep how much of it stays as it
	// is, in percent.
	At   int `toml:"at_percent"`
	Keep int `toml:"keep_percent"`
}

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
