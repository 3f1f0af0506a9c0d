package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/workspace"
)

// Find looks for a program along PATH, but not in the untrusted folders, where a
// checkout or a command may have left one of that name. It returns "" if there is none.
func Find(name string, untrusted ...string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		target, err := filepath.EvalSymlinks(program)
		if err == nil && !slices.ContainsFunc(untrusted, func(root string) bool {
			// The top folder is never a workspace, so no command has written there.
			return root != filepath.Dir(root) && (workspace.Within(root, program) || workspace.Within(root, target))
		}) {
			return program
		}
	}
	return ""
}

// Inherit returns the named part of Bridle's environment.
func Inherit(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Git returns a git command for a repository whose settings may be hostile. It takes no lock,
// fires no hook and fetches nothing. The caller must see to it that no filter applies.
func Git(program string, args ...string) Command {
	return Command{
		Args: append([]string{program, "--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull}, args...),
		// A partial clone would fetch what it lacks, with a command of its choice.
		Env: []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"},
	}
}
