package checkpoint

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/workspace"
)

// This file tells when a call has destroyed the person's own work: what they had
// changed or added, and not committed.

// authorship is what a session knows of a file that it has changed.
type authorship struct {
	// last is the version that the session left, and persons the last that it did not make.
	last, persons Version
	// path is where the person had it.
	path string
	// committed is the id of the person's version in git, if it has one. known says that git has been asked.
	committed string
	known     bool
}

// authorsOf returns what is known of an item's file before its change.
func (s *Session) authorsOf(item Item) *authorship {
	name := cmp.Or(item.From, item.Path)
	a := s.authors[name]
	if a == nil || !a.last.same(item.Before) {
		a = &authorship{last: item.Before, persons: item.Before, path: name}
		s.authors[name] = a
	}
	return a
}

// learn notes changes that stay. After a resume or an undo it first reads the steps.
func (s *Session) learn(items []Item) {
	if s.authors == nil {
		s.authors = map[string]*authorship{}
		steps, _ := s.standing(0) // without them, more counts as the person's
		for _, one := range steps {
			if !one.unclear {
				s.learn(Items(one.changes))
			}
		}
	}
	for _, item := range items {
		if item.Internal() || item.Unclear || disposable(item.Path) {
			continue
		}
		a := s.authorsOf(item)
		delete(s.authors, item.From)
		a.last, s.authors[item.Path] = item.After, a
		if !item.After.Exists() {
			a.persons = Version{}
		}
	}
}

// Discarded returns the paths in which the window's changes have destroyed uncommitted
// work of the person's. Ignored files count only if precious says so.
func (w *Window) Discarded(ctx context.Context, precious func(path string) bool) (paths []string) {
	s, t := w.session, w.session.t
	_ = s.with(ctx, func() error { // without it, nothing is known
		s.learn(nil)
		var suspects []Item
		var others bool
		for _, item := range Items(w.found.sorted()) {
			others = others || !item.Internal()
			if item.Internal() || item.From != "" || !item.Before.Mode.IsRegular() || item.Before.Held < copied || item.Before.sameContent(item.After) {
				continue
			}
			moved := !item.After.Exists() && slices.ContainsFunc(item.Tied, func(name string) bool { return w.found[name].After.ID == item.Before.ID })
			if !moved && (!t.cover.ignores(item.Path) || precious(item.Path)) && s.authorsOf(item).persons.Exists() {
				suspects = append(suspects, item)
			}
		}
		w.askGit(ctx, suspects)
		suspects = slices.DeleteFunc(suspects, func(item Item) bool { return !t.loses(ctx, item, s.authorsOf(item)) })
		for i, places := range t.lookUp(ctx, pathsOf(suspects), w.refuges()...) {
			if !slices.Contains(places, suspects[i].Before.ID.String()) {
				paths = append(paths, suspects[i].Path)
				s.authorsOf(suspects[i]).persons = Version{}
			}
		}
		// A stash that is applied changes files. One that is only dropped is lost.
		if log := w.shortenedStash(); log != "" && !others {
			paths = append(paths, log)
		}
		return nil
	})
	return paths
}

// refuges returns the commits that may hold work which has left the files. The call may
// have committed or stashed it on its way, or left the branch that has it.
func (w *Window) refuges() []string {
	const most = 12
	commits := []string{"HEAD", "refs/stash", "refs/stash^3"}
	for _, c := range w.refs {
		_, switched := w.found[c.Dir+"/HEAD"]
		switch {
		case c.Name == "HEAD" && switched && c.Before != "":
			commits = append(commits, c.Before)
		case strings.HasPrefix(c.Name, "refs/heads/") && c.After != "":
			commits = append(commits, c.After)
		}
	}
	return commits[:min(len(commits), most)]
}

func pathsOf(items []Item) (paths []string) {
	for _, item := range items {
		paths = append(paths, item.Path)
	}
	return paths
}

