package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// access is what a command gets of a path and all under it. The requests for one
// path add up as bits. A mount has just one of them.
type access int

const (
	absent    access = 1 << iota // empty and read-only, but for what is requested under it
	private                      // an empty folder of the command's own
	readable                     // the machine's files
	writable                     // the machine's files
	protected                    // nothing under it is writable
	replaced                     // a read-only file with other content
	hidden                       // empty, and nothing under it shows
	cache                        // writable wherever it lies
	contested                    // commands can write there, though a server may not
)

// layout is the access that a command is to have. Its paths are free of links.
type layout struct {
	workspace workspace.Workspace
	requests  map[string]access
	// links are those on the way to what is shown, and their targets.
	links map[string]string
	// contents are those of the replaced files, and standIns the secret ones among them.
	contents map[string][]byte
	standIns []string
	pins     []pin
	top      string // the workspace or repository that holds git's files
	gitDir   string // the repository, if the command can commit to it
	// sources are the real places of what is mounted elsewhere.
	sources map[string]string
	// env are the variables that name the caches and settings.
	env []string
	// manifests has, among others, the workspace's files that tell which tools it uses.
	manifests []string
	goEnv     string // the text of Go's settings
	network   bool   // whether the command has the machine's
}

// newLayout starts from nothing. It adds the workspace, what the rules allow, the
// system and the toolchains, and takes away what the rules guard.
func newLayout(ctx context.Context, o Options) (*layout, error) {
	w := o.Rules.Workspace
	l := &layout{workspace: w, requests: map[string]access{"/": absent}, links: map[string]string{}, contents: map[string][]byte{}}
	l.sources, l.network = map[string]string{}, o.Network
	if o.Cache != "" {
		l.request(o.Cache, cache)
	}
	if w.Home != "" {
		l.request(w.Home, absent) // even if it lies in a folder of the system's
	}
	if err := l.applyRules(ctx, o); err != nil {
		return nil, err
	}
	if err := l.fitServer(ctx, o); err != nil {
		return nil, err
	}
	for _, dir := range systemFolders {
		l.request(l.followLinks(dir), readable)
	}
	for _, path := range privateSettings() {
		l.request(path, hidden)
	}
	l.showToolchains()
	l.showUserSettings()
	if home, err := os.UserHomeDir(); err == nil {
		l.followLinks(home) // $HOME may lead through a link
	}
	if o.Cache != "" {
		if err := l.provideCaches(ctx, o); err != nil {
			return nil, err
		}
		l.provideNpmSettings(o)
		l.leaveBranchesUntracked(o.Cache)
	}
	l.keepWorktrees()
	l.enclose(o.Rules.Enclosures())
	if l.covered(w.Dir, hidden) {
		return nil, errors.New("a deny or ask rule on reading covers the working folder itself; the user can narrow that rule")
	}
	return l, nil
}

// applyRules requests the workspace, and the places that the rules name.
func (l *layout) applyRules(ctx context.Context, o Options) error {
	rules, w := o.Rules, l.workspace
	allowed := func(kind abi.EffectKind) []rule.Glob {
		return slices.DeleteFunc(rules.Globs(kind, event.Allow), func(g rule.Glob) bool { return w.Holds(g.Base) })
	}
	work := readable // the access to the workspace
	if rules.Preset > rule.ReadOnly {
		work = writable
	}
	opened := slices.Concat(withAccess(readable, allowed(abi.Read)), withAccess(work, allowed(abi.Write)))
	restricted := slices.Concat(withAccess(hidden, restrictedGlobs(rules, abi.Read)), withAccess(protected, restrictedGlobs(rules, abi.Write)))
	if w.None {
		// With nothing of this folder in sight, there is nothing to search it for.
		if len(opened) == 0 {
			restricted = slices.DeleteFunc(restricted, func(g accessGlob) bool { return g.Base == w.Root && strings.Contains(g.Rest, "**") })
		}
	} else {
		l.request(w.Root, work)
		var err error
		restricted, err = l.searchWorkspace(ctx, rules, restricted)
		if err != nil {
			return err
		}
		if err := l.protectGit(w.Root, work, o.Lasting); err != nil {
			return err
		}
	}
	err := expander{w, l.grant}.expand(ctx, slices.Concat(opened, restricted))
	for _, o := range opened {
		l.followLinks(o.Base) // the rule also has the place to which a link leads
	}
	return err
}

