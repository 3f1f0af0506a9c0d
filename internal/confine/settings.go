package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/gitconfig"
)

// showUserSettings shows the user's settings of git and of the toolchains. People
// keep tokens in such files too, and those are left out.
func (l *layout) showUserSettings() {
	for _, path := range l.gitSettings() {
		l.showGitConfig(path, 0)
	}
	l.show(l.inConfig("git/ignore"))
	l.show(l.inConfig("git/attributes"))
	cargo := cmp.Or(os.Getenv("CARGO_HOME"), l.inHome(".cargo"))
	for _, path := range []string{
		filepath.Join(cargo, "config.toml"), filepath.Join(cargo, "config"),
		l.inConfig("pip/pip.conf"), l.inHome(".pip/pip.conf"), l.inConfig("uv/uv.toml"), l.inConfig("mise/config.toml"),
		l.inHome("Library/Application Support/pip/pip.conf"), l.inConfig("pnpm/rc"), l.inHome(".yarnrc"),
	} {
		l.showSettingsFile(path)
	}
	l.request(filepath.Join(cargo, "credentials.toml"), hidden)
	l.request(filepath.Join(cargo, "credentials"), hidden)
}

// gitSettings returns the places of the user's git configuration, the one that takes precedence first.
func (l *layout) gitSettings() []string {
	if named := os.Getenv("GIT_CONFIG_GLOBAL"); named != "" {
		return []string{named}
	}
	return []string{l.inHome(".gitconfig"), l.inConfig("git/config")}
}

// showGitConfig shows one of git's files, and those that it names.
func (l *layout) showGitConfig(path string, depth int) {
	const deepest = 10 // as in git
	for key, named := range gitconfig.Settings(l.showSettingsFile(path)) {
		switch key {
		case "core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir":
			if filepath.IsAbs(named) || strings.HasPrefix(named, "~/") { // any other lies in the repository
				l.show(l.workspace.From(l.workspace.Root, named))
			}
		case "include.path", "includeif.path":
			if depth < deepest {
				l.showGitConfig(l.workspace.From(filepath.Dir(path), named), depth+1)
			}
		}
	}
}

// showSettingsFile shows a file without its credentials, and returns that text. It returns ""
// for a file that a command can change, since a command must not choose what is shown.
func (l *layout) showSettingsFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	target := l.show(path)
	if target == "" {
		return ""
	}
	text := workspace.ReadSmall(target)
	clean := l.cleaned(filepath.Base(path), text)
	if clean != text {
		l.replace(target, []byte(clean))
	}
	return clean
}

var (
	// logicalLine is a line, with those that continue it.
	logicalLine    = lazy.Regexp(`(?:\\\r?\n|.)*\n?`)
	sectionHead    = lazy.Regexp(`^\s*\[+\s*([^\]\s]*)`)
	commentLine    = lazy.Regexp(`^\s*(;|#[^!])`)
	webLogin       = lazy.Regexp(`(https?://)[^/\s"']*@`)
	credentialWord = lazy.Regexp(`(?i)token|pass(word|wd|phrase|\s*=)|pwd\s*=|secret|authorization|_auth|bearer|extraheader|webhook|(api|access).?key|(^|:)\s*key\s*=`)
	proxySetting   = lazy.Regexp(`(?im)^[ \t]*(systemProp\.)?(https?[-._])?(proxy(Host|Port|User)?|nonProxyHosts|noproxy)[ \t]*=.*\n?`)
	// gradleSetting matches Gradle's own properties, and addresses. People keep tokens under any other name.
	gradleSetting = lazy.Regexp(`(?i)^\s*((org\.gradle|kotlin|android|systemProp\.https?)\.|[^=]*=\s*https?://[^\s?]*\s*$)`)
	// mavenPrivate matches the elements of Maven's settings that may hold credentials, and the comments.
	mavenPrivate = lazy.Regexp(`(?s)<!--.*?-->|<servers[\s>].*?</servers\s*>|<properties[\s>].*?</properties\s*>|<proxies[\s>].*?</proxies\s*>`)
)

// withoutCredentials takes logins out of addresses, and drops each line that speaks of a credential
// or sets a variable, and each comment, where people keep spare tokens. It serves INI, TOML and git's format alike.
func withoutCredentials(text string) string {
	var section string
	return logicalLine().ReplaceAllStringFunc(text, func(line string) string {
		line = webLogin().ReplaceAllString(line, "$1")
		if head := sectionHead().FindStringSubmatch(line); head != nil {
			section = head[1]
			if end := strings.LastIndexByte(line, ']') + 1; credentialWord().MatchString(line[end:]) {
				return line[:end] + "\n"
			}
		} else if section == "env" || strings.HasPrefix(section, "env.") || credentialWord().MatchString(line) || commentLine().MatchString(line) {
			return ""
		}
		return line
	})
}

// withoutProxy drops the settings that name the user's proxy, if that is out of reach. Bridle's own goes on through it.
func (l *layout) withoutProxy(text string) string {
	if l.network {
		return text
	}
	return proxySetting().ReplaceAllString(text, "")
}