// askGit finds what was committed of some files before the call.
func (w *Window) askGit(ctx context.Context, items []Item) {
	t := w.session.t
	var unknown []*authorship
	var paths []string
	for _, item := range items {
		if a := w.session.authorsOf(item); !a.known {
			unknown, paths = append(unknown, a), append(paths, a.path)
		}
	}
	earlier := "HEAD"
	if i := slices.IndexFunc(w.refs, func(c refChange) bool { return c.Dir == t.gitDir && c.Name == "HEAD" }); i >= 0 {
		earlier = cmp.Or(w.refs[i].Before, "refs/none")
	}
	for i, places := range t.lookUp(ctx, paths, earlier, "HEAD") {
		unknown[i].committed, unknown[i].known = places[0], true
		if nested := t.checkout(paths[i]) != t.root; nested {
			unknown[i].committed = places[1]
		}
	}
}

func (t *tracker) checkout(name string) string {
	return workspace.Workspace{Root: t.root}.Checkout(filepath.Dir(t.absolute(name)))
}

// lookUp returns for each path its blob's id in each of some commits, or "".
func (t *tracker) lookUp(ctx context.Context, paths []string, commits ...string) [][]string {
	found := make([][]string, len(paths))
	byCheckout, checkouts := map[string][]int{}, map[string]string{}
	for i, name := range paths {
		found[i] = make([]string, len(commits))
		top, known := checkouts[path.Dir(name)]
		if !known {
			top = t.checkout(name)
			checkouts[path.Dir(name)] = top
		}
		if top != "" && !strings.ContainsAny(name, "\r\n") {
			byCheckout[top] = append(byCheckout[top], i)
		}
	}
	for top, indexes := range byCheckout {
		var input, out strings.Builder
		for _, i := range indexes {
			for _, commit := range commits {
				input.WriteString(commit + ":" + filepath.ToSlash(t.absolute(paths[i])[len(top)+1:]) + "\n")
			}
		}
		_ = git{t.root}.in(ctx, top, input.String(), &out, "cat-file", "--buffer", "--batch-check=%(objectname)") // then none is known
		for n, line := range strings.Split(out.String(), "\n") {
			if n/len(commits) < len(indexes) && isCommitID(line) {
				found[indexes[n/len(commits)]][n%len(commits)] = line
			}
		}
	}
	return found
}

// loses reports whether a change leaves nothing of what the person had done to a file.
// An edit leaves some of their lines, and a formatter the words of those.
func (t *tracker) loses(ctx context.Context, item Item, a *authorship) bool {
	gone := !item.After.Exists() || item.After.IsDir()
	switch {
	case a.committed == a.persons.ID.String():
		return false
	case a.committed == "" && gone, a.committed == item.After.ID.String():
		return true
	}
	var out strings.Builder
	if a.committed != "" && a.persons.Size <= partSize {
		_ = git{t.root}.in(ctx, t.checkout(a.path), "", &out, "cat-file", "blob", a.committed) // then all of it counts as the person's
	}
	persons, ok := t.text(ctx, item.Path, a.persons, partSize)
	if strings.HasPrefix(out.String(), "version https://git-lfs") || !ok || isBinary(persons) {
		return false
	}
	before, _ := t.text(ctx, item.Path, item.Before, partSize)
	after, _ := t.text(ctx, item.Path, item.After, maxText)
	committed, had, has := lineSet(out.String()), lineSet(before), lineSet(after)
	lost := false
	for line := range lineSet(persons) {
		if committed[line] || !had[line] {
			continue
		}
		if has[line] {
			return false
		}
		lost = true
	}
	return lost && !keepsMostWords(persons, out.String(), after)
}

// keepsMostWords reports whether a later text has most of the words that the person added, as after a new layout.
func keepsMostWords(persons, committed, later string) bool {
	words := func(text string) map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			set[word] = true
		}
		return set
	}
	old, kept := words(committed), words(later)
	var added, survived int
	for word := range words(persons) {
		if !old[word] {
			added++
		}
		if !old[word] && kept[word] {
			survived++
		}
	}
	return 2*survived > added || len(words(persons)) == 0
}

// lineSet holds a text's lines without their white space.
func lineSet(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		if bare := strings.Join(strings.Fields(line), ""); bare != "" {
			lines[bare] = true
		}
	}
	return lines
}
