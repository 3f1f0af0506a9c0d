package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func TestAPanicInOneOfGrepsGoroutinesFailsTheSearch(t *testing.T) {
	dir := t.TempDir()
	w, err := workspace.At(dir, dir)
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "a"), []byte("text\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	top, all, err := scope(rule.NewSet(w, rule.ReadOnly, false, nil), "", "")
	if err != nil {
		t.Fatal(err)
	}
	// The query has no expression, so scanning a file panics.
	s := search{query: new(query), top: top, walker: walker{top: top, filter: all}, out: listing{most: maxMatches}}
	if text, err := s.run(t.Context()); !errors.As(err, new(*safecall.Fault)) {
		t.Errorf("got %q, %v", text, err)
	}
}
