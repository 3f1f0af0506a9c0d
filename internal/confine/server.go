package confine

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Server says how an MCP server's sandbox differs from a job's.
type Server struct {
	// Args are its program, as an absolute path, and its arguments. It can read what they name.
	Args []string
	// Grants hold allow rules. For each kind of effect in Narrowed, it keeps only what they cover too.
	Grants   *rule.Set
	Narrowed []abi.EffectKind
}

// fitServer takes from what the rules have opened all that a server is not granted, and adds its own files.
func (l *layout) fitServer(ctx context.Context, o Options) error {
	if o.Server == nil {
		return nil
	}
	for _, g := range o.Rules.Globs(abi.Write, event.Allow) {
		l.request(g.Base, contested)
	}
	s := *o.Server
	if ShutsWorkspace(o.Rules) { // no command can run then, but a server may need none of the user's files
		l.requests["/"] &^= hidden
		l.requests[l.workspace.Root] &^= hidden
		s.Grants, s.Narrowed = new(rule.Set), []abi.EffectKind{abi.Read}
	}
	if err := l.keepGranted(ctx, s); err != nil {
		return err
	}
	return l.showArguments(ctx, o.Rules, s.Args)
}

// ShutsWorkspace reports whether a deny or ask rule covers all reading, as "read" and "read(**)" do.
func ShutsWorkspace(rules *rule.Set) bool {
	return slices.ContainsFunc(restrictedGlobs(rules, abi.Read), func(g rule.Glob) bool {
		return g.Rest == "" && (g.Base == "/" || g.Base == rules.Workspace.Root)
	})
}

// keepGranted narrows the requests to a server's grants. What it is granted to write, it can also read.
func (l *layout) keepGranted(ctx context.Context, s Server) error {
	if len(s.Narrowed) == 0 {
		return nil
	}
	narrowsReading, narrowsWriting := slices.Contains(s.Narrowed, abi.Read), slices.Contains(s.Narrowed, abi.Write)
	granted, mayRead := map[string]access{}, readable
	if !narrowsWriting {
		mayRead |= writable
	}
	if !narrowsReading {
		granted["/"] = mayRead
	}
	find := func(kind abi.EffectKind, a access) error {
		return expander{l.workspace, func(path string, _ access) {
			if workspace.Follow("/", path) == path { // a grant opens nothing through a link
				granted[path] |= a
			}
		}}.expand(ctx, withAccess(readable, s.Grants.Globs(kind, event.Allow)))
	}
	if err := find(abi.Read, mayRead); err != nil {
		return err
	}
	if err := find(abi.Write, readable|writable); err != nil {
		return err
	}

	ruled := maps.Clone(l.requests)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(ruled)), slices.Collect(maps.Keys(granted))) {
		kept := openedIn(ruled, path) & openedIn(granted, path)
		if kept&writable != 0 {
			kept = writable
		}
		if ruled[path]&(readable|writable) != 0 || granted[path] != 0 && kept != 0 {
			l.requests[path] = ruled[path]&^(readable|writable) | kept
		}
	}
	if root := l.workspace.Root; !l.workspace.None {
		l.requests[root] |= contested
		if l.requests[root]&(readable|writable) == 0 {
			l.requests[root] |= absent // even if it lies in a folder that is shown
		}
	}
	return nil
}

// openedIn returns what some requests open of a path.
func openedIn(requests map[string]access, path string) access {
	switch {
	case has(requests, path, writable):
		return readable | writable
	case has(requests, path, readable):
		return readable
	}
	return 0
}

func has(requests map[string]access, path string, a access) bool {
	_, found := nearest(requests, path, a)
	return found != 0
}

// withheld reports whether grants keep a server from a path that commands can write.
func (l *layout) withheld(path string) bool {
	return l.covered(path, contested) && !l.covered(path, writable)
}

// scriptExtensions mark the files that an interpreter runs, and that may load others.
var scriptExtensions = strings.Fields(".js .mjs .cjs .ts .mts .cts .py .rb .php .pl .lua .sh .go .jar .dll")

// showArguments shows a server its program, and what its arguments name.
func (l *layout) showArguments(ctx context.Context, rules *rule.Set, args []string) error {
	named := NamedPaths(l.workspace, args)
	shut := ShutsWorkspace(rules)
	var folders []string
	for _, path := range named {
		info, err := os.Stat(path)
		switch {
		case err != nil, shut && l.workspace.Holds(workspace.Follow("/", path)):
		case info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || slices.Contains(scriptExtensions, filepath.Ext(path))):
			folders = append(folders, l.showCode(path)...)
		case shut:
		case info.Mode().IsRegular(), info.IsDir() && !l.workspace.Holds(path):
			folders = append(folders, l.showData(rules, path))
		}
	}
	// A rule such as read(*.pem) holds at any depth, also outside the workspace.
	anywhere := slices.DeleteFunc(restrictedGlobs(rules, abi.Read), func(g rule.Glob) bool {
		return g.Base != l.workspace.Root || !strings.HasPrefix(g.Rest, "**/")
	})
	var globs []rule.Glob
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		if folder == "" || l.workspace.Holds(folder) || isSystem(folder) {
			continue
		}
		for _, g := range anywhere {
			if (rule.Glob{Base: "/", Rest: g.Rest}).Covers(folder) {
				l.request(folder, hidden)
			}
			globs = append(globs, rule.Glob{Base: folder, Rest: g.Rest})
		}
		for _, name := range matchesIn(folder, ".*") {
			secret := dotenv.IsSecretName(name) || name == ".envrc" || name == ".npmrc" || name == ".netrc"
			if path := filepath.Join(folder, name); secret && !slices.Contains(named, path) && !isDir(path) && !rules.OpensSecret(path) {
				l.request(path, hidden)
			}
		}
	}
	return expander{l.workspace, l.request}.expand(ctx, withAccess(hidden, globs))
}

