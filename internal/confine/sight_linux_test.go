package confine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// onPath puts folders of the home folder on PATH.
func (m *machine) onPath(dirs ...string) {
	path := os.Getenv("PATH")
	for _, dir := range dirs {
		path = filepath.Join(m.Home, dir) + ":" + path
	}
	m.Setenv("PATH", path)
}

// plant makes files in the home folder. Those in a bin can be run.
func (m *machine) plant(content string, names ...string) {
	for _, name := range names {
		path := filepath.Join(m.Home, name)
		must(m.TB, os.MkdirAll(filepath.Dir(path), 0o755))
		must(m.TB, os.WriteFile(path, []byte("#!/bin/sh\necho "+content+"\n"), 0o755))
	}
}

func TestOnlyWhatAProgramNeedsShowsOfItsPrefix(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	for _, name := range []string{"CARGO_HOME", "GOPATH", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	open := []string{
		".fly/bin/fly", ".fly/lib/x", ".fly/share/x", "bin/own", "lib/x", ".local/bin/tool", ".local/lib/python3/x", ".cargo/registry/x", "go/pkg/mod/x",
		"sdk/go/bin/go2", "sdk/go/pkg/tool/x", "sdk/go/src/x", "apps/linked/bin/linked", "apps/linked/lib/x", "checkout/bin/script", ".nvm/versions/x",
		"versions/node/bin/node2", "versions/node/lib/x",
	}
	m.plant("open", open...)
	m.plant("SECRET", ".fly/config.yml", "share/x", "library/x", ".local/share/app/token", ".cargo/credentials.toml", "go/src/other/x", ".bashrc",
		"apps/linked/token", "checkout/lib/x", "checkout/bin/other", "checkout/.git/HEAD", ".nvm/.npmrc", "sdk/other", "notes")
	m.outside(`cd ~; mkdir checkout/.git/objects checkout/.git/refs shells; ln -s ../versions/node shells/1; chmod -x notes
		ln -s ~/apps/linked/bin/linked ~/checkout/bin/script ~/notes .local/bin`)
	m.onPath(".fly/bin", "bin", ".local/bin", "sdk/go/bin", "shells/1/bin", "")
	m.can("cd ~; cat "+strings.Join(open, " "), "fly; own; tool; go2; linked; script; node2")
	m.cannot("grep -Rs SECRET ~ | grep SECRET", "touch ~/.fly/bin/x")
}

func TestACommandCannotChooseWhatTheNextOneSees(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.plant("SECRET", "private/bin/tool", "private/lib/x", "private/config")
	m.outside("mkdir -p ~/open/bin; printf '[include]\npath = %s/more\n' $PWD > ~/.gitconfig")
	m.rule(event.Allow, "write(~/open)")
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	t.Setenv("VIRTUAL_ENV", m.Root+"/venv")
	t.Setenv("PATH", m.Root+"/bin:"+m.Home+"/open/bin:"+os.Getenv("PATH"))
	m.can("ln -s ~/private/bin bin; ln -s ~/private venv; ln -s ~/private/bin/tool ~/open/bin; echo 'path = ~/private/config' > more")
	m.cannot("test -e ~/private")
}

func TestReadRulesShow(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.plant("open", "notes/a", "data/b.md", "real/c")
	m.plant("SECRET", "notes/shut", "data/b.txt", "other")
	m.outside("cd ~; ln -s real alias; ln -s ../other data/link.md")
	m.rule(event.Allow, "read(~/notes)", "read(~/data/*.md)", "read(~/alias)")
	m.rule(event.Deny, "read(~/notes/shut)")
	m.can("cd ~; cat notes/a data/b.md alias/c")
	m.cannot("grep -Rs SECRET ~ | grep SECRET", "touch ~/notes/new")
	m.rule(event.Allow, "read")
	m.can("cat ~/other")
	m.cannot("cat ~/notes/shut")
}

func TestGitsSettingsShowWithoutTheirCredentials(t *testing.T) {
	testenv.Need(t, "git")
	m := newMachine(t)
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	m.outside(`git init -q; touch junk; echo junk > ~/ignored
		git config --global core.excludesFile '~/ignored'; git config --global include.path .work
		git config --global github.token SECRET; git config --global http.extraHeader 'X-Key: SECRET'
		git config --global url.https://me:SECRET@example.com/.insteadOf gh:
		git config -f ~/.work user.name Work; git config -f ~/.work sendemail.smtpPass SECRET`)
	m.can(`test "$(git config user.name)" = Work`, `test -z "$(git status -s)"`, "git config -l | grep url.https://example.com/")
	m.cannot("grep -Rs SECRET ~ | grep SECRET")
}

func TestTheMachinesPrivateSettingsAreShut(t *testing.T) {
	m := newMachine(t)
	m.can("cat /etc/passwd")
	m.cannot("find /etc -type f ! -perm -o=r -size +0 -exec cat {} + 2> /dev/null | grep .", "ls /var/log", "mkdir /new")
}

func TestTheSessionsTempLastsAndLeadsNowhere(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.Temp = filepath.Join(m.Home, "session", "tmp")
	m.can("echo kept > /tmp/a")
	m.can("grep kept /tmp/a")
	// Bubblewrap has the machine's files under /oldroot while it makes the way to the workspace.
	first := strings.Split(m.Root, "/")[2]
	m.outside("mkdir ~/victim; rm -rf ~/session/tmp/" + first + "; ln -s /oldroot$HOME/victim ~/session/tmp/" + first)
	m.can("touch new")
	m.outside(`test -f new; test -z "$(ls ~/victim)"`)
}

func TestSecretFilesBesideProgramsAreShut(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.plant("open", "scripts/deploy", "checkout/module.py")
	m.plant("SECRET", "scripts/.env", "scripts/.envrc", "checkout/.env.local")
	m.onPath("scripts")
	t.Setenv("PYTHONPATH", m.Home+"/checkout")
	m.can("deploy; cat ~/checkout/module.py")
	m.cannot("grep -Rs SECRET ~ | grep SECRET")
}

func TestToolchainsShowInAMovedDataFolder(t *testing.T) {
	m := newMachine(t)
	m.showHome()
	m.plant("open", "data/uv/python/3/bin/python", "pythons/3/bin/python")
	m.plant("SECRET", "data/uv/credentials/token", "data/app/token")
	t.Setenv("XDG_DATA_HOME", m.Home+"/data")
	t.Setenv("UV_PYTHON_INSTALL_DIR", m.Home+"/pythons")
	m.can("~/data/uv/python/3/bin/python; ~/pythons/3/bin/python")
	m.cannot("grep -Rs SECRET ~ | grep SECRET")
}

func TestGitPrunesNoWorktreeForBeingOutOfSight(t *testing.T) {
	testenv.Need(t, "git")
	m := newMachine(t)
	m.showHome()
	m.outside("git init -q; git commit -qm first --allow-empty; git worktree add -q ~/other; cd ~/other; echo SECRET > a; git add a")
	m.can(`test -z "$(git worktree prune -nv 2>&1)"`, "git worktree prune; git -c gc.worktreePruneExpire=now gc -q")
	m.cannot("cat ~/other/a", "git -C ~/other commit -am emptied")
	m.outside(`cd ~/other; test "$(git status -s)" = "A  a"`)
}

func TestTheLoadersVariablesHoldOnlyInside(t *testing.T) {
	m := newMachine(t)
	s, err := confine.New(t.Context(), confine.Options{Rules: rule.NewSet(m.Workspace, m.preset, false, nil)})
	must(t, err)
	c := process.Command{
		Args: []string{"sh", "-c", `echo "$LD_LIBRARY_PATH $GOFLAGS"`}, Sandbox: s,
		Env: append(m.env(), "LD_LIBRARY_PATH=a", "LD_LIBRARY_PATH=b c:", "GOFLAGS=-x", "GOFLAGS=-v", "GOFLAGS=-x"),
	}
	if outside := strings.Join(s.Wrap(c).Env, " "); strings.Contains(outside, "LD_LIBRARY_PATH") {
		t.Errorf("bubblewrap gets %s", outside)
	}
	out, err := process.Output(t.Context(), c)
	must(t, err)
	if out.Head != "b c: -x -v\n" {
		t.Errorf("the command printed %q", out.Head)
	}
}
