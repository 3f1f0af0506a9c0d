package cmdline

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
)

// losses gathers the paths that a command line deletes or overwrites.
type losses struct {
	// disk expands words. It has a limit of its own on lookups, and to reach that refuses no command.
	disk             reader
	paths, untracked []string
	links            workspace.Resolver
	// walked counts the entries seen in folders, up to maxWalked.
	walked int
}

const maxWalked = 20_000

// outputOptions names, for some programs, the options that take a file to overwrite.
var outputOptions = map[string]string{"sort": "-o --output", "curl": "-o --output", "wget": "-O --output-document"}

func (l *losses) redirect(at place, target word) {
	l.disk.place = at
	l.overwrite(target)
}

// command notes what one simple command destroys.
func (l *losses) command(at place, program string, args []word) {
	l.disk.place = at
	switch program {
	case "rm", "unlink":
		given, operands := allOptions(args, "")
		l.remove(given.has("-r -R --recursive"), operands...)
	case "rimraf":
		_, operands := allOptions(args, "")
		l.remove(true, operands...)
	case "shred", "truncate":
		_, operands := allOptions(args, "-n --iterations -s --size -r --reference --random-source")
		l.overwrite(operands...)
	case "tee":
		if given, operands := allOptions(args, ""); !given.has("-a --append") {
			l.overwrite(operands...)
		}
	case "dd", "sed":
		_, written := l.disk.sortOperands(program, args)
		l.overwrite(written...)
	case "sort", "curl", "wget":
		given, _ := allOptions(args, outputOptions[program])
		output, _ := given.get(outputOptions[program])
		l.overwrite(output)
	case "cp", "mv", "install", "ln":
		l.copy(program, args)
	case "rsync":
		l.rsync(args)
	case "find":
		l.find(args)
	case "git":
		l.git(args)
	}
}

// expand returns the paths that a word may name.
func (l *losses) expand(w word) []string {
	if l.disk.rules.Workspace.Past || l.disk.guessed && !isAbsolute(w.pattern) {
		return nil
	}
	return l.disk.paths(w)
}

// add notes a path, if it is a file or a link, or if it is a folder and those count.
func (l *losses) add(name string, folders bool) {
	info, err := os.Lstat(name)
	if err != nil || info.IsDir() && !folders || info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return
	}
	if dir, err := l.links.Real(filepath.Dir(name)); err == nil {
		l.paths = append(l.paths, filepath.Join(dir, filepath.Base(name)))
	}
}

// followed returns where a path leads, or "".
func (l *losses) followed(name string) string {
	target, _ := l.links.Real(name)
	return target
}

// entries returns what a word names, for a program that follows a link only if a slash comes after it.
func (l *losses) entries(w word) []string {
	names := l.expand(w)
	if meansContents(w) {
		for i, name := range names {
			names[i] = l.followed(name)
		}
	}
	return names
}

func meansContents(w word) bool {
	return strings.HasSuffix(w.pattern, "/") || path.Base(w.pattern) == "."
}

func (l *losses) remove(recursive bool, words ...word) {
	for _, w := range words {
		for _, name := range l.entries(w) {
			l.add(name, recursive)
		}
	}
}

func (l *losses) overwrite(words ...word) {
	for _, w := range words {
		for _, name := range l.expand(w) {
			l.add(l.followed(name), false)
		}
	}
}

// walk visits what is under root, and reports whether it could look at all of it.
func (l *losses) walk(root string, visit func(name string, entry fs.DirEntry) error) bool {
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error { // what cannot be listed cannot be destroyed
		l.walked++
		switch {
		case l.walked > maxWalked:
			return fs.SkipAll
		case err != nil:
			return nil
		}
		return visit(name, entry)
	})
	return l.walked <= maxWalked
}

// copy reads the arguments of cp and its kin. What mv takes away is not lost.
func (l *losses) copy(program string, args []word) {
	given, sources := allOptions(args, "-t --target-directory -S --suffix -m --mode -o --owner -g --group")
	if given.has("-n --no-clobber -b --backup") || program == "ln" && !given.has("-f --force") {
		return
	}
	target, ok := given.get("-t --target-directory")
	if last := len(sources) - 1; !ok && last > 0 {
		sources, target = sources[:last], sources[last]
	}
	for _, to := range l.expand(target) {
		if !l.disk.isDir(to) {
			if program == "cp" {
				to = l.followed(to)
			}
			l.add(to, false)
			continue
		}
		for _, source := range sources {
			intoTarget := given.has("-T --no-target-directory") || path.Base(source.pattern) == "."
			for _, from := range l.entries(source) {
				landing := to
				if !intoTarget {
					landing = filepath.Join(to, filepath.Base(from))
				}
				if program == "cp" && given.has("-r -R -a --recursive --archive") {
					l.merge(from, landing)
				} else {
					l.add(landing, false)
				}
			}
		}
	}
}

// merge notes the files that a copy of a tree replaces.
func (l *losses) merge(from, to string) {
	whole := l.walk(from, func(name string, entry fs.DirEntry) error {
		landing := filepath.Join(to, strings.TrimPrefix(name, from))
		if entry.IsDir() && !l.disk.isDir(landing) {
			return fs.SkipDir
		}
		l.add(l.followed(landing), false)
		return nil
	})
	if !whole {
		l.add(l.followed(to), true)
	}
}