// NamedPaths returns the paths that a server's arguments may mean, as in FILE, --flag=FILE and file:///FILE.
func NamedPaths(w workspace.Workspace, args []string) (paths []string) {
	for _, arg := range args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		arg = strings.TrimPrefix(arg, "file://")
		if arg != "" {
			paths = append(paths, w.From(w.Root, arg))
		}
	}
	return paths
}

// TooWide reports whether a real path holds so much that only a rule opens it, and no argument.
func TooWide(w workspace.Workspace, path string) bool {
	return workspace.Within(path, w.Home) || slices.ContainsFunc(tooWide, func(dir string) bool { return path == strings.Replace(dir, "~", w.Home, 1) })
}

// showData shows what an argument names, as an allow rule would, and returns where that leads. It returns "" if it does not.
func (l *layout) showData(rules *rule.Set, path string) string {
	if l.workspace.Holds(path) {
		return l.showOwn(path)
	}
	target := l.followLinks(path)
	if target == "" || l.workspace.Holds(target) || TooWide(l.workspace, target) || isKernels(target) ||
		!slices.Contains(rules.Reading("", []string{target}).Globs(abi.Read, event.Allow), rule.Glob{Base: target}) { // a policy may forbid it
		return ""
	}
	return l.keepReadable(target)
}

func isKernels(path string) bool {
	return workspace.Within("/proc", path) || workspace.Within("/dev", path)
}

// showOwn shows a part of a server's program, and returns where it leads. It returns "" for a place that is too wide to be one.
func (l *layout) showOwn(path string) string {
	target := l.followLinks(path)
	if target == "" || workspace.Within(target, l.workspace.Root) || TooWide(l.workspace, target) || isKernels(target) {
		return ""
	}
	return l.keepReadable(target)
}

// keepReadable makes a real path readable, and leaves it writable if it is.
func (l *layout) keepReadable(path string) string {
	if !l.shows(path) {
		l.requests[path] |= readable
	}
	return path
}

// showCode shows a program or a script with what it loads, and returns the places that it has shown.
func (l *layout) showCode(path string) (shown []string) {
	files := []string{path}
	if interpreter := interpreterOf(path); interpreter != "" && !l.changeable(workspace.Follow("/", path)) {
		files = append(files, interpreter)
	}
	for _, file := range files {
		target := l.showOwn(file)
		shown = append(shown, target)
		for _, spelling := range slices.Compact([]string{file, target}) {
			for _, part := range partsOf(l.workspace, spelling) {
				shown = append(shown, l.showOwn(part))
			}
		}
		if bin := filepath.Dir(target); filepath.Base(bin) == "bin" && !l.changeable(bin) {
			l.showPrefix(bin)
		}
	}
	return shown
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(script string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := make([]byte, 256)
	n, _ := file.Read(start) // what cannot be read names nothing
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	rest, isScript := strings.CutPrefix(line, "#!")
	if words := strings.Fields(rest); isScript && len(words) > 0 && filepath.IsAbs(words[0]) {
		return filepath.Clean(words[0])
	}
	return ""
}

// packageMarks lie at the top of a package.
var packageMarks = strings.Fields("package.json pyproject.toml setup.py requirements.txt deno.json go.mod Gemfile composer.json")

// partsOf returns what the program in a file may load: its virtual environment, or else its package
// and each node_modules above it. A script in no package gets those of its kind that lie beside it.
func partsOf(w workspace.Workspace, file string) (parts []string) {
	if file == "" {
		return nil
	}
	exists := func(dir, name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	dir, extension := filepath.Dir(file), filepath.Ext(file)
	if prefix := filepath.Dir(dir); exists(prefix, "pyvenv.cfg") {
		return []string{prefix}
	}
	isScript := slices.Contains(scriptExtensions, extension)
	if !isScript && interpreterOf(file) == "" && !strings.Contains(file, "/node_modules/") {
		return nil // it is compiled
	}
	inPackage := false
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		parts = append(parts, filepath.Join(at, "node_modules"))
		if TooWide(w, at) || workspace.Within(at, w.Root) {
			break
		}
		if !inPackage && slices.ContainsFunc(packageMarks, func(mark string) bool { return exists(at, mark) }) {
			parts, inPackage = append(parts, at), true
		}
	}
	if inPackage || !isScript {
		return parts
	}
	const mostSiblings = 100
	if w.Holds(file) {
		parts = append(parts, filepath.Join(w.Root, "package.json")) // it says how to load the script
	}
	entries, _ := workspace.List(dir) // it can run without them
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == extension && len(parts) < mostSiblings && !TooWide(w, dir) {
			parts = append(parts, filepath.Join(dir, entry.Name()))
		}
	}
	return parts
}
