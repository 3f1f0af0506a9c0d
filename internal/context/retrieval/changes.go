package retrieval

import (
	"context"
	"io/fs"
	"path"

	"github.com/bridle/bridle/internal/workspace/tree"
)

// changes tells from the workspace's tree whether a walk would find anything new.
type changes struct {
	// tree is nil if the workspace has none.
	tree     *tree.Tree
	follower *tree.Follower
	// walked are the folders that the last walk listed: "", or a path that ends in a slash.
	walked map[string]bool
	// modes are those of the tree's folders.
	modes map[string]fs.FileMode
}

// quiet reports whether nothing that the last walk saw is known to have changed since the last call.
func (c *changes) quiet(ctx context.Context) bool {
	// A walk of the whole tree would cost more than ours, which leaves out what git ignores.
	if c.tree == nil || c.tree.Unwatched() {
		return false
	}
	if c.follower == nil {
		c.follower, c.modes = c.tree.Follow(), map[string]fs.FileMode{}
	}
	entries, err := c.follower.Next(ctx)
	quiet := err == nil
	for _, e := range entries {
		if e.Stat.Mode.IsDir() && c.modes[e.Path] == e.Stat.Mode {
			continue // what has changed in it has its own entry
		}
		delete(c.modes, e.Path)
		if e.Stat.Mode.IsDir() {
			c.modes[e.Path] = e.Stat.Mode
		}
		dir, _ := path.Split(e.Path)
		quiet = quiet && !c.walked[dir] && e.Path != ".git/info/exclude"
	}
	return quiet
}

func (c *changes) close() {
	if c.follower != nil {
		c.follower.Close()
	}
}
