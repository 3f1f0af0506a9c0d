package retrieval

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

func TestRanking(t *testing.T) {
	w := newWorld(t, map[string]string{
		"a/caller.go":     "package a\n\nfunc run() {\n\tretryRequest()\n\tretryRequest()\n\tretryRequest()\n}\n",
		"a/net.go":        "package a\n" + strings.Repeat("\n", 40) + "// retryRequest tries again.\nfunc (c *conn) retryRequest() {}\n",
		"a/cache.go":      "// Old entries are evicted.\n",
		"a/cache_test.go": "// Old entries are evicted.\n// Old entries are evicted.\n",
		"docs/数据.md":      "# 数据库连接\n猫が好き\n",
		"utf16.txt":       "\xff\xfew\x00i\x00d\x00e\x00\r\x00\n\x00",
	})
	s := w.searcher(w.pool(), Options{})
	s.finds(t, "retry_request", "a/net.go", "a/caller.go")
	s.finds(t, "how is an old entry evicted?", "a/cache.go", "a/cache_test.go")
	s.finds(t, "evictOldEntry", "a/cache.go", "a/cache_test.go")
	s.finds(t, "连接", "docs/数据.md")
	s.finds(t, "猫", "docs/数据.md")
	s.finds(t, "wide", "utf16.txt")
	s.finds(t, `text: NEAR("wide* -x) OR ^ {'; --`, "utf16.txt")
	s.finds(t, "absent")
	if got, want := s.search(t, "`retryRequest()`").Hits[0].show("net.go"), "net.go:42-43\n// retryRequest tries again.\nfunc (c *conn) retryRequest() {}\n"; got != want {
		t.Errorf("the passage is %q, want %q", got, want)
	}
}

func TestDeclarations(t *testing.T) {
	for line, want := range map[string]string{
		"func (s *T) Run(x int) {": "Run", "    async def fetch_all(self):": "fetch_all", "export default class Box<T> {": "Box",
		"pub(crate) fn größe() {": "größe", "static int *find(void) {": "find", "  public void close() {": "close", "const Max = 1": "Max",
		"\tconst local = f()": "", "\treturn find(x)": "", "x = f(y)": "", "": "",
	} {
		if got := declaredBy(line); got != want {
			t.Errorf("%q declares %q, want %q", line, got, want)
		}
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	outside := newWorld(t, map[string]string{"far.txt": "needle"})
	w := newWorld(t, map[string]string{
		".gitignore": "build/\n", "build/out.txt": "needle", ".git/config": "needle", "blob.bin": "needle\x00",
		"huge.txt": strings.Repeat("needle ", 2000), "min.js": "needle " + strings.Repeat("x", 5000),
	})
	if runtime.GOOS != "windows" {
		check(t, os.Symlink(outside.path("far.txt"), w.path("link.txt")))
		check(t, os.Symlink(outside.ws.Root, w.path("linked")))
	}
	limited := func(files int) Options {
		return Options{Retrieval: recipe.Retrieval{IndexLimits: recipe.IndexLimits{MaxFileSize: 8 << 10, MaxFiles: files}}}
	}
	s := w.searcher(w.pool(), limited(10))
	s.finds(t, "needle", "min.js")
	if got := s.search(t, "needle").Hits[0].Lines; !slices.Equal(got, []string{"needle…"}) {
		t.Errorf("a long line shows as %q", got)
	}
	if notes := s.search(t, "absent").Notes; !strings.Contains(fmt.Sprint(notes), "over 8 KiB") {
		t.Errorf("the notes are %q", notes)
	}
	if notes := w.searcher(w.pool(), limited(1)).search(t, "needle").Notes; !strings.Contains(fmt.Sprint(notes), "retrieval.max_files") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestASearchTakesInChangesFirst(t *testing.T) {
	for _, watched := range []bool{true, false} {
		w := newWorld(t, map[string]string{"a.txt": "apple"})
		s := w.searcher(w.pool(), Options{})
		if watched {
			w.grow()
		}
		s.finds(t, "apple", "a.txt")
		w.write("a.txt", "mango")
		s.finds(t, "mango", "a.txt")
		s.finds(t, "apple")
		w.write("new/deep/b.txt", "cherry")
		s.finds(t, "cherry", "new/deep/b.txt")
		check(t, os.Rename(w.path("new"), w.path("old")))
		s.finds(t, "cherry", "old/deep/b.txt")
		w.write("old/deep/b.txt", "quince")
		s.finds(t, "quince", "old/deep/b.txt")
		w.write(".gitignore", "old\n")
		s.finds(t, "quince")
		check(t, os.Remove(w.path("a.txt")))
		s.finds(t, "mango")
	}
}

func TestAnUnnoticedChangeShowsInTheDigest(t *testing.T) {
	w := newWorld(t, map[string]string{"a.txt": "apple pie"})
	w.grow()
	// No watch hears of a write through a name outside the workspace.
	other := filepath.Join(t.TempDir(), "a.txt")
	check(t, os.Link(w.path("a.txt"), other))
	s := w.searcher(w.pool(), Options{})
	s.finds(t, "apple", "a.txt")
	check(t, os.WriteFile(other, []byte("mango pie"), 0o644))
	s.finds(t, "apple")
	s.finds(t, "mango", "a.txt")
}

func TestAQuietWorkspaceIsNotWalked(t *testing.T) {
	w := newWorld(t, map[string]string{"a/b.txt": "apple", ".gitignore": "build", "build/old": ""})
	w.grow()
	p := w.pool()
	s, other := w.searcher(p, Options{}), w.searcher(p, Options{})
	s.finds(t, "apple", "a/b.txt")
	x := other.index(other.opts.Rules())
	if w.ws.Tree.Unwatched() {
		t.Skip("this file system cannot be watched")
	}
	w.write(".git/index", "")
	w.write("build/new", "")
	other.finds(t, "apple", "a/b.txt")
	if x.walks != 1 {
		t.Errorf("two sessions of a host walked %d times", x.walks)
	}
}

func TestAnUnusableIndexIsRebuilt(t *testing.T) {
	run := func(statement string) func(string) error {
		return func(path string) error {
			db, err := sql.Open("sqlite", path)
			if err == nil {
				defer db.Close()
				_, err = db.Exec(statement)
			}
			return err
		}
	}
	for name, damage := range map[string]func(string) error{
		"overwritten": func(path string) error { return os.WriteFile(path, []byte(strings.Repeat("junk", 2000)), 0o600) },
		"cut short":   func(path string) error { return os.Truncate(path, 6000) },
		"removed":     func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"newer":       run("PRAGMA user_version = 999999; DELETE FROM tokens"),
		"no table":    run("DROP TABLE postings"),
		"bad segment": run("UPDATE tokens_data SET block = x'ffffffffffff' WHERE id > 10"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, map[string]string{"a.txt": "apple"})
			s := w.searcher(w.pool(), Options{})
			s.finds(t, "apple", "a.txt")
			check(t, damage(s.index(s.opts.Rules()).disk.path))
			s.finds(t, "apple", "a.txt")
		})
	}
}

