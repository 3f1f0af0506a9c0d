package confine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/workspace"
)

// packageCache describes where a tool keeps what it downloads. A command gets a copy that belongs
// to its workspace, made of links to the user's files: see [mirror].
//
// An overlay would need no table. But macOS and most distributions' bubblewrap have none, two commands
// cannot share its upper folder, and unmounting one waits for all of the disk's unwritten data.
type packageCache struct {
	// name is the copy's place in the workspace's cache folder.
	name string
	// places are where the user's may be. The first whose variable is set counts.
	places string
	// set are the variables that tell the tool of the copy, for which {} stands.
	set string
	// The copy is made for a command that has a word of programs, and one of verbs if there are any.
	programs, verbs string
	// It is also made for any command in a workspace that has a file with one of these names.
	manifests string
	// inPlace has the copy's parts mounted over the user's where that can be done. The tool
	// records their paths in the project, and would start over each time that those change.
	inPlace bool
	// lock is the file beside those parts by which the tool's processes take turns.
	lock string
	// settings are the user's files that the copy gets without their credentials.
	settings string
	shape
}

// packageCaches that hold a file for each of thousands of packages have no manifests, since they take seconds to copy.
var packageCaches = []packageCache{
	{
		name: "go-mod", places: "$GOMODCACHE $GOPATH/pkg/mod ~/go/pkg/mod", set: "GOMODCACHE={}", programs: "go", manifests: "go.mod",
		shape: shape{parts: ".", whole: "**/*@v[0-9]*", copied: "cache/download/**/@v/list", skipped: "cache/vcs cache/lock **/*.lock **/*.tmp*"},
	},
	{
		name: "go", places: "$GOPATH ~/go", set: "GOPATH={}", programs: "go", manifests: "go.mod",
		shape: shape{parts: "bin pkg/sumdb", copied: "pkg/**"},
	},
	{
		name: "cargo", places: "$CARGO_HOME ~/.cargo", set: "CARGO_HOME={}", programs: "cargo", manifests: "Cargo.toml",
		inPlace: true, lock: ".package-cache", settings: "config.toml config",
		shape: shape{
			parts: "registry git", whole: "registry/src/*/* git/checkouts/*/*", skipped: "registry/index/*/.git",
			copied: "registry/index/** git/db/*/* git/db/*/refs/**",
		},
	},
	{
		name: "npm", places: "$npm_config_cache $NPM_CONFIG_CACHE ~/.npm", set: "npm_config_cache={}",
		programs: "npm npx", verbs: "npx ci i install add update exec x create",
		shape: shape{parts: "_cacache", copied: "_cacache/index-*/**", skipped: "_cacache/tmp _cacache/_*", stamp: "_cacache/tmp", index: "_cacache/index-v5"},
	},
	{
		name: "node/corepack", places: "$COREPACK_HOME $XDG_CACHE_HOME/node/corepack ~/.cache/node/corepack", set: "COREPACK_HOME={}",
		programs: "corepack pnpm pnpx yarn", manifests: "package.json",
		shape: shape{parts: ".", whole: "v1/*/*", copied: "*.json", skipped: "v1/corepack-*"},
	},
	{
		name: "pnpm-home", places: "$PNPM_HOME $XDG_DATA_HOME/pnpm darwin:~/Library/pnpm ~/.local/share/pnpm",
		set: "npm_config_store_dir={}/store pnpm_config_store_dir={}/store", programs: "pnpm pnpx", verbs: pnpmVerbs, inPlace: true,
		shape: shape{parts: "store", copied: "store/*/index.db", skipped: "store/*/{projects,tmp,links,index.db-*}"},
	},
	{
		name: "pnpm", places: "$XDG_CACHE_HOME/pnpm darwin:~/Library/Caches/pnpm ~/.cache/pnpm", programs: "pnpm pnpx", verbs: pnpmVerbs,
		shape: shape{parts: ".", skipped: "dlx"},
	},
	{
		name: "uv", places: "$UV_CACHE_DIR $XDG_CACHE_HOME/uv ~/.cache/uv", set: "UV_CACHE_DIR={} UV_LINK_MODE=copy UV_TOOL_DIR={}-tools", programs: "uv uvx",
		shape: shape{parts: ".", skipped: ".* CACHEDIR.TAG {archive,builds,environments,interpreter,git}-* sdists-*/{editable,path} sdists-*/**/src **/*.lock"},
	},
	{
		name: "pip", places: "$PIP_CACHE_DIR $XDG_CACHE_HOME/pip darwin:~/Library/Caches/pip ~/.cache/pip", set: "PIP_CACHE_DIR={}",
		programs: "pip pip3", verbs: "install download wheel",
		shape: shape{parts: "http http-v2 wheels", copied: "wheels/**/origin.json", skipped: "**/*.lock"},
	},
	{
		name: "pre-commit", places: "$PRE_COMMIT_HOME $XDG_CACHE_HOME/pre-commit ~/.cache/pre-commit", set: "PRE_COMMIT_HOME={}",
		programs: "pre-commit", manifests: ".pre-commit-config.yaml",
		// Its database names the user's folders of hooks, which are used where they are. Its patches are other projects' changes.
		shape: shape{parts: "db.db repo*", copied: "db.db", skipped: "repo*", stamp: "db.db"},
	},
	{
		name: "gradle", places: "$GRADLE_USER_HOME ~/.gradle", set: "GRADLE_USER_HOME={} GRADLE_OPTS=-Dorg.gradle.daemon=false",
		programs: "gradle gradlew", manifests: "settings.gradle settings.gradle.kts build.gradle build.gradle.kts",
		settings: "gradle.properties init.gradle init.gradle.kts init.d/*.gradle init.d/*.gradle.kts",
		// Gradle can read a second cache of dependencies by itself.
		shape: shape{parts: "wrapper jdks caches/modules-2", whole: "wrapper/dists/*/*/* jdks/*", skipped: "caches/modules-2 **/*.{lck,lock,part}"},
	},
	{
		name: "maven/.m2", places: "~/.m2", set: "MAVEN_USER_HOME={} MAVEN_OPTS=-Duser.home={}/..", programs: "mvn mvnw", settings: "settings.xml",
		shape: shape{
			parts: "repository wrapper", whole: "wrapper/dists/*/*", skipped: "**/*.{lastUpdated,lock,part} repository/.locks",
			copied: "**/{_remote.repositories,*.properties,maven-metadata*} **/*-SNAPSHOT/*",
		},
	},
}

