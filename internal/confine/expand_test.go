//go:build unix

package confine

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

func TestTheTreeFindsWhatTheDiskHas(t *testing.T) {
	tempDir := t.TempDir
	testenv.Check(t, 60, func(t *rapid.T) {
		above := tempDir()
		disk := workspace.Workspace{Root: filepath.Join(above, "root")}
		cached := disk
		cached.Tree = new(tree.Pool).Open(disk.Root)
		defer cached.Tree.Close()
		path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a a b k.pem .env node_modules")), 1, 3), func(names []string) string {
			return filepath.Join(disk.Root, filepath.Join(names...))
		})
		globs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) accessGlob {
			base := rapid.SampledFrom([]string{disk.Root, disk.Root, disk.Root + "/a", above}).Draw(t, "base")
			rest := rapid.SampledFrom(strings.Fields("**/*.pem **/a **/a/*.pem * */b {a/b,b} a*/**/.env */*/*")).Draw(t, "rest")
			return accessGlob{rule.Glob{Base: base, Rest: rest}, rapid.SampledFrom([]access{readable, protected, hidden}).Draw(t, "access")}
		}), 1, 4).Draw(t, "globs")
		matches := func(w workspace.Workspace) (map[string]access, []string) {
			found, err := w.Search(context.Background(), "test", func(name string) bool { return name == ".env" })
			all := map[string]access{}
			if err == nil {
				err = expander{w, func(path string, a access) { all[path] |= a }}.expand(context.Background(), globs)
			}
			if err != nil {
				t.Fatal(err)
			}
			return all, slices.Sorted(slices.Values(found.Matches))
		}
		// Most operations fail on most paths, which changes nothing.
		t.Repeat(map[string]func(*rapid.T){
			"mkdir":   func(t *rapid.T) { _ = os.MkdirAll(path.Draw(t, "path"), 0o755) },
			"write":   func(t *rapid.T) { _ = os.WriteFile(path.Draw(t, "path"), nil, 0o644) },
			"remove":  func(t *rapid.T) { _ = os.RemoveAll(path.Draw(t, "path")) },
			"rename":  func(t *rapid.T) { _ = os.Rename(path.Draw(t, "from"), path.Draw(t, "to")) },
			"symlink": func(*rapid.T) { _ = os.Symlink("b", disk.Root+"/a") },
			"": func(t *rapid.T) {
				got, gotSecrets := matches(cached)
				want, wantSecrets := matches(disk)
				if !maps.Equal(got, want) || !slices.Equal(gotSecrets, wantSecrets) {
					t.Fatalf("the tree has %v and %q\nthe disk has %v and %q", got, gotSecrets, want, wantSecrets)
				}
			},
		})
	})
}
