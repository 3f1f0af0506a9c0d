package confine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
)

// cachedMachine has a home with some files, and no variable that moves a cache.
func cachedMachine(t *testing.T, files map[string]string) *machine {
	m := newMachine(t)
	m.cache = filepath.Join(t.TempDir(), "own")
	must(t, os.Mkdir(m.cache, 0o700))
	for name := range strings.FieldsSeq("GOPATH GOMODCACHE GOENV CARGO_HOME GRADLE_USER_HOME XDG_CACHE_HOME XDG_CONFIG_HOME npm_config_cache npm_config_userconfig") {
		t.Setenv(name, "")
	}
	m.keepAtHome(files)
	return m
}

func (m *machine) keepAtHome(files map[string]string) {
	for name, text := range files {
		must(m.TB, os.MkdirAll(filepath.Dir(filepath.Join(m.Home, name)), 0o700))
		must(m.TB, os.WriteFile(filepath.Join(m.Home, name), []byte(text), 0o600))
	}
}

// prints checks the output of a script that has the sandbox's variables. A comment in it can name a tool.
func (m *machine) prints(script, want string) {
	m.Helper()
	s, err := confine.New(m.Context(), confine.Options{Rules: rule.NewSet(m.Workspace, m.preset, false, m.rules), Cache: m.cache, Command: script})
	must(m.TB, err)
	out, err := process.Output(m.Context(), process.Command{Args: []string{"sh", "-c", "exec 2>/dev/null; " + script + "\ntrue"}, Env: slices.Concat(m.env(), s.Env), Sandbox: s})
	must(m.TB, err)
	if out.Head != want {
		m.Errorf("%s printed %q, want %q", script, out.Head, want)
	}
}

func TestTheCopyOfACacheFollowsTheUsers(t *testing.T) {
	m := cachedMachine(t, map[string]string{"go/pkg/mod/x/a@v1/f": "a"})
	m.prints(`echo "$GOMODCACHE"`, "\n")
	must(t, os.WriteFile(filepath.Join(m.Root, "go.mod"), nil, 0o600))
	m.prints(`cd $GOMODCACHE/x; echo spoilt > a@v1/f; mkdir b@v1; printf b > b@v1/f; cat */f`, "ab")
	must(t, os.RemoveAll(filepath.Join(m.Home, "go/pkg/mod/x")))
	m.keepAtHome(map[string]string{"go/pkg/mod/y/c@v1/f": "c"})
	m.prints(`cd $GOMODCACHE; echo */* # go`, "x/b@v1 y/c@v1\n")
	m.rule(event.Allow, "write(~/go/pkg/mod)")
	m.prints(`echo $GOMODCACHE`, m.Home+"/go/pkg/mod\n")
}

func TestALinkInTheCopyLeadsBridleNowhere(t *testing.T) {
	m := cachedMachine(t, map[string]string{".npm/_cacache/index-v5/a": "a", ".npmrc": "fund=false\n", "kept/file": "kept"})
	m.prints(`cd $XDG_CACHE_HOME; mkdir npm; ln -s ~/kept npm/_cacache; ln -sf ~/kept/file .npmrc; mkfifo gradle`, "")
	m.prints(`cat $npm_config_userconfig # npm ci; gradle`, "fund=false\n")
	kept, err := filepath.Glob(filepath.Join(m.Home, "kept/*"))
	must(t, err)
	if text, _ := os.ReadFile(kept[0]); len(kept) != 1 || string(text) != "kept" {
		t.Errorf("the user's folder has %q, and the first holds %q", kept, text)
	}
}