const pnpmVerbs = "pnpx i install add update up remove rm fetch dlx create"

// CacheFolder makes a workspace's own cache in dir, so that one project cannot
// poison another's builds. It returns "" if dir is.
func CacheFolder(dir string, w workspace.Workspace) (string, error) {
	if dir == "" {
		return "", nil
	}
	digest := sha256.Sum256([]byte(w.Root))
	name := strings.ReplaceAll(filepath.Base(w.Root), " ", "_") // Java's options are split at spaces
	dir, err := filepath.Abs(filepath.Join(dir, fmt.Sprintf("%.40s-%x", name, digest[:12])))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // so that it does not count as idle
	return filepath.EvalSymlinks(dir)
}

var cacheFolderName = lazy.Regexp(`-[0-9a-f]{24}$`)

// IdleCacheFolders returns what [CacheFolder] has made in dir, or in a folder of it, and no command has used since a time.
func IdleCacheFolders(dir string, since time.Time) (idle []string) {
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, err := entry.Info(); {
		case err != nil || !entry.IsDir() || strings.HasSuffix(path, ".bridle"):
		case !cacheFolderName().MatchString(path):
			idle = append(idle, IdleCacheFolders(path, since)...)
		case info.ModTime().Before(since):
			// Bridle's own part goes first, or its markers would outlast what they describe.
			idle = append(idle, path+".bridle", path)
		}
	}
	return idle
}

// manifestNames holds the names of all manifests.
var manifestNames = func() (names []string) {
	for _, c := range packageCaches {
		names = append(names, strings.Fields(c.manifests)...)
	}
	return append(names, pythonManifests...)
}()