// searchWorkspace refreshes the workspace's tree, and gives its secret files their stand-ins.
// It returns globs with the built-in ones for a dotted name at any depth, such as **/.envrc,
// narrowed to their matches outside folders of dependencies.
func (l *layout) searchWorkspace(ctx context.Context, rules *rule.Set, globs []accessGlob) ([]accessGlob, error) {
	w, given := l.workspace, rules.Given()
	users := slices.Concat(restrictedGlobs(given, abi.Read), restrictedGlobs(given, abi.Write))
	var builtIn, narrowed []accessGlob
	var names []string
	for _, each := range globs {
		if name, _, ok := each.dottedName(); ok && each.Base == w.Root && !slices.Contains(users, each.Glob) {
			builtIn, names = append(builtIn, each), append(names, name)
		} else {
			narrowed = append(narrowed, each)
		}
	}
	found, err := w.Search(ctx, fmt.Sprintf("secret files, manifests and %q", names), func(name string) bool {
		matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
		return slices.Contains(manifestNames, name) || name[0] == '.' && (dotenv.IsSecretName(name) || slices.ContainsFunc(names, matches))
	})
	if err != nil {
		return nil, err
	}
	l.manifests = found.Matches
	for _, each := range builtIn {
		narrowed = append(narrowed, each.among(found.Matches)...)
	}
	for _, dir := range found.Unlistable {
		l.request(dir, hidden) // a command could open it with chmod
	}
	if w.Secrets != nil {
		for path, content := range w.Secrets.StandIns(found.Matches) {
			l.replace(path, content)
			l.requests[path] |= readable // a link may lead to one in another worktree
			l.standIns = append(l.standIns, path)
		}
		slices.Sort(l.standIns)
	}
	return narrowed, nil
}

// enclose hides everything but the workspace in some folders above it, whatever the rules allow there.
func (l *layout) enclose(folders []string) {
	for _, folder := range folders {
		for path := range l.requests {
			if workspace.Within(folder, path) && !l.workspace.Holds(path) {
				l.requests[path] &^= readable | writable
			}
		}
		l.request(folder, absent)
	}
}

// restrictedGlobs returns what the deny and ask rules of one kind cover.
func restrictedGlobs(rules *rule.Set, kind abi.EffectKind) []rule.Glob {
	return rules.Globs(kind, event.Deny, event.Ask)
}

// grant requests what a rule matched. An allow rule opens nothing through a link.
func (l *layout) grant(path string, a access) {
	target, _ := filepath.EvalSymlinks(path)
	if a&(readable|writable) == 0 || target == path {
		l.request(path, a)
	}
}

// request asks for an access to where path leads, if that exists.
func (l *layout) request(path string, a access) {
	if !filepath.IsAbs(path) {
		return
	}
	target, err := filepath.EvalSymlinks(path)
	switch {
	case err == nil:
		l.requests[target] |= a
	case errors.Is(err, fs.ErrPermission) && (a == hidden || a == protected):
		// A command could open the folder in the way with chmod, so that folder gets the access instead.
		if target, err := workspace.Real(path); err == nil {
			l.request(filepath.Dir(target), a)
		}
	}
}

// replace gives a file other content.
func (l *layout) replace(path string, content []byte) {
	l.requests[path] |= replaced
	l.contents[path] = content
}

// show makes a toolchain's file or folder readable, and returns where it leads.
// It returns "" for a place that is too wide to be one, or that commands can change.
func (l *layout) show(path string) string {
	target, w := l.followLinks(path), l.workspace
	if target == "" || l.changeable(target) {
		return ""
	}
	if isSystem(target) && l.shows(target) {
		return target
	}
	if workspace.Within(target, w.Root) || TooWide(w, target) {
		return ""
	}
	l.requests[target] |= readable
	return target
}

// tooWide are folders that a variable may name, but that hold far more than a toolchain.
var tooWide = strings.Fields("/ /home /Users /root /tmp /private/tmp /var /var/tmp /run /mnt /media /srv /opt ~/.local ~/.local/share ~/.config ~/.cache")

// followLinks returns where a path leads, and notes the links on the way. It returns ""
// if there is nothing, or if a command could have made one of those links.
func (l *layout) followLinks(path string) string {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	const maxLinks = 40
	at, rest, met := "/", strings.Split(path, "/"), map[string]string{}
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		followed++
		if followed > maxLinks || l.changeable(next) {
			return ""
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		met[next] = target
		rest = append(strings.Split(target, "/"), rest...)
	}
	maps.Copy(l.links, met)
	return at
}

// changeable reports whether this command, or an earlier one, could write to a path.
func (l *layout) changeable(path string) bool {
	return l.workspace.Holds(path) || l.covered(path, writable|cache|contested)
}

// homeOpenedByRule reports whether a path is the home folder, and a rule opens a folder above it.
func (l *layout) homeOpenedByRule(path string) bool {
	if path != l.workspace.Home {
		return false
	}
	opened, found := nearest(l.requests, path, readable|writable)
	return found != 0 && !slices.Contains(systemFolders, opened)
}

// shows reports whether a path lies in something that has been opened to the command.
func (l *layout) shows(path string) bool {
	const opened = readable | writable | cache
	at, found := nearest(l.requests, path, opened|absent|private)
	return found&opened != 0 || l.homeOpenedByRule(at)
}

// covered reports whether a was requested for path, or for a folder that holds it.
func (l *layout) covered(path string, a access) bool {
	_, found := nearest(l.requests, path, a)
	return found != 0
}

// nearest returns the nearest place at or above path that has some of the bits of a, and those bits.
func nearest(places map[string]access, path string, a access) (string, access) {
	for places[path]&a == 0 && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path, places[path] & a
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