func TestARuleHidesACacheFromItsCopy(t *testing.T) {
	m := cachedMachine(t, map[string]string{
		".cargo/registry/index/private/a": "private", ".cargo/registry/src/private/a-1/f": "private", ".cargo/registry/src/public/b-1/f": "public",
		".npmrc": "private=1\n",
	})
	m.rule(event.Deny, "read(~/.cargo/registry/*/private)", "read(~/.npmrc)")
	m.prints(`cat $npm_config_userconfig $CARGO_HOME/registry/*/*/a $CARGO_HOME/registry/*/*/*/f /run/user-caches/*/*/*/*/*/f # cargo`, "public")
	m.prints(`find $CARGO_HOME/registry -path '*private*' # cargo`, "")
}

func TestRegistrySettingsLoseTheirCredentials(t *testing.T) {
	m := cachedMachine(t, map[string]string{
		".npmrc":                    "registry=https://me:word@npm.test/\n//npm.test/:_authToken=word\nkey=word\n# spare: word\nhttps-proxy=http://proxy.test\n",
		".gradle/gradle.properties": "org.gradle.parallel=true\nossrh=word\nandroid.storePwd=word\nwebhook=https://chat.test/word\nmirror=https://me:word@maven.test/\nsystemProp.https.proxyHost=proxy.test\n",
		".gradle/init.d/a.gradle":   "mirror()\n", ".gradle/init.d/b.gradle": "maven { password 'word' }\n", ".gradle/init.d/login": "word",
		".m2/settings.xml": "<settings><!-- word --><servers>\n<password>word</password></servers><mirrors/></settings>",
	})
	m.prints(`cat $npm_config_userconfig; cd $GRADLE_USER_HOME; cat gradle.properties init.d/* $MAVEN_USER_HOME/settings.xml # mvn`,
		"registry=https://npm.test/\norg.gradle.parallel=true\nmirror=https://maven.test/\nmirror()\n<settings><mirrors/></settings>")
}

func TestNpmsIndexNamesNothingThatTheUserHasRemoved(t *testing.T) {
	m := cachedMachine(t, map[string]string{
		".npm/_cacache/index-v5/a/1": "a", ".npm/_cacache/content-v2/a/1": "", ".npm/_cacache/index-v5/b/2": "b", ".npm/_cacache/content-v2/b/2": "",
	})
	const index = `cat $npm_config_cache/_cacache/index-v5/*/* # npm ci`
	m.prints(index, "ab")
	m.outside("rm -r ~/.npm/_cacache/*/a")
	m.prints(index, "b")
	m.outside("rm -r ~/.npm/_cacache")
	m.prints(index, "")
}

func TestAnInstallationKeepsItsSettingsAndNoCredential(t *testing.T) {
	const settings = "<settings><servers>word</servers><mirrors/></settings>"
	m := cachedMachine(t, map[string]string{
		"maven/bin/m2.conf": "", "maven/boot/jar": "jar", "maven/conf/settings.xml": settings, ".sdkman/candidates/maven/3/conf/settings.xml": settings,
		".fnm/node-versions/22/installation/etc/npmrc": "word", ".asdf/installs/nodejs/22/etc/npmrc": "word",
	})
	m.onPath("maven/bin")
	m.prints(`cd; cat maven/boot/jar maven/conf/* .sdkman/*/*/*/conf/*; grep -r word .`, "jar"+strings.Repeat("<settings><mirrors/></settings>", 2))
}

func TestAServerIsNotSentToACacheThatItsGrantsShut(t *testing.T) {
	m := cachedMachine(t, map[string]string{".npm/a": ""})
	m.rule(event.Allow, "write(~/.npm)")
	m.prints(`echo $npm_config_cache`, m.Home+"/.npm\n")
	server := &confine.Server{Grants: new(rule.Set), Narrowed: []abi.EffectKind{abi.Write}}
	s, err := confine.New(m.Context(), confine.Options{Rules: rule.NewSet(m.Workspace, m.preset, false, m.rules), Cache: m.cache, Server: server})
	must(t, err)
	must(t, s.Close())
	if !slices.Contains(s.Env, "npm_config_cache="+m.cache+"/npm") {
		t.Errorf("the server has %q", s.Env)
	}
}
