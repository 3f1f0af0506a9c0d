package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// reversal works out the versions that take some steps back.
type reversal struct {
	restorer
	history history
	steps   []step
	// notes say what happens to repositories, each by the path that it is about.
	notes map[string]string
}

// told returns the notes about the paths that have not been left.
func (p *reversal) told() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(p.notes)) {
		if !p.failed[name] {
			notes = append(notes, p.notes[name])
		}
	}
	return notes
}

func (p *reversal) plan(ctx context.Context) {
	t := p.session.t
	p.leaveUncoveredFolders()
	repositories := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.history)) {
		if dir, _ := t.splitGit(name); dir != "" && (name != dir || p.history[name][0].Before.IsDir() || p.history[name][0].After.IsDir()) {
			repositories[dir] = append(repositories[dir], name)
		} else if err := p.takeBack(ctx, name); err != nil {
			p.leave(name, err)
		}
	}
	p.leaveFilesInTheWay()
	p.leaveHalfRenames()
	for _, dir := range slices.Sorted(maps.Keys(repositories)) {
		p.planRepository(ctx, dir, repositories[dir])
	}
}

// takeBack aims at the version that a path would have without the steps.
func (p *reversal) takeBack(ctx context.Context, name string) error {
	t := p.session.t
	to := t.present[name]
	for _, c := range slices.Backward(p.history[name]) {
		earlier, err := t.takeBack(ctx, to, c)
		if err != nil {
			return err
		}
		to = earlier
	}
	if !to.same(t.present[name]) {
		p.targets[name] = to
	}
	return nil
}

// overall returns each path's way from before the first step to after the last.
func (p *reversal) overall() changes {
	all := changes{}
	for name, past := range p.history {
		all.add(Change{Path: name, Before: past[0].Before, After: past[len(past)-1].After})
	}
	return all
}

// leaveUncoveredFolders passes over each ignored folder that cannot be restored whole.
// Half of an earlier node_modules would be worse than all of the later one.
func (p *reversal) leaveUncoveredFolders() {
	t := p.session.t
	folders := map[string]bool{}
	for _, item := range Items(p.overall().sorted()) {
		if top := t.cover.folderOf(item.Path); top != "" && item.File().Uncovered && item.Before.Mode.IsRegular() && p.spare == "" {
			folders[top] = true
		}
	}
	for _, top := range slices.Sorted(maps.Keys(folders)) {
		p.leave(top+"/", errors.New("it is an ignored folder that is too large for a checkpoint"))
	}
	if len(folders) > 0 {
		maps.DeleteFunc(p.history, func(name string, _ []Change) bool { return folders[name] || folders[t.cover.folderOf(name)] })
	}
}

// leaveFilesInTheWay restores no file where a folder is needed, for what the person had put into it.
func (p *reversal) leaveFilesInTheWay() {
	for _, name := range slices.Sorted(maps.Keys(p.targets)) {
		for dir := range ancestors(name) {
			if to := p.targets[dir]; p.targets[name].Exists() && to.Exists() && !to.IsDir() {
				delete(p.targets, dir)
				p.leave(dir, errNotEmpty)
			}
		}
	}
}

// leaveHalfRenames keeps a renamed file where it is if its old name cannot be restored.
func (p *reversal) leaveHalfRenames() {
	for _, item := range Items(p.overall().sorted()) {
		if item.From != "" && p.failed[item.From] {
			delete(p.targets, item.Path)
			p.leave(item.Path, errors.New("its earlier name is taken"))
		}
	}
}

