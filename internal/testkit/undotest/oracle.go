package undotest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/textfile"
)

// differing returns the keys whose values differ.
func differing[V comparable](a, b map[string]V) (keys []string) {
	all := map[string]V{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return a[key] == b[key] })
}

func (g *Game) checkRefusals(m move) {
	for _, name := range differing(m.before.files, m.after.files) {
		// A folder that comes or goes with its files is no write of its own.
		before, after := m.before.files[name], m.after.files[name]
		implied := before == entry{} && holdsAny(m.after.files, name) || after == entry{} && holdsAny(m.before.files, name)
		if g.Refuses(name) && !implied {
			g.fail("a refused change remains: %q was %v, and is %v", name, before, after)
		}
	}
}

// past is what has happened to one file, index entry or ref since the agent first changed it.
type past[V comparable] struct {
	before V
	// shared says that the person has changed it since, last in the move with the index latest.
	shared bool
	latest int
}

func pasts[V comparable](moves []move, part func(look) map[string]V) map[string]past[V] {
	all := map[string]past[V]{}
	for i, m := range moves {
		for _, name := range differing(part(m.before), part(m.after)) {
			p, known := all[name]
			if m.byAgent && !known {
				all[name] = past[V]{before: part(m.before)[name]}
			} else if !m.byAgent && known {
				all[name] = past[V]{p.before, true, i}
			}
		}
	}
	return all
}

func holdsAny[V any](all map[string]V, dir string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return strings.HasPrefix(name, dir+"/") })
}

// Undone checks an undo of the turns from one on, which has named some files as left.
// It returns how many files the undo changed.
func (g *Game) Undone(turn int, left []event.LeftFile) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.note("undo from turn %d, which left %v", turn, left)
	moves := slices.DeleteFunc(slices.Clone(g.moves), func(m move) bool { return m.turn < turn })
	g.beforeUndo, g.now = g.now, g.look()
	named := func(name string) bool {
		return slices.ContainsFunc(left, func(f event.LeftFile) bool { return f.Path == textfile.EscapeName(name) })
	}
	g.checkFiles(moves, named)
	g.checkGit(moves, named)
	g.checkRepository()
	return len(differing(g.beforeUndo.files, g.now.files))
}

func (g *Game) checkFiles(moves []move, named func(string) bool) {
	found, now := g.beforeUndo.files, g.now.files
	all := pasts(moves, func(l look) map[string]entry { return l.files })
	want := maps.Clone(found)
	// Only the person's work gives cause to leave anything: a file that both changed, or one in a folder that is to go.
	cause := false
	for name, p := range all {
		want[name] = p.before
		if p.shared && keptApart(name, moves) {
			first, _, _ := strings.Cut(p.before.content, "\n")
			_, rest, _ := strings.Cut(found[name].content, "\n")
			want[name] = entry{found[name].mode, first + "\n" + rest}
			if now[name] != want[name] {
				g.fail("after the undo %q is %v, want the merge %v", name, now[name], want[name])
			}
		}
		cause = cause || named(name) && (p.shared || now[name].mode.IsDir() && holdsAny(now, name))
	}
	for _, name := range differing(want, now) {
		p, changed := all[name]
		switch {
		case now[name].mode.IsDir() && !want[name].mode.IsDir() && holdsAny(now, name): // it is needed for what it holds
		case changed && named(name) && cause && now[name] == found[name]:
		case p.shared && !named(name):
		default:
			g.fail("after the undo %q is %v, want %v", name, now[name], want[name])
		}
	}
	for name, p := range all {
		if p.shared && !named(name) {
			g.checkMerge(name, moves, p.latest)
		}
	}
}

// keptApart reports whether the agent has changed only a file's first line, and the person only its mode and its end.
func keptApart(name string, moves []move) bool {
	return !slices.ContainsFunc(moves, func(m move) bool {
		before, after := m.before.files[name], m.after.files[name]
		_, rest, _ := strings.Cut(before.content, "\n")
		_, restAfter, _ := strings.Cut(after.content, "\n")
		if !strings.Contains(rest, "\n") || strings.Contains(before.content+after.content, "\x00") {
			return true
		}
		if m.byAgent {
			return rest != restAfter || before.mode != after.mode
		}
		return !strings.HasPrefix(after.content, before.content)
	})
}

