package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

// usual are the variables that a confined command gets: who and where the user
// is, and where the toolchains are. None of them is meant for a secret.
var usual = strings.Fields(`
	PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ CI TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS XDG_CACHE_HOME
	SYSTEMROOT COMSPEC PATHEXT USERPROFILE APPDATA LOCALAPPDATA TEMP TMP
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO NIX_SSL_CERT_FILE PIP_CERT
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM
	CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
	GOROOT GOPATH GOBIN GOENV GOCACHE GOMODCACHE GOFLAGS GOTOOLCHAIN GOWORK GOEXPERIMENT GOPROXY GOPRIVATE GONOSUMDB GOSUMDB CGO_*
	CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUST_BACKTRACE
	NODE_PATH NODE_ENV NODE_OPTIONS NVM_DIR NVM_BIN VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL DENO_DIR PLAYWRIGHT_BROWSERS_PATH
	PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE VIRTUAL_ENV PYENV_ROOT PYENV_VERSION CONDA_PREFIX CONDA_DEFAULT_ENV
	JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME SDKMAN_DIR DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION
	ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR`)

// unattended keeps programs from waiting for a person, or drawing for one. The
// editor fails, so that git does not take a message that nobody wrote.
var unattended = []string{
	"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "GH_PAGER=cat",
	"EDITOR=false", "VISUAL=false", "GIT_EDITOR=false", "GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive",
}

var urlWithLogin = lazy.Regexp(`://[^/\s]*@|^[^/\s]*:[^/\s]*@`)

// environment returns the command's variables. Of two with one name, the last counts.
func (c command) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case c.withholds(value):
			return true
		case c.confinement == cmdline.Unconfined || listed(name, c.Env):
			return false
		case c.confinement == cmdline.Sandboxed && !c.link.Machine && strings.HasSuffix(strings.ToLower(name), "_proxy"):
			return true // the user's is out of reach, and Bridle's own goes on through it
		}
		return !listed(name, usual) || urlWithLogin().MatchString(value)
	})
	return append(append(env, unattended...), process.AgentVariable+"=1", "PWD="+c.rules.Workspace.Dir)
}

// withholds reports whether a value is, or holds, that of a withheld variable.
func (c command) withholds(value string) bool {
	// A local server's key is often a word such as "ollama", which PATH may hold too.
	const shortestKey = 16
	return slices.ContainsFunc(c.Withheld, func(name string) bool {
		secret := os.Getenv(name)
		return secret != "" && (value == secret || len(secret) >= shortestKey && strings.Contains(value, secret))
	})
}

func listed(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return rule.MatchName(pattern, name) || runtime.GOOS == "windows" && strings.EqualFold(pattern, name)
	})
}

// sandboxVariables send what programs write to where the sandbox lets them.
func (c command) sandboxVariables(temp, cache string) []string {
	cache = cmp.Or(cache, filepath.Join(temp, ".cache"))
	userCache, _ := os.UserCacheDir() // without it, the path below is relative and is passed over
	goCache := c.ifWritable(cmp.Or(os.Getenv("GOCACHE"), filepath.Join(userCache, "go-build")))
	npmCache := c.ifWritable(cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(c.rules.Workspace.Home, ".npm")))
	return []string{
		"TMPDIR=" + temp, "TEMP=" + temp, "TMP=" + temp, "XDG_CACHE_HOME=" + cache,
		"GOCACHE=" + cmp.Or(goCache, filepath.Join(cache, "go-build")),
		"npm_config_cache=" + cmp.Or(npmCache, filepath.Join(cache, "npm")), "npm_config_update_notifier=false",
	}
}

// ifWritable returns where a folder of the user's lies if a rule opens it to
// commands, and else "".
func (c command) ifWritable(dir string) string {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsAbs(dir) ||
		c.rules.JudgeEffect(abi.Effect{Kind: abi.Write, Path: c.rules.Workspace.Name(target)}).Verdict != event.Allow {
		return ""
	}
	return target
}
