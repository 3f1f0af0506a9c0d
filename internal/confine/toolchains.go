package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bridle/bridle/internal/workspace"
)

// toolFolders are where toolchains and package caches lie. Each row has the
// variables that name such a folder, its usual places in the home folder, and the
// parts of it that are shown. With no parts, all of it is.
var toolFolders = []struct{ variables, usual, parts string }{
	// Go
	{"GOROOT GOMODCACHE GOBIN", "", ""},
	{"GOPATH", "go", "bin pkg/mod pkg/sumdb"},
	{"", ".goenv .gvm/gos", ""},
	// Rust
	{"CARGO_HOME", ".cargo", "bin registry git"},
	{"RUSTUP_HOME", ".rustup", ""},
	// JavaScript
	{"NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH NODE_PATH", ".nvm .volta .nodenv .pnpm-store .yarn/berry .yarn/releases " +
		".local/share/pnpm Library/pnpm .config/yarn/global .nvmrc .node-version", ""},
	{"FNM_DIR", ".fnm .local/share/fnm", "node-versions aliases"},
	{"BUN_INSTALL", ".bun", "bin install"},
	{"DENO_DIR", "", "npm remote deps"},
	// Python
	{"PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX PYTHONHOME PYTHONPATH", ".pyenv .rye/py .conda/envs .local/lib .local/pipx/venvs .local/pipx/shared " +
		".local/share/pipx .local/share/virtualenvs .local/share/pypoetry/venv .local/share/pdm/python Library/Python .python-version", ""},
	{"", ".local/share/uv", "python tools"},
	{"UV_PYTHON_INSTALL_DIR UV_TOOL_DIR", "", ""},
	// The JVM, .NET and Ruby
	{"JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT", ".jdks .jenv .nuget/packages .rbenv .rubies .gem/ruby .local/share/gem/ruby", ""},
	{"SDKMAN_DIR", ".sdkman", "candidates"},
	{"", ".m2", "repository wrapper"},
	{"GRADLE_USER_HOME", ".gradle", "caches/modules-2 wrapper jdks"},
	{"", ".rvm", "rubies gems"},
	// Other languages, and managers of many
	{"ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR", ".asdf .tool-versions .local/share/mise .local/state/mise .proto .ghcup .opam .elan .juliaup .nix-profile", ""},
	// C's search paths, and certificates
	{"LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS " +
		"GIT_SSL_CAINFO NIX_SSL_CERT_FILE PIP_CERT CARGO_HTTP_CAINFO npm_config_cafile", "", ""},
	{"CMAKE_PREFIX_PATH", "", prefixParts},
}

const (
	// prefixParts are what a program needs of the folder above its own. The rest may be anything, such as a token.
	prefixParts = "lib lib32 lib64 libexec include share pyvenv.cfg"
	// toolchainMarks are found only at the top of a Go, Java, Maven, Conda, Homebrew or Flutter installation.
	toolchainMarks = "pkg/tool lib/modules bin/m2.conf conda-meta Cellar packages/flutter_tools"
	// toolchainSecrets are the credentials and data that lie among a toolchain's files.
	toolchainSecrets = ".env .env.* .envrc .netrc .npmrc .condarc credentials credentials.toml pip.conf etc/npmrc bin/postactivate " +
		"conda-meta/state etc/conda/activate.d/env_vars.sh envs/*/conda-meta/state envs/*/etc/conda/activate.d/env_vars.sh " +
		"versions/node/*/etc/npmrc node-versions/*/installation/etc/npmrc installs/node*/*/etc/npmrc tools/image/node/*/etc/npmrc " +
		"versions/*/pip.conf var/mysql var/postgres* var/mongodb var/db var/log"
	// mavenSettings may hold credentials too, but Maven does not run if it cannot read them.
	mavenSettings = "conf/settings.xml candidates/maven/*/conf/settings.xml installs/maven/*/conf/settings.xml"
)

// showToolchains shows the folders on PATH, what their programs need, and the [toolFolders].
func (l *layout) showToolchains() {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		l.showPathFolder(dir)
	}
	l.goEnv = l.showSettingsFile(l.goSettings())
	data := os.Getenv("XDG_DATA_HOME")
	for _, row := range toolFolders {
		var folders []string
		for name := range strings.FieldsSeq(row.variables) {
			folders = append(folders, filepath.SplitList(variable(name, l.goEnv))...)
		}
		for name := range strings.FieldsSeq(row.usual) {
			folders = append(folders, l.inHome(name))
			if rest, ok := strings.CutPrefix(name, ".local/share/"); ok && filepath.IsAbs(data) {
				folders = append(folders, filepath.Join(data, rest))
			}
		}
		for _, folder := range folders {
			l.showToolFolder(folder, row.parts)
		}
	}
}

// showToolFolder shows the named parts of a folder, or with no names all but its credentials.
func (l *layout) showToolFolder(folder, parts string) {
	if _, err := os.Lstat(folder); err != nil {
		return
	}
	if parts == "" {
		l.show(folder)
	}
	for part := range strings.FieldsSeq(parts) {
		l.show(filepath.Join(folder, part))
	}
	l.hideCredentials(folder)
}

func (l *layout) hideCredentials(folder string) {
	dir := workspace.Follow("/", folder)
	if dir == "" || l.workspace.Holds(dir) {
		return
	}
	for _, match := range matchesIn(dir, toolchainSecrets) {
		if path := filepath.Join(dir, match); l.shows(filepath.Dir(path)) {
			l.request(path, hidden)
		}
	}
	for _, match := range matchesIn(dir, mavenSettings) {
		if path := filepath.Join(dir, match); l.shows(filepath.Dir(path)) {
			l.showSettingsFile(path)
		}
	}
}