// checkMerge checks a file that both have changed, and that the undo did not name as left.
func (g *Game) checkMerge(name string, moves []move, latest int) {
	now, persons := g.now.files[name], moves[latest]
	before, after := persons.before.files[name], persons.after.files[name]
	added, _ := strings.CutPrefix(after.content, before.content)
	if !now.mode.IsDir() && (!strings.Contains(now.content, added) || before.mode != after.mode && now.mode != after.mode) {
		g.fail("the undo lost the person's change to %q, from %v to %v: it is %v", name, before, after, now)
	}
	for n := range g.lines {
		line := "agent-" + strconv.Itoa(n+1) + "."
		isOld := slices.ContainsFunc(slices.Collect(maps.Values(moves[0].before.files)), func(e entry) bool { return strings.Contains(e.content, line) })
		if slices.Contains(strings.Split(now.content, "\n"), line) && !isOld { // a script may quote one
			g.fail("the undo left %s in %q, and did not say so: it is %v", line, name, now)
		}
	}
}

func (g *Game) checkGit(moves []move, named func(string) bool) {
	if len(moves) == 0 {
		return
	}
	first, found, now := moves[0].before, g.beforeUndo, g.now
	if first.refs == nil {
		if now.refs != nil && !named(".git") {
			g.fail("the undo left a repository that the agent made, and did not say so")
		}
		return
	}
	index := map[string]string{}
	maps.Copy(index, found.index)
	entries := pasts(moves, func(l look) map[string]string { return l.index })
	for name, p := range entries {
		index[name] = p.before
	}
	for _, name := range differing(index, now.index) {
		if !entries[name].shared && !holdsAny(now.index, name) {
			g.fail("after the undo the index has %q for %q, want %q", now.index[name], name, index[name])
		}
	}
	// The person moves no ref. One that has only gained commits stays, and any other goes back.
	for _, name := range slices.Concat(differing(first.refs, found.refs), differing(found.refs, now.refs)) {
		want := first.refs[name]
		if strings.HasPrefix(name, "refs/heads/") && g.descends(found.refs[name], want) {
			want = found.refs[name]
		}
		if now.refs[name] != want && (found.refs != nil || now.refs[name] != first.refs[name]) {
			g.fail("after the undo %s is %q, want %q", name, now.refs[name], want)
		}
	}
}

func (g *Game) descends(commit, from string) bool {
	if commit == "" || from == "" {
		return from == ""
	}
	_, err := g.shell(git + "merge-base --is-ancestor " + from + " " + commit)
	return err == nil
}

// checkRepository checks that git finds no fault, and that no file there is Bridle's.
func (g *Game) checkRepository() {
	if g.now.refs == nil {
		return
	}
	if out := g.fsck(); out != "" {
		g.fail("git fsck: %s", out)
	}
	if out, _ := g.shell("find .git -iname '*bridle*' -o -name alternates; grep -rli bridle .git"); out != "" {
		g.fail("the repository holds something of Bridle's:\n%s", out)
	}
	for name := range g.now.refs {
		if !slices.Contains([]string{"HEAD", "refs/stash", "refs/heads/main", "refs/heads/side", "refs/heads/other"}, name) {
			g.fail("the repository has the ref %s", name)
		}
	}
}

// fsck returns git's complaints. Git itself leaves an index that names the empty tree, after a reset with no commit.
func (g *Game) fsck() string {
	out, _ := g.shell(git + "fsck --no-dangling 2>&1 | grep -v -e ^notice: -e 'missing tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904'")
	return out
}

// Redone checks that a redo has brought back what the latest undo found.
func (g *Game) Redone() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.note("redo")
	want, now := g.beforeUndo, g.look()
	g.now = now
	for _, name := range differing(want.files, now.files) {
		g.fail("after the redo %q is %v, want %v", name, now.files[name], want.files[name])
	}
	if g.damaged {
		return
	}
	if want.refs == nil && now.refs != nil {
		g.fail("after the redo there is a repository")
	}
	for _, name := range slices.Concat(differing(want.index, now.index), differing(want.refs, now.refs)) {
		g.fail("after the redo git has %q for %q, want %q", now.index[name]+now.refs[name], name, want.index[name]+want.refs[name])
	}
}
