package host_test

import (
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestNestedRepositoriesPassOverAStandIn(t *testing.T) {
	w, m := dotenvWorld(t, "")
	asUser(t, w, `git -c protocol.file.allow=always submodule add -q "$PWD" module; git worktree add -q tree; git init -q web
		cp .env module; cp .env tree`)
	for _, dir := range []string{"module", "tree", "web"} {
		m.can("cd " + dir + "; touch new; git add -A; git commit -qm new")
		ht.Lacks(t, asUser(t, w, "git -C "+dir+" ls-files"), ".env")
	}
}

func TestWorktreesCanShareASecretFile(t *testing.T) {
	w, _ := dotenvWorld(t, "")
	outside := t.TempDir()
	ht.WriteFiles(t, outside, texts{"stranger/.env": dotenvText})
	asUser(t, w, "git worktree add -q "+outside+"/tree; ln -s $PWD/.env "+outside+"/tree")
	s, err := w.NewSession(t.Context(), host.SessionOptions{Dir: filepath.Join(outside, "tree")})
	must(t, err)
	m := terminal{s, t}
	m.can("cat .env README", "PORT=4321", "[REDACTED:SHORT]", "storefront")
	m.can("ln -s ../stranger/.env .env.a; ln -s " + w.Workspace + "/README .env.b")
	m.cannot("cat .env.a")
	m.cannot("cat .env.b")
}

func TestAVirtualEnvironmentsHiddenPythonIsNamed(t *testing.T) {
	w := confinedWorld(t, ht.Setup{})
	asUser(t, w, "mkdir -p .venv/bin; ln -s python3 .venv/bin/python; ln -s /srv/python/bin/python3 .venv/bin/python3")
	openTerminal(t, w).cannot(".venv/bin/python -V", `allow = ["read(/srv/python)"]`)
}

func TestCommittingACopyDoesNotUnmaskItsValues(t *testing.T) {
	w, m := dotenvWorld(t, "")
	asUser(t, w, "cp .env prod.env")
	m.can("git add -A; git commit -qm second")
	m.can("git show; cat prod.env", "[REDACTED:MOTTO]", "NAME=storefront")
	ht.Lacks(t, w.Journal(m.Session), dotenvValue)
}