// planRepository takes back the changes to the files of one repository.
func (p *reversal) planRepository(ctx context.Context, dir string, names []string) {
	t := p.session.t
	head := p.history[dir+"/HEAD"]
	switch {
	case len(head) > 0 && !head[0].Before.Exists():
		p.removeRepository(dir, names)
		return
	case len(head) > 0 && !t.present[dir+"/HEAD"].Exists():
		p.notes[dir] = "restored the repository " + dir
		for _, name := range names {
			p.targets[name] = p.history[name][0].Before
		}
		return
	}
	moves, logsHold := p.moves(dir), !p.steps[0].isUndo && !p.deletesObjects(dir)
	for _, name := range names {
		_, rest := t.splitGit(name)
		first, now := p.history[name][0], t.present[name]
		switch top, _, _ := strings.Cut(rest, "/"); {
		case top == "objects" || top == "lfs":
			// New objects may be in use, and do no harm.
			if first.Before.Exists() && !first.Before.sameContent(now) && (objectName(name) != "" || first.Before.IsDir()) {
				p.targets[name] = first.Before
			}
		case rest == "HEAD" && !slices.Contains([]string{"", moves["HEAD"].Before, moves["HEAD"].After}, t.refsNow().value(ctx, dir, "HEAD")) && !p.steps[0].isUndo:
			p.leave(name, errors.New("there have been commits since"))
		case (top == "refs" || top == "packed-refs") && !p.steps[0].isUndo && !strings.HasSuffix(rest, ".lock") && (rest != top || now.Exists()):
			// Refs go by their values, below.
		case top == "logs" && rest != "logs/refs/stash" && first.Before.Size <= now.Size && now.Exists() && logsHold:
			// A log that has only grown is true, unless the commits that it names have gone.
		default:
			err := p.takeBack(ctx, name)
			if err != nil && slices.Contains([]string{"HEAD", "index", "config", "hooks", "refs", "reftable"}, top) {
				p.leave(name, err)
			}
			if _, changes := p.targets[name]; changes && (rest == "HEAD" || rest == "index") {
				p.notes[name] = "restored " + name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(moves)) {
		// A remote's branch says where that is, so it comes back only if it has gone.
		if name != "HEAD" && (!strings.HasPrefix(name, "refs/remotes/") || moves[name].After == "") {
			p.planRef(ctx, moves[name])
		}
	}
	p.leavePruned(ctx, dir)
}

// deletesObjects reports whether a step removed objects of a repository, perhaps those that an earlier one made.
func (p *reversal) deletesObjects(dir string) bool {
	return slices.ContainsFunc(p.steps, func(one step) bool {
		return slices.ContainsFunc(one.changes, func(c Change) bool {
			return !c.After.Exists() && within(commonDir(dir), c.Path) && objectName(c.Path) != ""
		})
	})
}

// leavePruned leaves each ref or index that would name an object which git has since removed.
func (p *reversal) leavePruned(ctx context.Context, dir string) {
	t := p.session.t
	objects := commonDir(dir) + "/objects"
	env := []string{"GIT_OBJECT_DIRECTORY=" + t.absolute(objects)}
	users := map[string][]string{}
	for name, to := range p.targets {
		switch own, rest := t.splitGit(name); {
		case within(objects, name) && to.Held == object:
			env = append(env[:1], "GIT_ALTERNATE_OBJECT_DIRECTORIES="+filepath.Join(t.store.gitDir(), "objects"))
		case own != dir || !to.Mode.IsRegular() || !to.Exists():
		case rest == "index":
			entries, _ := t.indexEntries(ctx, name, to) // then none is known to be missing
			present, _ := t.indexEntries(ctx, name, t.present[name])
			for file, lines := range entries {
				if fields := strings.SplitN(lines, " ", 3); lines != present[file] && fields[0] != submoduleMode {
					users[fields[1]] = append(users[fields[1]], name)
				}
			}
		case rest == "HEAD" || strings.HasPrefix(rest, "refs/"):
			text, _ := t.text(ctx, name, to, partSize)
			users[strings.TrimSpace(text)] = append(users[strings.TrimSpace(text)], name)
		}
	}
	// The store's repository knows only SHA-1, and git need not hold the empty blob.
	maps.DeleteFunc(users, func(text string, _ []string) bool {
		return !isCommitID(text) || len(text) != 2*len(id{}) || text == idOf(nil).String()
	})
	if len(users) == 0 {
		return
	}
	var out strings.Builder
	_ = t.ownGit(ctx, env, strings.Join(slices.Sorted(maps.Keys(users)), "\n")+"\n", &out, "cat-file", "--buffer", "--batch-check") // then none is known to be missing
	for line := range strings.Lines(out.String()) {
		missing, _ := strings.CutSuffix(line, " missing\n")
		for _, name := range users[missing] {
			delete(p.targets, name)
			delete(p.targets, dir+"/logs"+name[len(dir):])
			p.leave(name, fmt.Errorf("git has since pruned %.7s, which it would need", missing))
		}
	}
}

const submoduleMode = "160000"

// removeRepository removes one that the steps made, unless somebody has worked in it since.
func (p *reversal) removeRepository(dir string, names []string) {
	t := p.session.t
	for name, now := range t.present {
		past := p.history[name]
		if own, rest := t.splitGit(name); own == dir && rest != "index" && !now.IsDir() && (len(past) == 0 || !now.same(past[len(past)-1].After)) {
			p.leave(dir, errors.New("the repository has been used since"))
			return
		}
	}
	p.notes[dir] = "removed the repository " + dir
	for _, name := range names {
		p.targets[name] = p.history[name][0].Before
	}
}

// moves returns where each ref of a repository was before the steps, and where they left it.
func (p *reversal) moves(dir string) map[string]refChange {
	moves := map[string]refChange{}
	for _, one := range p.steps {
		for _, c := range one.refs {
			if c.Dir != dir {
				continue
			}
			// If the person moved it in between, only what came after that is taken back.
			if earlier, moved := moves[c.Name]; moved && earlier.After == c.Before {
				c.Before = earlier.Before
			}
			moves[c.Name] = c
		}
	}
	return moves
}

// holds reports whether a ref's later commit has its earlier one behind it.
func (p *reversal) holds(ctx context.Context, c refChange) bool {
	if c.Before == "" || c.Before == c.After {
		return true
	}
	t := p.session.t
	env := []string{"GIT_DIR=" + t.absolute(c.Dir)}
	return c.After != "" && git{t.root}.run(ctx, env, "", nil, "merge-base", "--is-ancestor", c.Before, c.After) == nil
}

// planRef moves a ref back only if the steps took commits from it. The stash goes back in any case.
func (p *reversal) planRef(ctx context.Context, c refChange) {
	t := p.session.t
	if c.Name != "refs/stash" && p.holds(ctx, c) {
		return
	}
	name, short := c.Dir+"/"+c.Name, strings.TrimPrefix(c.Name, "refs/heads/")
	now := t.refsNow().value(ctx, c.Dir, c.Name)
	switch {
	case now == c.Before:
	case now != c.After && c.Before != "":
		p.leave(name, fmt.Errorf("it has moved since; its earlier commit is %s", c.Before))
	case now != c.After:
	case c.Before == "":
		p.targets[name] = Version{}
		p.unpack(ctx, c)
	default:
		// A file of its own takes precedence over packed-refs.
		to, err := t.version([]byte(c.Before + "\n"))
		if err != nil {
			p.leave(name, err)
			return
		}
		p.targets[name] = to
		p.notes[name] = fmt.Sprintf("moved %s back to %.7s", short, c.Before)
	}
}

// unpack takes a ref that is to go out of packed-refs, if git has put it there.
func (p *reversal) unpack(ctx context.Context, c refChange) {
	t, name := p.session.t, c.Dir+"/packed-refs"
	text, _ := t.text(ctx, name, t.present[name], maxFile)
	lines := slices.Collect(strings.Lines(text))
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " "+c.Name+"\n") })
	if i < 0 {
		return
	}
	to, err := t.version([]byte(strings.Join(slices.Delete(lines, i, i+1), "")))
	if err != nil {
		p.leave(name, err)
		return
	}
	to.Mode = t.present[name].Mode
	p.targets[name] = to
}