// showPathFolder shows a folder on PATH, and what its programs need.
func (l *layout) showPathFolder(dir string) {
	target := l.show(dir)
	if target == "" {
		return
	}
	if !isSystem(target) {
		l.hideCredentials(target) // people keep a .env beside their scripts
	}
	for _, spelling := range slices.Compact([]string{filepath.Clean(dir), target}) {
		l.showPrefix(spelling)
	}
	for _, link := range linksOut(target) {
		// Such a link is how a program gets installed. It may also lead to a script in a checkout, which stays out of sight.
		info, err := os.Stat(link)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		program := l.show(link)
		bin := filepath.Dir(program)
		top, _, installed := strings.Cut(program, "/lib/node_modules/")
		switch {
		case program == "":
		case installed:
			l.show(top + "/lib/node_modules")
		case strings.HasPrefix(program, "/opt/"):
			l.showPrefix(bin)
		case filepath.Base(bin) == "bin" && workspace.GitDir(filepath.Dir(bin)) == "":
			l.show(bin)
			l.showPrefix(bin)
		}
	}
}

// showPrefix shows what the programs in a folder need of the folder above it.
func (l *layout) showPrefix(bin string) {
	parent := filepath.Dir(bin)
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(parent, name))
		return err == nil
	}
	switch {
	case isSystem(parent):
	case parent == l.workspace.Home, parent == l.inHome(".local"): // their share holds every program's data
		l.showToolFolder(parent, strings.Replace(prefixParts, "share", "", 1))
	case strings.HasPrefix(bin, "/opt/") && !workspace.Within(l.workspace.Home, bin):
		name, _, _ := strings.Cut(strings.TrimPrefix(bin, "/opt/"), "/")
		if top := "/opt/" + name; workspace.GitDir(top) == "" && l.show(top) != "" {
			l.hideCredentials(top)
		}
		fallthrough
	default:
		if filepath.Base(parent) == "node_modules" || slices.ContainsFunc(strings.Fields(toolchainMarks), has) {
			l.showToolFolder(parent, "")
		} else {
			l.showToolFolder(parent, prefixParts)
		}
	}
}

func isSystem(path string) bool {
	return path == "/" || slices.ContainsFunc(systemFolders, func(dir string) bool { return workspace.Within(dir, path) })
}

// folderLinks remembers the result of [linksOut] for each folder, until that changes.
var folderLinks sync.Map

type linkList struct {
	info  fs.FileInfo
	links []string
}

// linksOut returns the links in a folder that may lead out of it, and out of the system's folders.
func linksOut(dir string) []string {
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	if known, ok := folderLinks.Load(dir); ok && workspace.Unchanged(known.(linkList).info, info) {
		return known.(linkList).links
	}
	list := linkList{info: info}
	settled := workspace.Settled(info)
	entries, _ := workspace.List(dir) // a folder that cannot be listed is shown all the same
	for _, entry := range entries {
		if link := filepath.Join(dir, entry.Name()); entry.Type() == fs.ModeSymlink && leadsOut(link) {
			list.links = append(list.links, link)
		}
	}
	if settled {
		folderLinks.Store(dir, list)
	}
	return list.links
}

// leadsOut reports whether a link may lead out of its folder and the system's. It only
// reads the text of links, to be quick: /usr/bin has hundreds.
func leadsOut(link string) bool {
	at := link
	for range 4 {
		target, err := os.Readlink(at)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(at), target)
		}
		at = target
		if !isSystem(at) && filepath.Dir(at) != filepath.Dir(link) {
			return true
		}
	}
	return true
}

// systemFolders are what the operating system brings. /opt, /srv and most of /var
// are not among them, since applications keep their data there.
var systemFolders = map[string][]string{
	"linux": strings.Fields(`
		/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys /nix/store /nix/var/nix/profiles /gnu/store /run/current-system /snap
		/var/lib/alternatives /var/lib/ca-certificates /var/lib/dpkg /var/lib/rpm /var/lib/sss/mc /var/lib/texmf /var/cache/fontconfig`),
	"darwin": strings.Fields(`
		/usr /bin /sbin /etc /dev /System/Library /System/Cryptexes /System/Volumes/Preboot /System/iOSSupport
		/Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Perl /Library/Python /Library/Ruby /Library/Fonts
		/Library/Preferences/com.apple.dt.Xcode.plist /Applications/Xcode.app /var/select /var/db/timezone /var/db/dyld
		/var/db/xcode_select_link /opt/homebrew /opt/local /nix/store /run/current-system`),
}[runtime.GOOS]

// privateSettingsCache holds the result of [privateSettings] for a while, since it takes a walk.
var privateSettingsCache struct {
	sync.Mutex
	paths []string
	at    time.Time
}

// privateSettings returns what in /etc is not for every user to read. Those are
// the machine's secrets, and a command of root's could read them.
func privateSettings() []string {
	s := &privateSettingsCache
	s.Lock()
	defer s.Unlock()
	if time.Since(s.at) < time.Minute {
		return s.paths
	}
	s.paths, s.at = nil, time.Now()
	_ = filepath.WalkDir("/etc/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Mode()&0o004 != 0 || info.Size() == 0 && !info.IsDir() {
			return nil
		}
		if canRead(path) {
			s.paths = append(s.paths, path)
		}
		if info.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return s.paths
}

func canRead(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && file.Close() == nil
}