func TestSeveralProcessesShareAnIndex(t *testing.T) {
	w := newWorld(t, nil)
	var all sync.WaitGroup
	for i := range 4 {
		s := w.searcher(w.pool(), Options{})
		s.Start()
		all.Go(func() {
			for j := range 5 {
				name := fmt.Sprintf("p%dn%d", i, j)
				w.write(name, name)
				if r, err := s.Search(t.Context(), Request{Query: name, Rules: s.opts.Rules()}); err != nil || len(r.Hits) != 1 || r.Hits[0].Path != name {
					t.Errorf("%s: %v, %v", name, r, err)
				}
			}
		})
	}
	all.Wait()
}

func TestWaitingForTheIndex(t *testing.T) {
	w := newWorld(t, map[string]string{"a.txt": "apple"})
	p := w.pool()
	check(t, os.MkdirAll(p.folder(w.ws.Root), 0o700))
	lock := flock.New(filepath.Join(p.folder(w.ws.Root), "index.lock"))
	check(t, lock.Lock())
	defer lock.Close()

	brief := w.searcher(p, Options{})
	r := Request{Query: "apple", Rules: brief.opts.Rules(), Patience: time.Millisecond}
	if _, err := brief.Search(t.Context(), r); err == nil || !strings.Contains(err.Error(), "not ready") {
		t.Errorf("a search with no patience gives %v", err)
	}
	brief.Close()

	var told string
	r.Patience, r.Progress = 0, func(text string) {
		told = text
		lock.Close()
	}
	if got, err := w.searcher(p, Options{}).Search(t.Context(), r); err != nil || len(got.Hits) != 1 || told == "" {
		t.Errorf("a search that waits gives %v and %v, and tells %q", got, err, told)
	}
}

// endsAfter is a context that ends once it has been asked some number of times.
type endsAfter struct {
	context.Context
	left *atomic.Int64
}

func (c endsAfter) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestABuildThatIsStoppedAnywhereIsCarriedOn(t *testing.T) {
	w := newWorld(t, map[string]string{"a.txt": "apple", "b.txt": "an apple too", "own.txt": "an apple that is apart"})
	for steps, err := int64(0), context.Canceled; err != nil; steps++ {
		w.cache = t.TempDir()
		// Another's rule has own.txt indexed in memory.
		s := w.searcher(w.pool(), Options{Others: []*rule.Set{rule.NewSet(w.ws, rule.WorkspaceWrite, false, []rule.Rule{reading(event.Deny, "own.txt")})}})
		x, ctx := s.index(s.opts.Rules()), endsAfter{context.Background(), new(atomic.Int64)}
		ctx.left.Store(steps)
		if err = x.withLock(t.Context(), func() error { return x.refresh(ctx) }); err != nil && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if got := s.paths(t, "apple"); len(got) != 3 || !strings.Contains(s.Status(), "holds 3 ") {
			t.Fatalf("after a stop at step %d, a search finds %q, and %s", steps, got, s.Status())
		}
		s.Close()
	}
}
