package checkpoint

import (
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
)

// git runs the machine's git, and never one that lies in the workspace. The repository
// may be hostile, so only commands that apply no filter belong here.
type git struct{ workspace string }

var errNoGit = errors.New("git is not on PATH")

// gitTime bounds a command, since a hostile repository could make it wait on a pipe.
const gitTime = 5 * time.Minute

func (g git) run(ctx context.Context, env []string, input string, out io.Writer, args ...string) error {
	program := process.Find("git", g.workspace)
	if program == "" {
		return errNoGit
	}
	ctx, cancel := process.WithTimeout(ctx, gitTime)
	defer cancel()
	command := process.Git(program, append([]string{"-c", "safe.directory=*"}, args...)...)
	command.Env, command.Input, command.Stdout = append(command.Env, env...), input, out
	p, err := process.Start(ctx, command)
	if err != nil {
		return err
	}
	return p.Wait()
}

// in runs a command in a checkout.
func (g git) in(ctx context.Context, dir, input string, out io.Writer, args ...string) error {
	return g.run(ctx, nil, input, out, append([]string{"-C", dir}, args...)...)
}

// gitsOwnNames are the folders at the top of a repository. They end a submodule's name, which may hold slashes.
var gitsOwnNames = strings.Fields("objects refs logs hooks info worktrees modules reftable lfs rebase-merge rebase-apply sequencer rr-cache branches")

// splitGit splits the path of one of git's own files into its repository's folder and
// the rest, which is "" for that folder itself. It returns "" for any other path.
func (t *tracker) splitGit(name string) (gitDir, rest string) {
	start := len(t.repository)
	if !filepath.IsAbs(name) {
		at := strings.Index("/"+name+"/", "/.git/")
		if at < 0 {
			return "", ""
		}
		start = at + len(".git")
	}
	parts := strings.Split(name[start:], "/")[1:]
	skipped := 0
	for skipped+2 < len(parts) && (parts[skipped] == "modules" || parts[skipped] == "worktrees") {
		skipped += 2
		for skipped+1 < len(parts) && !slices.Contains(gitsOwnNames, parts[skipped]) {
			skipped++
		}
	}
	return path.Join(name[:start], path.Join(parts[:skipped]...)), path.Join(parts[skipped:]...)
}

// isGits reports whether a path is one of git's own files or folders.
func isGits(name string) bool {
	return filepath.IsAbs(name) || strings.Contains("/"+name+"/", "/.git/")
}

// commonDir returns the folder that has the branches and the objects of a repository's folder.
func commonDir(gitDir string) string {
	if above := path.Dir(gitDir); path.Base(above) == "worktrees" {
		return path.Dir(above)
	}
	return gitDir
}
