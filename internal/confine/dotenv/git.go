package dotenv

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// git asks about the repository that holds dir. It reports false if
// there is none in the workspace, or git fails. The repository may be hostile, so
// only commands that apply no filter belong here.
func (k *Keeper) git(dir, input string, args ...string) (string, bool) {
	if k.workspace.Checkout(dir) == "" {
		return "", false
	}
	ctx, cancel := process.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	git := process.Git(process.Find("git", k.workspace.Root), append([]string{"-c", "safe.directory=*", "-C", dir}, args...)...)
	git.Input = input
	out, err := process.Output(ctx, git)
	return textfile.Decode([]byte(out.Head)), err == nil
}

// tracked returns a file's text as git has it, if git does.
func (k *Keeper) tracked(path string) (string, bool) {
	return k.git(filepath.Dir(path), "", "cat-file", "blob", ":./"+filepath.Base(path))
}

// examples returns the entries of the tracked examples in a folder.
func (k *Keeper) examples(dir string) (entries []entry) {
	names, _ := workspace.List(dir) // without examples, more is hidden
	for _, name := range names {
		if isExampleName(name.Name()) {
			text, _ := k.tracked(filepath.Join(dir, name.Name()))
			entries = append(entries, parse(text)...)
		}
	}
	return entries
}

// gitFolder returns a file's folder, or the workspace's root for a file outside it.
func (k *Keeper) gitFolder(path string) string {
	if !k.workspace.Holds(path) {
		return k.workspace.Root
	}
	return filepath.Dir(path)
}

// head returns the commit that is checked out where a file lies, or "".
func (k *Keeper) head(path string) string {
	commit, _ := k.git(k.gitFolder(path), "", "rev-parse", "-q", "--verify", "HEAD")
	return strings.TrimSpace(commit)
}

// inCommit reports whether a value of a file stands in some file of a commit.
// A secret file does not count, even if a command outside the sandbox has committed it.
func (k *Keeper) inCommit(commit, value string, from *file) bool {
	if commit == "" {
		return false
	}
	args := []string{"grep", "--no-textconv", "-qF", "-f", "-", commit, "--", ":/"}
	if from.standIn != nil {
		args = append(args, ":(exclude,literal)"+filepath.Base(from.path))
	}
	_, found := k.git(k.gitFolder(from.path), value, args...)
	return found && !strings.Contains(value, "\n") // git would look for each line by itself
}
