package testenv

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
)

// BuildBridle builds the command into dir, for a package directly under test/.
// It returns what the go command printed.
func BuildBridle(dir string, flags ...string) ([]byte, error) {
	// The test cache must know that the tests depend on the binary's source.
	for _, source := range []string{"abi", "cmd", "guests", "host", "internal", "sandbox"} {
		if err := filepath.WalkDir("../../"+source, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return nil, err
		}
	}
	return exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"-o", dir, "../../cmd/bridle"})...).CombinedOutput()
}
