package dotenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

func TestMaskingNeedsNoScanOfTheTree(t *testing.T) {
	root := t.TempDir()
	w, err := workspace.At(root, root)
	if err != nil {
		t.Fatal(err)
	}
	w.Tree = new(tree.Pool).Open(w.Root)
	defer w.Tree.Close()
	k := NewKeeper(w, t.TempDir(), func(string) bool { return false })
	masks := func(event abi.Event, dir, value string) {
		t.Helper()
		_ = os.Mkdir(filepath.Join(root, dir), 0o755) // if this fails, so does the write
		if err := os.WriteFile(filepath.Join(root, dir, ".env"), []byte("TOKEN="+value), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := k.Mask(t.Context(), abi.Hook{Event: event, Text: value}); got != marker("TOKEN") {
			t.Errorf("%s/.env is masked as %q", dir, got)
		}
	}
	masks(abi.PreContext, "web", "plum-tree-orchard")
	if w.Tree.Scanned() {
		t.Error("the first piece of context waited for the tree's first scan")
	}
	if err := w.Tree.RefreshNames(t.Context()); err != nil {
		t.Fatal(err)
	}
	masks(abi.PreToolResult, "api", "lemon-grove-gate")
}
