package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

// usual are the variables that a confined command gets: who and where the user
// is, and where the toolchains are. None of them is meant for a secret.
var usual = strings.Fields(`
	PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ CI TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS XDG_CACHE_HOME
	SYSTEMROOT COMSPEC PATHEXT USERPROFILE APPDATA LOCALAPPDATA TEMP TMP
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO NIX_SSL_CERT_FILE PIP_CERT CARGO_HTTP_CAINFO npm_config_cafile
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM
	CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
	GOROOT GOPATH GOBIN GOENV GOCACHE GOMODCACHE GOFLAGS GOTOOLCHAIN GOWORK GOEXPERIMENT GOPRIVATE GONOSUMDB GOSUMDB CGO_*
	CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUST_BACKTRACE
	NODE_PATH NODE_ENV NODE_OPTIONS NVM_DIR NVM_BIN VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL DENO_DIR PLAYWRIGHT_BROWSERS_PATH
	PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE VIRTUAL_ENV PYENV_ROOT PYENV_VERSION CONDA_PREFIX CONDA_DEFAULT_ENV
	JAVA_HOME MAVEN_HOME GRADLE_HOME GRADLE_USER_HOME ANDROID_HOME SDKMAN_DIR DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION
	GONOPROXY GOINSECURE COREPACK_INTEGRITY_KEYS COREPACK_ENABLE_* UV_PYTHON UV_PYTHON_INSTALL_DIR UV_NATIVE_TLS UV_SYSTEM_CERTS
	PIP_TRUSTED_HOST ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR`)

// registries are the variables that hold the addresses of package registries.
var registries = strings.Fields(`
	GOPROXY npm_config_registry NPM_CONFIG_REGISTRY COREPACK_NPM_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER
	PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL CARGO_REGISTRIES_*_INDEX`)

var urlWithLogin = lazy.Regexp(`://[^/\s]*@|^[^/\s]*:[^/\s]*@`)

// Inherited returns what a confined process gets of one of the user's variables, given as NAME=value:
// that entry, or nothing. A registry's address loses its login. The user's proxy is
// named only to a process that has the machine's network.
func Inherited(entry string, machineNetwork bool) []string {
	name, value, _ := strings.Cut(entry, "=")
	named := func(pattern string) bool {
		return rule.MatchName(pattern, name) || runtime.GOOS == "windows" && strings.EqualFold(pattern, name)
	}
	switch {
	case slices.ContainsFunc(registries, named):
		value = webLogin().ReplaceAllString(value, "$1")
	case !slices.ContainsFunc(usual, named), !machineNetwork && strings.HasSuffix(strings.ToLower(name), "_proxy"):
		return nil
	}
	if urlWithLogin().MatchString(value) {
		return nil
	}
	return []string{name + "=" + value}
}

// variables send what programs write to where the sandbox lets them.
func (s *Sandbox) variables(o Options) []string {
	cache := cmp.Or(o.Cache, filepath.Join(s.Temp, ".cache"))
	userCache, _ := os.UserCacheDir() // without it, the path below is relative and is passed over
	goCache := s.layout.ifWritable(cmp.Or(os.Getenv("GOCACHE"), filepath.Join(userCache, "go-build")))
	npmCache := s.layout.ifWritable(cmp.Or(os.Getenv("npm_config_cache"), s.layout.inHome(".npm")))
	// Go makes its modules' folders read-only, and then rm -r cannot remove the cache.
	goFlags := "GOFLAGS=-modcacherw"
	if saved := variable("GOFLAGS", s.layout.goEnv); saved != os.Getenv("GOFLAGS") { // the variable would hide what go env -w has set
		goFlags += " " + saved
	}
	return slices.Concat([]string{
		goFlags,
		"TMPDIR=" + s.Temp, "TEMP=" + s.Temp, "TMP=" + s.Temp, "XDG_CACHE_HOME=" + cache,
		"GOCACHE=" + cmp.Or(goCache, filepath.Join(cache, "go-build")),
		"npm_config_cache=" + cmp.Or(npmCache, filepath.Join(cache, "npm")),
		// Each of these would have the user asked about a registry, although the cache has all that is needed.
		"npm_config_update_notifier=false", "npm_config_audit=false", "PIP_DISABLE_PIP_VERSION_CHECK=1",
	}, s.layout.env)
}

// joinOptions makes one entry of all that set the same list of options. Of any other variable, the last counts.
func joinOptions(env []string) []string {
	for _, prefix := range []string{"JAVA_TOOL_OPTIONS=", "GRADLE_OPTS=", "MAVEN_OPTS=", "GOFLAGS="} {
		var options []string
		env = slices.DeleteFunc(env, func(entry string) bool {
			value, found := strings.CutPrefix(entry, prefix)
			if found && !slices.Contains(options, value) {
				options = append(options, value)
			}
			return found
		})
		if options != nil {
			env = append(env, prefix+strings.Join(options, " "))
		}
	}
	return env
}

// deferLoaderVariables takes out the variables that tell the loader where to find libraries, and returns
// arguments that set them inside the sandbox. They may name the workspace, even by an empty entry, and
// the programs that make the sandbox would then run a command's code outside it.
func deferLoaderVariables(env []string) (rest, setters []string) {
	for _, entry := range env {
		if strings.HasPrefix(entry, "LD_") || strings.HasPrefix(entry, "GCONV_PATH=") {
			setters = append(setters, "/bin/sh", "-c", `export "$1"; shift; exec "$@"`, "sh", entry)
		} else {
			rest = append(rest, entry)
		}
	}
	return rest, setters
}

// ifWritable returns where a folder of the user's lies if the command can write there, and else "".
func (l *layout) ifWritable(dir string) string {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsAbs(dir) || !l.covered(target, writable) || l.covered(target, protected|hidden) {
		return ""
	}
	return target
}
