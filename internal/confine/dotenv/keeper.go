// Package dotenv keeps the values of .env files from the model. Tools and commands
// get a stand-in for such a file, and its values are masked wherever else they appear.
//
// Start at [Keeper]. standin.go says which values are harmless, and mask.go masks the others.
package dotenv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Keeper knows the secret files of one session. It is safe for concurrent use.
type Keeper struct {
	workspace workspace.Workspace
	// notes is a folder with an empty file for each path that was ever seen untracked.
	notes string
	// opened reports whether a rule lets the model read the real file.
	opened func(path string) bool

	mu      sync.Mutex
	scanned bool
	// mounted is when a command was last given its stand-ins.
	mounted time.Time
	files   map[string]*file
	// values are the texts to mask. They outlast their files.
	values map[string]*value
	// known says of each entry that was met whether the model wrote it.
	known map[[2]string]bool
	// recentCalls holds the model's latest calls that named a .env file, without their quotes.
	recentCalls []string
}

// file is a .env file as it was last read.
type file struct {
	path string
	info fs.FileInfo
	text string
	// settled says that info will show the next change.
	settled bool
	// standIn is nil if the file is shown as it is.
	standIn []byte
}

// NewKeeper reads nothing yet. The workspace must have no Secrets.
func NewKeeper(w workspace.Workspace, notes string, opened func(path string) bool) *Keeper {
	return &Keeper{workspace: w, notes: notes, opened: opened, files: map[string]*file{}, values: map[string]*value{}, known: map[[2]string]bool{}}
}

// StandIn implements [workspace.Secrets].
func (k *Keeper) StandIn(path string) ([]byte, bool) {
	k.mu.Lock()
	if !k.scanned {
		k.scan(context.Background())
	}
	var content []byte
	if k.files[path] != nil || IsSecretName(filepath.Base(path)) {
		content = k.refresh(path)
	}
	k.mu.Unlock()
	return content, content != nil && !k.opened(path)
}

// StandIns implements [workspace.Secrets].
func (k *Keeper) StandIns(found []string) map[string][]byte {
	k.mu.Lock()
	contents := k.refreshAmong(found)
	k.mounted = time.Now()
	k.mu.Unlock()
	for path := range contents {
		if k.opened(path) {
			delete(contents, path)
		}
	}
	return contents
}

// scan looks through the workspace for secret files.
func (k *Keeper) scan(ctx context.Context) {
	if k.workspace.None {
		k.scanned = true
		return
	}
	w := k.workspace
	if w.Tree != nil && !w.Tree.Scanned() {
		w.Tree = nil // the first request may be waiting, and must not wait for the tree's first scan
	}
	if found, err := w.Search(ctx, "secret files", IsSecretName); err == nil {
		k.refreshAmong(found.Matches)
	}
}

// refreshAmong reads the secret files among some paths, and returns the workspace's stand-ins.
func (k *Keeper) refreshAmong(paths []string) map[string][]byte {
	contents, linked := map[string][]byte{}, map[string]bool{}
	for _, path := range paths {
		if !IsSecretName(filepath.Base(path)) {
			continue
		}
		target, err := filepath.EvalSymlinks(path)
		if err != nil || !k.mayFollowTo(target) {
			continue
		}
		linked[target] = true
		if k.files[target] == nil {
			k.files[target] = &file{path: target}
		}
	}
	for path := range k.files {
		if content := k.refresh(path); content != nil && (k.workspace.Holds(path) || linked[path]) {
			contents[path] = content
		}
	}
	k.scanned = true
	return contents
}

// mayFollowTo reports whether a link is followed to a path. A command may have made
// the link, so the only file outside that counts is a .env that worktrees share.
func (k *Keeper) mayFollowTo(path string) bool {
	return k.workspace.Holds(path) || IsSecretName(filepath.Base(path)) &&
		slices.ContainsFunc(workspace.OtherWorktrees(k.workspace.Root), func(root string) bool { return workspace.Within(root, path) })
}

// refresh reads a file again if it may have changed, and returns its stand-in or nil.
func (k *Keeper) refresh(path string) []byte {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeNamedPipe { // password managers serve one through a pipe
		delete(k.files, path)
		return nil
	}
	f := k.files[path]
	if f == nil {
		f = &file{path: path}
		k.files[path] = f
	}
	if f.settled && workspace.Unchanged(f.info, info) {
		return f.standIn
	}
	const largest = 1 << 20
	f.settled = workspace.Settled(info)
	data, err := k.workspace.ReadFile(path, largest)
	text := textfile.Decode(data)
	switch {
	case err != nil:
		f.standIn = []byte(header + "\n")
	case f.info == nil || text != f.text:
		k.makeStandIn(f, text)
	}
	f.info, f.text = info, text
	return f.standIn
}

// makeStandIn decides what is shown of a file that has a new text.
func (k *Keeper) makeStandIn(f *file, text string) {
	examples := k.examples(filepath.Dir(f.path))
	shown, hidden := standIn(parse(text), func(e entry) bool {
		return k.modelWrote(e) || slices.ContainsFunc(examples, func(x entry) bool { return x.key == e.key && x.value == e.value })
	})
	// A file that appears in the session with nothing to hide is the agent's own, as is a copy of a stand-in.
	theUsers := (!k.scanned || f.standIn != nil) && !strings.HasPrefix(text, header)
	f.standIn = nil
	if (len(hidden) > 0 || theUsers) && !k.leftToGit(f.path, text) {
		f.standIn = []byte(shown)
	}
	if len(hidden) == 0 {
		return
	}
	commit := k.head(f.path)
	for _, e := range hidden {
		k.hide(e, f, commit)
	}
}

// leftToGit reports whether a file is tracked, so that a stand-in would protect
// nothing and confuse git. A command can make git track any path. So a file that
// was once untracked counts only when git has its real text.
func (k *Keeper) leftToGit(path, text string) bool {
	if !k.workspace.Holds(path) {
		return false
	}
	note := filepath.Join(k.notes, fmt.Sprintf("%x", sha256.Sum256([]byte(path))))
	inGit, tracked := k.tracked(path)
	switch {
	case !tracked:
		// Without the note, this session still remembers for as long as the file stays the same.
		_ = os.MkdirAll(k.notes, 0o700)
		_ = os.WriteFile(note, nil, 0o600)
		return false
	case inGit == text:
		_ = os.Remove(note) // there is usually none
		return true
	}
	_, err := os.Lstat(note)
	return err != nil
}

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
