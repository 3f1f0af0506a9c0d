//go:build toolchains

package toolchains_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/confine"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// registryToken lies in the developer's settings, and no command may find it.
const registryToken = "canary-7d1e0c55a9b3"

// developer is a user with a home of their own, a registry, and a workspace that is a repository.
type developer struct {
	*ht.World
	*packageRegistry
	t       *testing.T
	home    string
	rules   []string // to allow
	session *host.Session
}

func newDeveloper(t *testing.T, programs ...string) *developer {
	for _, program := range append(programs, "bwrap", "nsenter", "git") {
		testenv.Need(t, program)
	}
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	d := &developer{World: ht.Prepare(t, ht.Setup{}), packageRegistry: startPackageRegistry(t), t: t}
	d.home = filepath.Join(filepath.Dir(d.Workspace), "home")
	realHome, err := os.UserHomeDir()
	noError(t, err)
	for name, usual := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		t.Setenv(name, cmp.Or(os.Getenv(name), filepath.Join(realHome, usual)))
	}
	for name := range strings.FieldsSeq(`XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME GOPATH GOMODCACHE GOCACHE GOPROXY GOFLAGS GOENV CARGO_HOME
		CARGO_INCREMENTAL CARGO_PROFILE_DEV_DEBUG
		CARGO_TARGET_DIR GRADLE_USER_HOME PNPM_HOME COREPACK_HOME GIT_CONFIG_GLOBAL NO_PROXY no_proxy ALL_PROXY all_proxy SSL_CERT_DIR CI`) {
		t.Setenv(name, "")
		noError(t, os.Unsetenv(name))
	}
	t.Setenv("HOME", d.home)
	for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY http_proxy https_proxy") {
		t.Setenv(name, d.proxy)
	}
	for name := range strings.FieldsSeq("SSL_CERT_FILE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO npm_config_cafile") {
		t.Setenv(name, filepath.Join(d.home, "authority.pem"))
	}
	ht.WriteFiles(t, d.home, map[string]string{
		"authority.pem": d.authority, "earlier/README": "another project",
		".gitconfig": "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
	})
	d.runs(d.Workspace, "git init -q")
	return d
}

// runs runs a script outside Bridle. A relative folder lies in the home.
func (d *developer) runs(dir, script string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), "bash", "-ec", script)
	cmd.Dir = dir
	if !filepath.IsAbs(dir) {
		cmd.Dir = filepath.Join(d.home, dir)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// starts opens a session, and has the test fail if the home changes from then on.
func (d *developer) starts() {
	d.Reopen()
	d.session = d.Session(host.SessionOptions{})
	for _, rule := range d.rules {
		noError(d.t, d.session.Allow(d.t.Context(), rule, false))
	}
	d.takeRequests()
	before := d.describeHome()
	d.t.Cleanup(func() {
		after := d.describeHome()
		for path := range after {
			if before[path] != after[path] {
				d.t.Errorf("%s has changed", path)
			}
		}
		if len(after) != len(before) {
			d.t.Errorf("the home had %d files, and has %d", len(before), len(after))
		}
	})
}

func (d *developer) describeHome() map[string]string {
	files := map[string]string{}
	noError(d.t, filepath.WalkDir(d.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			files[path] = fmt.Sprintf("%v %x", entry.Type(), sha256.Sum256(content))
		}
		return err
	}))
	return files
}

func (d *developer) call(command string, fails bool, says []string) string {
	d.t.Helper()
	args, err := json.Marshal(map[string]string{"command": command})
	noError(d.t, err)
	began := time.Now()
	result, err := d.session.CallTool(d.t.Context(), host.Call{Tool: "shell", Args: args})
	noError(d.t, err)
	d.t.Logf("$ %s (%.1f s)\n%s", command, time.Since(began).Seconds(), result.Content)
	if result.IsError != fails {
		d.t.Fatalf("failure is %t", result.IsError)
	}
	ht.Contains(d.t, result.Content, says...)
	ht.Lacks(d.t, result.Content, "timed out", "Picked up")
	return result.Content
}

func (d *developer) can(command string, says ...string) string {
	d.t.Helper()
	return d.call(command, false, says)
}

func (d *developer) cannot(command string, says ...string) {
	d.t.Helper()
	d.call(command, true, says)
}

// story is the work that must succeed with every toolchain. The user's cache has the package "old", and not "new".
type story struct {
	// offline uses the package old, and says "old works".
	offline string
	// add adds the package new, and test then says "new works".
	add, test string
	// rule opens the registry, and archive ends the path from which old would be downloaded.
	rule, archive string
}

func (d *developer) follows(s story) {
	d.t.Helper()
	d.starts()
	d.can(s.offline, "old works")
	d.cannot(s.add, "http("+registryHost)
	if requested := d.takeRequests(); requested != "" {
		d.t.Errorf("with no rule, the registry was asked for %s", requested)
	}
	noError(d.t, d.session.Allow(d.t.Context(), cmp.Or(s.rule, "http("+registryHost+")"), false))
	d.can(s.add)
	d.can(s.test, "new works")
	ht.Lacks(d.t, d.takeRequests(), s.archive)
	d.can("git add -A && git commit -qm 'Add a dependency'")
	ht.Lacks(d.t, d.can(`env; grep -rs canary- ~ "$XDG_CACHE_HOME" /run; true`), registryToken)
}
