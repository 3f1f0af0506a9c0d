package confine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/workspace"
)

// unstage takes stand-ins back out of git. Its arguments are a time before the
// command, and their paths. It moves each branch back to before the command's commit
// that added one, which leaves that commit's other changes staged. A copy under
// another name, such as .env.example, destroys nothing and stays.
const unstage = `since=$1; shift
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"; }
for path; do
	cd "${path%/*}" || continue
	name=./${path##*/}
	blob=$(git hash-object -- "$name") && git cat-file -e "$blob" || continue
	for ref in $(git for-each-ref --format='%(refname)' refs/heads refs/tags) HEAD; do
		first=$(git log --since="$since" --format=%H -s --first-parent --diff-merges=first-parent --find-object="$blob" "$ref" -- ":(literal)$name" | tail -n 1)
		[ -n "$first" ] || continue
		case $ref:$(git rev-parse -q --verify "$first^") in
		refs/tags/* | *:) git update-ref -d "$ref" ;;
		*) git update-ref -m 'take back a stand-in' "$ref" "$first^" ;;
		esac && echo "commit $path"
	done
	[ "$(git rev-parse -q --verify ":$name")" = "$blob" ] && git update-index --force-remove -- "$name" && echo "index $path"
done 2> /dev/null
exit 0`

// stagingWatch sees whether a command has changed the index of a repository that has a stand-in.
type stagingWatch struct {
	*layout
	// options and env are the command's.
	options Options
	env     []string
	began   time.Time
	indexes []fs.FileInfo
}

func watchStaging(l *layout, o Options) *stagingWatch {
	w := &stagingWatch{layout: l, options: o, began: time.Now()}
	for _, path := range l.standIns {
		w.indexes = append(w.indexes, l.indexOf(path))
	}
	return w
}

// indexOf describes the index of the repository that holds a file, or returns nil.
func (l *layout) indexOf(path string) fs.FileInfo {
	top := l.workspace.Checkout(filepath.Dir(path))
	if top == "" {
		return nil
	}
	info, _ := os.Stat(filepath.Join(workspace.GitDir(top), "index"))
	return info
}

// undo reverses the staging of stand-ins, and returns an error if there was any.
// Once one is committed, the user's next checkout could destroy the real file. It
// runs git in a sandbox, since the command may have made the repository.
func (w *stagingWatch) undo() error {
	var suspects []string
	for i, path := range w.standIns {
		if now := w.indexOf(path); now != nil && (w.indexes[i] == nil || !workspace.Unchanged(w.indexes[i], now)) {
			suspects = append(suspects, path)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	ctx, cancel := process.WithTimeout(context.Background(), trialTime)
	defer cancel()
	since := w.began.Add(-time.Second).Format(time.RFC3339) // git counts whole seconds
	s, err := prepare(ctx, w.options)
	var out process.Text
	if err == nil {
		args := append([]string{"/bin/sh", "-c", unstage, "sh", since}, suspects...)
		out, err = process.Output(ctx, process.Command{Args: args, Env: w.env, Sandbox: s})
	}
	names := w.names(suspects, out.Head)
	switch {
	case err != nil:
		return fmt.Errorf("cannot check that git has no stand-in for a secret file; the user must look at git status: %w", err)
	case strings.Contains(out.Head, "commit /"):
		return fmt.Errorf("the commit was taken back, because it held the stand-in for %s, which would destroy the real file "+
			"at the next checkout; the other changes are still staged, so commit again without that file", names)
	case names != "":
		return fmt.Errorf("%s was unstaged: it is a stand-in for a secret file, and must not be committed", names)
	}
	return nil
}

// names lists those of the paths that the script's output names.
func (w *stagingWatch) names(paths []string, out string) string {
	var names []string
	for _, path := range paths {
		if strings.Contains(out, " "+path+"\n") {
			names = append(names, w.workspace.Name(path))
		}
	}
	return strings.Join(names, ", ")
}