func (l *losses) rsync(args []word) {
	given, operands := allOptions(args, "-e --rsh -f --filter --exclude --include --exclude-from --include-from --files-from --link-dest --backup-dir --chmod --chown")
	last := len(operands) - 1
	if last < 1 || given.has("-n --dry-run --list-only -b --backup") {
		return
	}
	deletes := given.has("--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded")
	for _, to := range l.expand(operands[last]) {
		to = l.followed(to)
		l.add(to, false)
		for _, source := range operands[:last] {
			for _, from := range l.entries(source) { // one on another machine is not there, but has its name
				landing := to
				if !meansContents(source) {
					landing = filepath.Join(to, filepath.Base(from))
				}
				if deletes {
					l.add(landing, true)
				} else if !given.has("--ignore-existing") {
					l.merge(from, landing)
				}
			}
		}
	}
}

// git notes where git removes files that it does not track.
func (l *losses) git(args []word) {
	global, rest := leadingOptions(args, "-C -c --git-dir --work-tree --namespace")
	if len(rest) == 0 || !among(rest[0].text, "clean worktree") {
		return
	}
	for _, option := range []string{"-C", "--work-tree"} {
		if dir, ok := global[option]; ok {
			l.disk.enter(dir)
		}
	}
	given, operands := allOptions(rest[1:], "-e --exclude")
	switch {
	case given.has("-n --dry-run"):
	case rest[0].text == "clean" && given.has("-x -X"):
		l.gitClean(operands)
	case rest[0].text == "clean":
		earlier := len(l.paths)
		l.gitClean(operands)
		l.paths, l.untracked = l.paths[:earlier], append(l.untracked, l.paths[earlier:]...)
	case rest[0].text == "worktree" && given.has("-f --force") && len(operands) > 0 && operands[0].text == "remove":
		l.remove(true, operands[1:]...)
	}
}

func (l *losses) gitClean(paths []word) {
	if len(paths) == 0 {
		paths = []word{known(".")}
	}
	for _, w := range paths {
		switch wildcard := strings.IndexAny(w.text, "*?["); {
		case w.unknown:
		case strings.HasPrefix(w.text, ":/"):
			w = known(l.disk.rules.Workspace.Root)
		case strings.HasPrefix(w.text, ":"):
			w = known(".")
		case wildcard >= 0: // git matches it at any depth
			w = known(path.Dir(w.text[:wildcard] + "x"))
		}
		l.remove(true, w)
	}
}

// find notes what find deletes. Where its tests cannot be followed, or there is
// too much to look at, that is all under the folders that it starts from.
func (l *losses) find(args []word) {
	for len(args) > 0 && among(args[0].text, "-H -L -P") {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(w word) bool { return strings.IndexAny(w.text, "-(!") == 0 })
	if end < 0 {
		return
	}
	starts, search := args[:end], readSearch(args[end:])
	if !search.deletes {
		return
	}
	if len(starts) == 0 {
		starts = []word{known(".")}
	}
	for _, start := range starts {
		for _, root := range l.entries(start) {
			before := len(l.paths)
			if !search.narrow || !l.walk(root, func(name string, entry fs.DirEntry) error { return l.found(search, root, name, entry) }) {
				l.paths = l.paths[:before]
				l.add(root, true)
			}
		}
	}
}

func (l *losses) found(s search, root, name string, entry fs.DirEntry) error {
	matches := s.matches(entry)
	if matches {
		l.add(name, s.recursive)
	}
	depth := strings.Count(name[len(root):], string(filepath.Separator))
	if entry.IsDir() && (matches && s.recursive || depth == s.maxDepth) {
		return fs.SkipDir
	}
	return nil
}

// search is an expression of find. It leaves out the tests that it does not know, and so matches more.
type search struct {
	deletes, recursive bool
	// narrow says that all the tests must hold, and that there is one.
	narrow   bool
	names    []string
	kind     string
	maxDepth int
}

func readSearch(expression []word) search {
	s := search{maxDepth: -1}
	branches := false
	for i, w := range expression {
		rest := expression[i+1:]
		negated := i > 0 && among(expression[i-1].text, "! -not")
		switch {
		case w.text == "-delete":
			s.deletes = true
		case len(rest) == 0:
		case among(w.text, "-o -or ,"), w.text == "(" && negated:
			branches = true
		case among(w.text, "-exec -execdir") && among(path.Base(rest[0].text), "rm unlink shred truncate"):
			given, _ := leadingOptions(rest[1:], "")
			s.deletes = true
			s.recursive = s.recursive || given.has("-r -R --recursive")
		case negated || rest[0].unknown || s.deletes: // a test after the action does not hold it back
		case w.text == "-name":
			s.names = append(s.names, strings.ReplaceAll(rest[0].text, "[!", "[^"))
		case w.text == "-type" && among(rest[0].text, "f d"):
			s.kind = rest[0].text
		case w.text == "-maxdepth":
			if depth, err := strconv.Atoi(rest[0].text); err == nil {
				s.maxDepth = depth
			}
		}
	}
	s.narrow = !branches && (len(s.names) > 0 || s.kind == "d" || s.maxDepth >= 0)
	return s
}

func (s search) matches(entry fs.DirEntry) bool {
	if s.kind == "f" && !entry.Type().IsRegular() || s.kind == "d" && !entry.IsDir() {
		return false
	}
	return !slices.ContainsFunc(s.names, func(pattern string) bool {
		matched, err := path.Match(pattern, entry.Name())
		return err == nil && !matched
	})
}