// provideNpmSettings gives npm, pnpm and Yarn a copy of the user's .npmrc, unless a rule shows the file itself.
func (l *layout) provideNpmSettings(o Options) {
	path := cmp.Or(os.Getenv("npm_config_userconfig"), os.Getenv("NPM_CONFIG_USERCONFIG"), l.inHome(".npmrc"))
	target := workspace.Follow("/", path)
	if target != "" && l.shows(target) && !l.covered(target, hidden) {
		l.env = append(l.env, "npm_config_userconfig="+path)
	} else if putInCache(o.Cache, ".npmrc", l.cleanSettings(o, path)) {
		l.env = append(l.env, "npm_config_userconfig="+filepath.Join(o.Cache, ".npmrc"))
	}
}

// copySettings copies the files in a folder of the user's that fit a pattern into one of the workspace's cache.
func (l *layout) copySettings(o Options, user, pattern, name string) {
	copies := matchesIn(filepath.Join(o.Cache, name), pattern)
	for _, file := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(matchesIn(user, pattern), copies)))) {
		putInCache(o.Cache, filepath.Join(name, file), l.cleanSettings(o, filepath.Join(user, file)))
	}
}

// cleanSettings returns the text of a file of settings, without its credentials. It returns
// none if a rule of the user's hides the file, or if a command could have chosen it.
func (l *layout) cleanSettings(o Options, path string) string {
	var text string
	if target := l.followLinks(path); target != "" && !l.changeable(target) && !isEnclosed(o, target) {
		hides := func(g rule.Glob) bool { return g.Covers(target) || g.Covers(path) }
		if !slices.ContainsFunc(restrictedGlobs(o.Rules.Given(), abi.Read), hides) {
			text = workspace.ReadSmall(target)
		}
	}
	return l.cleaned(filepath.Base(path), text)
}

// cleaned takes the credentials out of a file's text, in the way that suits its name.
func (l *layout) cleaned(name, text string) string {
	switch {
	case name == "settings.xml":
		return cmp.Or(webLogin().ReplaceAllString(mavenPrivate().ReplaceAllString(text, ""), "$1"), "<settings/>")
	case name == "gradle.properties":
		lines := logicalLine().FindAllString(text, -1)
		text = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return !gradleSetting().MatchString(line) }), "")
	case strings.HasSuffix(strings.TrimSuffix(name, ".kts"), ".gradle") && (withoutCredentials(text) != text || strings.Contains(text, "redentials")):
		return "" // a script with lines missing would not run
	}
	return l.withoutProxy(withoutCredentials(text))
}

func (l *layout) goSettings() string {
	if runtime.GOOS == "darwin" {
		return cmp.Or(os.Getenv("GOENV"), l.inHome("Library/Application Support/go/env"))
	}
	return cmp.Or(os.Getenv("GOENV"), l.inConfig("go/env"))
}

// variable returns a variable's value, which for Go's may have been set by go env -w.
// goEnv is the text of the file that holds those.
func variable(name, goEnv string) string {
	value := os.Getenv(name)
	if value != "" || !strings.HasPrefix(name, "GO") {
		return value
	}
	_, rest, _ := strings.Cut("\n"+goEnv, "\n"+name+"=")
	value, _, _ = strings.Cut(rest, "\n")
	return value
}

// inHome returns a path in the home folder, or "" if there is no such folder.
func (l *layout) inHome(name string) string {
	if l.workspace.Home == "" {
		return ""
	}
	return filepath.Join(l.workspace.Home, name)
}

func (l *layout) inConfig(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), l.inHome(".config")), name)
}

// Credentials are the usual places of credentials, as rule patterns.
var Credentials = []string{
	// Keys and passwords.
	"~/.ssh", "~/.gnupg", "~/.netrc", "~/.authinfo", "~/.password-store", "~/.pki", "~/.local/share/keyrings",
	"~/.local/share/kwalletd", "~/Library/Keychains", "~/.config/op", "~/.config/sops", "~/.vault-token", "~/.Xauthority",
	"/etc/shadow", "/etc/shadow-", "/etc/ssh/*_key",
	// Forges.
	"~/.git-credentials", "~/.config/git/credentials", "~/.config/gh", "~/.config/hub", "~/.config/glab-cli",
	// Clouds, containers and databases.
	"~/.aws", "~/.azure", "~/.config/gcloud", "~/.oci", "~/.config/doctl", "~/.fly/config.yml", "~/.config/rclone",
	"~/.s3cfg", "~/.boto", "~/.kube", "~/.docker/config.json", "~/.config/containers/auth.json", "~/.terraformrc",
	"~/.terraform.d/credentials.tfrc.json", "~/.pulumi/credentials.json", "~/.pgpass", "~/.my.cnf",
	// Package registries.
	"~/.npmrc", "~/.yarnrc.yml", "~/.pypirc", "~/.config/pypoetry/auth.toml", "~/.cargo/credentials", "~/.cargo/credentials.toml",
	"~/.gem/credentials", "~/.m2/settings.xml", "~/.m2/settings-security.xml", "~/.gradle/gradle.properties",
	"~/.composer/auth.json", "~/.config/composer/auth.json", "~/.cache/huggingface/token", "~/.cache/huggingface/stored_tokens",
	// Other agents.
	"~/.claude.json", "~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json",
	"~/.config/github-copilot", "~/.local/share/opencode/auth.json",
	// Browsers' cookies, and what was typed at a prompt.
	"~/.mozilla", "~/.config/google-chrome", "~/.config/chromium", "~/.bash_history", "~/.zsh_history",
}
