//go:build unix

package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func TestAResolverAgreesWithReal(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(filepath.Join(root, "dir/dir"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{root, filepath.Join(root, "dir")} {
		if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		links := map[string]string{"near": "dir", "far": filepath.Join(root, "dir/dir"), "up": "far/..", "dangling": "missing/file", "loop": "loop"}
		for name, target := range links {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	if _, err := new(workspace.Resolver).Real(filepath.Join(root, "loop/file")); err == nil {
		t.Error("a path through a loop of links has a real form")
	}
	names := rapid.SampledFrom(strings.Fields("dir file missing near far up dangling .."))
	testenv.Check(t, 200, func(t *rapid.T) {
		var resolver workspace.Resolver
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(names, 0, 4), 1, 8).Draw(t, "paths") {
			path := root + "/" + strings.Join(parts, "/")
			want, wantErr := workspace.Real(path)
			got, err := resolver.Real(path)
			if got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("%s: got %q, %v; want %q, %v", path, got, err, want, wantErr)
			}
		}
	})
}
