package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestTempLastsForTheSessionAndTheToolsShareIt(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Files: texts{"a": "first"}})
	m := openTerminal(t, w)
	machines, err := os.CreateTemp("/tmp", "bridle-test-")
	must(t, err)
	defer os.Remove(machines.Name())
	must(t, machines.Close())
	own := machines.Name() + "-own"

	m.can("cp a " + own)
	ht.Contains(t, callTool(t, m.Session, "read", fmt.Sprintf(`{"path":%q}`, own)).Content, "first")
	equal(t, "the failure", callTool(t, m.Session, "write", fmt.Sprintf(`{"path":"%s.d/b","content":"second"}`, own)).IsError, false)
	ht.Contains(t, callTool(t, m.Session, "grep", `{"pattern":"second","path":"/tmp"}`).Content, own+".d/b:1:second")
	ht.Contains(t, callTool(t, m.Session, "read", fmt.Sprintf(`{"path":%q}`, machines.Name())).Content, "needs approval")
	m.can("ln -s " + machines.Name() + " " + own + ".link")
	ht.Contains(t, callTool(t, m.Session, "read", fmt.Sprintf(`{"path":"%s.link"}`, own)).Content, "needs approval")
	openTerminal(t, w).cannot("cat " + own)
	asUser(t, w, "test ! -e "+own)

	w.Reopen()
	s, err := w.Resume(t.Context(), m.ID(), host.SessionOptions{})
	must(t, err)
	terminal{s, t}.can("cat "+own+" "+own+".d/b", "firstsecond")
}

func TestThereIsNoWorkspaceInTheHomeFolder(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Instructions: true, Files: texts{"notes": "private", "AGENTS.md": "private"}, Replies: replies{ht.Say("ok")}})
	t.Setenv("HOME", w.Workspace)
	m := openTerminal(t, w)
	for _, call := range [][2]string{
		{"write", `{"path":"keys/id_ed25519","content":"x"}`}, {"read", `{"path":"notes"}`}, {"grep", `{"pattern":"."}`}, {"glob", `{"pattern":"*"}`},
	} {
		ht.Contains(t, callTool(t, m.Session, call[0], call[1]).Content, "no workspace", "needs approval")
	}
	m.cannot("cat notes", "started in the home folder")
	m.cannot("touch new")
	m.can(`echo "[$(ls)]" > /tmp/seen; cat /tmp/seen`, "[]")
	turn(t, m.Session, "hello")
	ht.Lacks(t, w.Sent(), "private")
	ht.Contains(t, w.Journal(m.Session), "Start Bridle in a project's folder")
}

func TestAFailureNamesTheRuleThatOpensAHiddenPath(t *testing.T) {
	w := confinedWorld(t, ht.Setup{})
	home := filepath.Dir(w.Workspace)
	t.Setenv("HOME", home)
	ht.WriteFiles(t, home, texts{"lib/../sibling/go.mod": "module sibling"})
	m := openTerminal(t, w)
	m.cannot("cat ../sibling/go.mod", `allow = ["read(~/sibling/go.mod)"]`)
	m.cannot("cat /srv/absent", `allow = ["read(/srv/absent)"]`)
	ht.Lacks(t, callTool(t, m.Session, "shell", shellArgs("cat src/absent /tmp/absent /usr/absent", false)).Content, "allow")
	must(t, m.Allow(t.Context(), "read(~/sibling/go.mod)", false))
	m.can("cat ../sibling/go.mod", "module sibling")
}

// TestToolchainsInAHomeFolderNeedNoSettings links the machine's toolchains into a
// new home folder, file by file, as their installers would have put them there.
func TestToolchainsInAHomeFolderNeedNoSettings(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Files: texts{
		"go.mod": "module example.com/m\n\ngo 1.22\n", "m.go": "package m\n",
		"package.json": `{"scripts":{"test":"node -p 6*7"}}`,
		"test_m.py":    "import unittest, helper\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(helper.x, 1)\n",
		"Cargo.toml":   "[package]\nname = 'm'\nversion = '0.1.0'\nedition = '2021'\n", "src/lib.rs": "#[test] fn adds() { assert_eq!(1 + 1, 2) }",
	}}, "go", "node", "npm", "python3", "cargo", "cc")
	cache, err := os.UserCacheDir() // most likely on the toolchains' disk
	must(t, err)
	home, err := os.MkdirTemp(cache, "bridle-test-") //nolint:usetesting // hard links cannot leave the disk
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	asUser(t, w, `home=`+home+`; cd $home
		install() { mkdir -p "$(dirname "$2")"; cp -al "$1" "$2" 2> /dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }; }
		install "$(readlink -f "$(go env GOROOT)")" sdk/go
		node=.nvm/versions/node/v1
		install "$(readlink -f "$(command -v node)")" $node/bin/node
		install "$(dirname "$(readlink -f "$(command -v npm)")")/.." $node/lib/node_modules/npm
		ln -s ../lib/node_modules/npm/bin/npm-cli.js $node/bin/npm
		python3 -m venv --without-pip envs/m
		echo 'x = 1' > "$(envs/m/bin/python -c 'import site; print(site.getsitepackages()[0])')/helper.py"
		install "$(rustc --print sysroot)" .rustup/toolchains/own
		mkdir -p .cargo/bin; ln -s $home/.rustup/toolchains/own/bin/cargo $home/.rustup/toolchains/own/bin/rustc $home/.rustup/toolchains/own/bin/rustdoc .cargo/bin`)
	for _, name := range []string{"GOROOT", "CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", strings.ReplaceAll("~/sdk/go/bin:~/.nvm/versions/node/v1/bin:~/envs/m/bin:~/.cargo/bin:/usr/bin:/bin", "~", home))
	m := openTerminal(t, w)
	m.can("go build ./... && go list -f '{{.Dir}}' fmt", home+"/sdk/go/src/fmt")
	m.can("npm test && command -v node", "42", home)
	m.can("python -m unittest", "OK")
	m.can("cargo test --offline --lib && rustc --print sysroot", "1 passed", home)
}
