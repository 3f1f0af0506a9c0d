package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// FindProgram looks along PATH, but not in the untrusted folders, where a checkout
// or a command may have left a program of that name. It returns "" if there is none.
func FindProgram(name string, untrusted ...string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		target, err := filepath.EvalSymlinks(program)
		if err == nil && !slices.ContainsFunc(untrusted, func(root string) bool {
			// The top folder is never a workspace, so no command has written there.
			return root != filepath.Dir(root) && (Within(root, program) || Within(root, target))
		}) {
			return program
		}
	}
	return ""
}
