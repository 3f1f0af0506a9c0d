package retrieval

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// world is a workspace and a cache folder.
type world struct {
	t     testing.TB
	ws    workspace.Workspace
	cache string
}

func newWorld(t testing.TB, files map[string]string) *world {
	root := t.TempDir()
	ws, err := workspace.At(root, root)
	check(t, err)
	ws.Tree = new(tree.Pool).Open(ws.Root)
	t.Cleanup(ws.Tree.Close)
	w := &world{t, ws, t.TempDir()}
	for name, text := range files {
		w.write(name, text)
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.ws.Root, name) }

func (w *world) write(name, text string) {
	check(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	check(w.t, os.WriteFile(w.path(name), []byte(text), 0o644))
}

// grow makes the workspace large enough to be watched, with files that are not indexed.
func (w *world) grow() {
	for i := range 500 {
		w.write(".git/"+strconv.Itoa(i), "")
	}
}

// pool stands for a process: two share nothing but the folder.
func (w *world) pool() *Pool { return &Pool{Dir: w.cache} }

func (w *world) searcher(p *Pool, opts Options, rules ...rule.Rule) *Searcher {
	set := rule.NewSet(w.ws, rule.WorkspaceWrite, false, rules)
	opts.Enabled, opts.Rules = true, func() *rule.Set { return set }
	if opts.MaxFiles == 0 {
		opts.IndexLimits = recipe.IndexLimits{MaxFileSize: 1 << 20, MaxFiles: 100_000}
	}
	s := p.Open(context.Background(), opts)
	w.t.Cleanup(s.Close)
	return s
}

// stored reports whether any file of the cache folder has some text.
func (w *world) stored(text string) (found bool) {
	check(w.t, filepath.WalkDir(w.cache, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			found = found || bytes.Contains(data, []byte(text))
		}
		return err
	}))
	return found
}

func reading(verdict event.Verdict, pattern string) rule.Rule {
	return rule.Rule{Verdict: verdict, Tool: "read", Pattern: pattern}
}

// usualRules are the read rules of a session under the starter recipe.
func usualRules() []rule.Rule {
	rules := []rule.Rule{reading(event.Deny, ".env")}
	for _, pattern := range confine.Credentials {
		rules = append(rules, reading(event.Ask, pattern))
	}
	return rules
}

func (s *Searcher) search(t testing.TB, query string) Result {
	t.Helper()
	result, err := s.Search(t.Context(), Request{Query: query, Rules: s.opts.Rules()})
	check(t, err)
	return result
}

func (s *Searcher) paths(t testing.TB, query string) (paths []string) {
	t.Helper()
	for _, hit := range s.search(t, query).Hits {
		paths = append(paths, hit.Path)
	}
	return paths
}

// finds checks a query's files, and their order.
func (s *Searcher) finds(t testing.TB, query string, want ...string) {
	t.Helper()
	if got := s.paths(t, query); !slices.Equal(got, want) {
		t.Errorf("%q finds %q, want %q", query, got, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
