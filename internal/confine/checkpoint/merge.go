package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Why a change cannot be taken back.
var (
	errConflict = errors.New("it has been changed since, and the changes do not merge")
	errGone     = errors.New("it has been deleted since")
	errRemade   = errors.New("it has been made again since")
)

// takeBack returns the version that a path would have now if a change had not been made.
// Whatever has happened to it since stays.
func (t *tracker) takeBack(ctx context.Context, now Version, c Change) (Version, error) {
	// To rename or link a file changes its status, which is all that is known of one that was not read.
	onlyMoved := now.Mode.IsRegular() && !c.After.Covered() && c.After.ID == id{} && now.Mode == c.After.Mode && now.byStatus() == c.After.byStatus()
	// An undo that was killed may have removed a folder, and not yet made the file, or the reverse.
	cleared := !now.Exists() && c.Before.IsDir() != c.After.IsDir()
	_, rest := t.splitGit(c.Path)
	switch {
	case now.same(c.After), onlyMoved, cleared, now.IsDir() && c.After.IsDir() && !c.Before.IsDir():
		return c.Before, nil
	case now.same(c.Before), now.IsDir() && c.Before.IsDir():
		return now, nil
	case !now.Exists():
		return now, errGone
	case rest == "index" && now.Mode.IsRegular() && c.Before.Exists() != c.After.Exists():
		return t.mergeIndex(ctx, now, c)
	case !c.After.Exists():
		return now, errRemade
	case !c.Before.Exists() || !now.Mode.IsRegular() || !c.Before.Mode.IsRegular() || !c.After.Mode.IsRegular():
		return now, errConflict
	}
	merged, err := now, error(nil)
	switch {
	case now.sameContent(c.After):
		merged = c.Before
	case now.sameContent(c.Before), c.Before.sameContent(c.After):
	case rest == "index":
		merged, err = t.mergeIndex(ctx, now, c)
	case rest == "" || rest == "config":
		merged, err = t.mergeText(ctx, now, c)
	default:
		err = errConflict
	}
	merged.Mode = now.Mode
	if now.Mode == c.After.Mode {
		merged.Mode = c.Before.Mode
	}
	return merged, err
}

func (t *tracker) mergeText(ctx context.Context, now Version, c Change) (Version, error) {
	var texts [3]string
	for i, v := range []Version{c.After, c.Before, now} {
		text, ok := t.text(ctx, c.Path, v, maxText)
		if !ok || isBinary(text) {
			return now, errConflict
		}
		texts[i] = text
	}
	merged, ok := mergeLines(texts[0], texts[1], texts[2])
	if !ok {
		return now, errConflict
	}
	return t.version([]byte(merged))
}

// mergeLines makes both sides' edits to base, unless they touch the same lines.
func mergeLines(base, one, other string) (string, bool) {
	edits := slices.Concat(udiff.Lines(base, one), udiff.Lines(base, other))
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		a, b := edits[i-1], edits[i]
		// Nothing says which of two insertions at one place comes first. And a line must not lose its end.
		bothInsert, unended := a.Start == b.End, a.New != "" && !strings.HasSuffix(a.New, "\n")
		if a.End > b.Start || bothInsert || unended || a.End == b.Start && shareLine(a.New, b.New) {
			return "", false
		}
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}

// shareLine reports whether two texts have a line in common, which a merge would then double.
func shareLine(one, other string) bool {
	lines := lineSet(one)
	for line := range lineSet(other) {
		if lines[line] {
			return true
		}
	}
	return false
}

// version stores a content, and returns a file that has it.
func (t *tracker) version(content []byte) (Version, error) {
	v := Version{Held: copied, Mode: 0o644, Size: int64(len(content))}
	err := t.store.write(false, func(tx *sql.Tx) (err error) {
		v.ID, err = t.store.putBytes(tx, content)
		return err
	})
	return v, err
}

// withIndex gives use a copy of a version of git's index, and the variables with which git finds it.
func (t *tracker) withIndex(ctx context.Context, name string, v Version, use func(file string, env []string) error) error {
	dir, err := os.MkdirTemp(t.store.dir, "index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var content bytes.Buffer
	file := filepath.Join(dir, "index")
	if err := cmp.Or(t.copyTo(ctx, &content, name, v), os.WriteFile(file, content.Bytes(), 0o600)); err != nil {
		return err
	}
	return use(file, []string{"GIT_INDEX_FILE=" + file})
}

// indexEntries maps each path of an index to its lines: one, or several during a merge.
func (t *tracker) indexEntries(ctx context.Context, name string, v Version) (map[string]string, error) {
	if !v.Exists() {
		return map[string]string{}, nil
	}
	var out strings.Builder
	err := t.withIndex(ctx, name, v, func(_ string, env []string) error { return t.ownGit(ctx, env, "", &out, "ls-files", "--stage", "-z") })
	entries := map[string]string{}
	for line := range strings.FieldsFuncSeq(out.String(), func(r rune) bool { return r == 0 }) {
		_, name, _ := strings.Cut(line, "\t")
		entries[name] += line + "\x00"
	}
	return entries, err
}

// mergeIndex takes back a change to git's index entry by entry. What has been staged since stays.
func (t *tracker) mergeIndex(ctx context.Context, now Version, c Change) (Version, error) {
	var entries [3]map[string]string
	for i, v := range []Version{c.Before, c.After, now} {
		var err error
		entries[i], err = t.indexEntries(ctx, c.Path, v)
		if err != nil {
			return now, errConflict
		}
	}
	before, after, present := entries[0], entries[1], entries[2]
	var removals, additions strings.Builder
	both := maps.Clone(before)
	maps.Copy(both, after)
	for name := range both {
		if before[name] != after[name] && present[name] == after[name] {
			removals.WriteString("0 " + id{}.String() + "\t" + name + "\x00")
			additions.WriteString(before[name])
		}
	}
	if removals.Len() == 0 {
		return now, nil
	}
	var merged []byte
	err := t.withIndex(ctx, c.Path, now, func(file string, env []string) (err error) {
		if t.ownGit(ctx, env, removals.String()+additions.String(), nil, "update-index", "-z", "--index-info") != nil {
			return errConflict
		}
		merged, err = os.ReadFile(file)
		return err
	})
	if err != nil {
		return now, err
	}
	return t.version(merged)
}
