package confine

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bridle/bridle/internal/workspace"
)

// CacheFolder makes a workspace's own cache in dir, so that one project cannot
// poison another's builds. It returns "" if dir is.
func CacheFolder(dir string, w workspace.Workspace) (string, error) {
	if dir == "" {
		return "", nil
	}
	digest := sha256.Sum256([]byte(w.Root))
	dir, err := filepath.Abs(filepath.Join(dir, fmt.Sprintf("%.40s-%x", filepath.Base(w.Root), digest[:12])))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
