package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/textfile"
)

// Item is a change as people think of it: a rename is one, and the folders that
// came or went with their files are none.
type Item struct {
	Change
	// From is the earlier path of a renamed file, whose version is Before.
	From string
	// Tied names the paths that may hold this file's content or have given it, as after a
	// rename and an edit. To put back one without the others could lose the file.
	Tied []string
}

// Kind says what happened to the file.
func (i Item) Kind() event.ChangeKind {
	switch {
	case i.From != "":
		return event.Renamed
	case !i.Before.Exists():
		return event.Created
	case !i.After.Exists():
		return event.Deleted
	}
	return event.Modified
}

// Internal reports whether it is one of git's own files.
func (i Item) Internal() bool { return isGits(i.Path) }

// File describes the item, with no diff.
func (i Item) File() event.ChangedFile {
	return event.ChangedFile{
		Path: textfile.EscapeName(i.Path), Kind: i.Kind(), From: textfile.EscapeName(i.From), Hidden: i.Hidden, Unclear: i.Unclear,
		Uncovered: !i.Before.Covered() && i.From == "",
	}
}

// identity is the same for a file before and after a rename.
type identity struct {
	id             id
	inode          uint64
	size, modified int64
}

func (v Version) byStatus() identity {
	return identity{inode: v.Inode, size: v.Size, modified: v.Modified}
}

func (v Version) identities() []identity {
	switch {
	case !v.Exists() || v.IsDir():
		return nil
	case v.ID == id{} || v.Size == 0:
		return []identity{v.byStatus()}
	}
	return []identity{v.byStatus(), {id: v.ID}}
}

// disposableLast moves dependencies and built files to the end. Lists of changes are
// cut short, and those would crowd out the files that matter.
func disposableLast(items []Item) []Item {
	var first, last []Item
	for _, item := range items {
		if disposable(item.Path) {
			last = append(last, item)
		} else {
			first = append(first, item)
		}
	}
	return append(first, last...)
}

// Items groups some sorted changes, of which each path has one.
func Items(all []Change) (items []Item) {
	implied := map[string]bool{}
	// The deleted files, by what could lead to them.
	gone, goneByName := map[identity][]int{}, map[string][]int{}
	for i, c := range all {
		for dir := range ancestors(c.Path) {
			implied[dir] = true
		}
		if c.After.Exists() || c.Before.IsDir() || isGits(c.Path) {
			continue
		}
		for _, key := range c.Before.identities() {
			gone[key] = append(gone[key], i)
		}
		goneByName[path.Base(c.Path)] = append(goneByName[path.Base(c.Path)], i)
	}
	renamed, tied := map[int]bool{}, map[string][]string{}
	source := func(c Change) int {
		for _, key := range c.After.identities() {
			for len(gone[key]) > 0 {
				i := gone[key][0]
				gone[key] = gone[key][1:]
				// An inode's number is soon given to another file, and times are coarse.
				if before := all[i].Before; !renamed[i] && (before.ID == c.After.ID || before.ID == id{} || c.After.ID == id{}) {
					return i
				}
			}
		}
		return -1
	}
	made := make([]Item, len(all))
	for i, c := range all {
		made[i] = Item{Change: c}
		if !c.After.Exists() || c.After.IsDir() || isGits(c.Path) {
			continue
		}
		from := source(c)
		if from >= 0 && !c.Before.Exists() {
			renamed[from] = true
			made[i].From, made[i].Before, made[i].Hidden = all[from].Path, all[from].Before, c.Hidden || all[from].Hidden
			continue
		}
		if namesakes := goneByName[path.Base(c.Path)]; from < 0 && !c.Before.Exists() && len(namesakes) == 1 {
			from = namesakes[0]
		}
		if from >= 0 {
			tied[c.Path], tied[all[from].Path] = append(tied[c.Path], all[from].Path), append(tied[all[from].Path], c.Path)
			made[i].Hidden = c.Hidden || all[from].Hidden
		}
	}
	for i, item := range made {
		if !renamed[i] && (!item.folderCameOrWent() || !implied[item.Path]) {
			item.Tied = tied[item.Path]
			items = append(items, item)
		}
	}
	return disposableLast(items)
}

// Diff returns an item as git would show it, or "" if it may not or cannot be shown.
func (w *Window) Diff(ctx context.Context, item Item) (text string) {
	_ = w.session.with(ctx, func() error { // without it, there is no diff
		text = w.session.t.diff(ctx, item)
		return nil
	})
	return text
}

func (t *tracker) diff(ctx context.Context, item Item) string {
	before, after := item.Before, item.After
	if item.Hidden || !before.Covered() || !after.Covered() || item.folderCameOrWent() {
		return ""
	}
	from, to := quote("a/"+cmp.Or(item.From, item.Path)), quote("b/"+item.Path)
	header := "diff --git " + from + " " + to + "\n"
	switch {
	case !before.Exists():
		header, from = header+"new file mode "+gitMode(after)+"\n", "/dev/null"
	case !after.Exists():
		header, to = header+"deleted file mode "+gitMode(before)+"\n", "/dev/null"
	case before.Mode != after.Mode:
		header += "old mode " + gitMode(before) + "\nnew mode " + gitMode(after) + "\n"
	}
	if item.From != "" {
		header += "rename from " + quote(item.From) + "\nrename to " + quote(item.Path) + "\n"
	}
	if before.sameContent(after) {
		return header
	}
	old, hasOld := t.text(ctx, item.Path, before, maxText)
	now, hasNow := t.text(ctx, item.Path, after, maxText)
	if !hasOld || !hasNow || isBinary(old) || isBinary(now) {
		return header + "Binary files " + from + " and " + to + " differ\n"
	}
	return header + udiff.Unified(from, to, old, now)
}

func isBinary(text string) bool { return strings.Contains(text, "\x00") }

// quote spells a name in a diff, so that none can pass for a line of it.
func quote(name string) string {
	if textfile.EscapeName(name) == name && !strings.ContainsAny(name, `"\`) {
		return name
	}
	var out strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return `"` + out.String() + `"`
}

func gitMode(v Version) string {
	switch {
	case v.IsDir():
		return fmt.Sprintf("040%03o", v.Mode.Perm())
	case v.Mode.Type() == fs.ModeSymlink:
		return "120000"
	}
	return fmt.Sprintf("100%03o", v.Mode.Perm())
}