// provideCaches gives the command its workspace's copy of each cache that it needs, or that an earlier one needed.
func (l *layout) provideCaches(ctx context.Context, o Options) error {
	words := strings.FieldsFunc(o.Command, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	manifests := make([]string, len(l.manifests))
	for i, path := range l.manifests {
		manifests[i] = filepath.Base(path)
	}
	for _, c := range packageCaches {
		named := hasAny(words, c.programs) && (c.verbs == "" || hasAny(words, c.verbs))
		marker := filepath.Join(o.Cache+".bridle", "used", filepath.Base(c.name))
		last, err := os.Stat(marker)
		if err != nil && !named && !hasAny(manifests, c.manifests) {
			continue
		}
		// A build script may need what the user has downloaded meanwhile, but a look at each folder is too slow for every command.
		refresh := named || err != nil || c.manifests != "" && (c.stamp != "" || time.Since(last.ModTime()) > time.Minute)
		if err := l.provideCache(ctx, o, c, refresh); err != nil {
			return fmt.Errorf("cannot make the workspace's copy of the %s cache: %w", c.name, err)
		}
		if refresh {
			_ = wholefile.Cache(marker, nil) // without it, the next command only does the work again
		}
	}
	return nil
}

func hasAny(list []string, wanted string) bool {
	return slices.ContainsFunc(strings.Fields(wanted), func(word string) bool { return slices.Contains(list, word) })
}

func (l *layout) provideCache(ctx context.Context, o Options, c packageCache, refresh bool) error {
	user := l.placeOf(c.places)
	if l.isShared(user, c) {
		l.tell(c, user)
		return nil
	}
	m := mirror{shape: c.shape, top: o.Cache, name: c.name, user: user, sources: map[string]string{}, hides: func(path string) bool { return l.covered(path, hidden) }}
	for _, part := range matchesIn(user, c.parts) {
		if target := l.showOutside(o, filepath.Join(user, part)); target != "" {
			m.sources[part] = target
		}
	}
	if modules := m.sources["caches/modules-2"]; modules != "" {
		l.env = append(l.env, "GRADLE_RO_DEP_CACHE="+filepath.Join(user, "caches"))
	}
	if points := l.mountPoints(c, user); points != nil {
		// No command can reach this folder, or it could swap a mount's source for a link.
		m.top, m.alias = o.Cache+".bridle", filepath.Join("/run/user-caches", c.name)
		if err := l.mountInPlace(c, m, points); err != nil {
			return err
		}
		l.tell(c, user)
	} else {
		l.tell(c, filepath.Join(o.Cache, c.name))
		for pattern := range strings.FieldsSeq(c.settings) {
			l.copySettings(o, user, pattern, c.name)
		}
	}
	if !refresh {
		return nil
	}
	if c.name == "uv" {
		l.copyWheels(ctx, m, o.Command)
	}
	return m.refresh(ctx)
}

// isShared reports whether the user has opened a cache to commands, by a rule or by keeping it in the workspace.
func (l *layout) isShared(user string, c packageCache) bool {
	for part := range strings.FieldsSeq(c.parts) {
		path, err := workspace.Real(filepath.Join(user, part))
		if user == "" || err != nil || part == "bin" {
			continue
		}
		for opened, a := range l.requests {
			if a&writable != 0 && (workspace.Within(opened, path) || workspace.Within(path, opened)) {
				return true
			}
		}
	}
	return false
}

// tell names a folder to a cache's tool.
func (l *layout) tell(c packageCache, folder string) {
	for variable := range strings.FieldsSeq(c.set) {
		l.env = append(l.env, strings.ReplaceAll(variable, "{}", folder))
	}
}

// placeOf returns the first of some places that applies to this system, and whose variable is set.
func (l *layout) placeOf(places string) string {
	for place := range strings.FieldsSeq(places) {
		first, rest, _ := strings.Cut(strings.TrimPrefix(place, runtime.GOOS+":"), "/")
		var top string
		if name, isVariable := strings.CutPrefix(first, "$"); isVariable {
			top, _, _ = strings.Cut(variable(name, l.goEnv), string(filepath.ListSeparator))
		} else if first == "~" {
			top = l.workspace.Home
		}
		if filepath.IsAbs(top) {
			return filepath.Join(top, rest)
		}
	}
	return ""
}

// showOutside is [layout.show] for a path that neither a rule nor an enclosure keeps from commands.
func (l *layout) showOutside(o Options, path string) string {
	target := workspace.Follow("/", path)
	if l.covered(target, hidden) || isEnclosed(o, target) {
		return ""
	}
	return l.show(path)
}

func isEnclosed(o Options, path string) bool {
	return slices.ContainsFunc(o.Rules.Enclosures(), func(folder string) bool { return workspace.Within(folder, path) })
}

// mountPoints returns where to mount each part of a cache, and its lock. It returns nil if one cannot be mounted.
func (l *layout) mountPoints(c packageCache, user string) map[string]string {
	if !c.inPlace || user == "" || runtime.GOOS != "linux" {
		return nil
	}
	points := map[string]string{}
	for part := range strings.FieldsSeq(c.parts + " " + c.lock) {
		path := filepath.Join(user, part)
		point, err := workspace.Real(path)
		if err != nil || l.changeable(point) || l.covered(point, hidden) {
			return nil
		}
		// What is missing can be made only in the empty folder that stands for the home.
		if l.followLinks(path) == "" && (point != path || l.shows(point) || !workspace.Within(l.workspace.Home, point)) {
			return nil
		}
		for requested, a := range l.requests {
			if a&(hidden|replaced) != 0 && workspace.Within(point, requested) {
				return nil // it would show in the second place
			}
		}
		points[part] = point
	}
	return points
}

// mountInPlace puts the copy's parts where the user's are, and those where the copy's links lead.
func (l *layout) mountInPlace(c packageCache, m mirror, points map[string]string) error {
	for part, point := range points {
		own := filepath.Join(m.top, m.name, part)
		var err error
		if part != c.lock {
			err = os.MkdirAll(own, 0o700)
		} else if _, missing := os.Stat(own); missing != nil {
			err = cmp.Or(os.MkdirAll(filepath.Dir(own), 0o700), os.WriteFile(own, nil, 0o600))
		}
		if err != nil {
			return err
		}
		l.requests[point] |= cache
		l.sources[point] = own
		if source := m.sources[part]; source != "" {
			l.requests[filepath.Join(m.alias, part)] |= readable
			l.sources[filepath.Join(m.alias, part)] = source
		}
	}
	return nil
}
