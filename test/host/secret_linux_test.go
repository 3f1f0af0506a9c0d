package host_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// The value has no form that a scanner knows, so only its file gives it away.
const (
	dotenvValue = "plum tree harbour"
	dotenvText  = "PORT=4321\nMOTTO=\"" + dotenvValue + "\"\nSHORT=abc\nNAME=storefront\n"
)

func dotenvWorld(t *testing.T, recipe string) (*ht.World, terminal) {
	w := confinedWorld(t, ht.Setup{Recipe: recipe, Files: texts{".env": dotenvText, "web/.env.local": dotenvText, "README": "storefront"}}, "git")
	asUser(t, w, "git init -q; git add README; git commit -qm first")
	return w, openTerminal(t, w)
}

func TestToolsAndCommandsGetAStandIn(t *testing.T) {
	w, m := dotenvWorld(t, "")
	asUser(t, w, "ln -s .env link")
	for _, call := range [][2]string{
		{"read", `{"path":".env"}`},
		{"read", `{"path":"link"}`},
		{"grep", `{"pattern":"."}`},
		{"grep", `{"pattern":".","path":"web/.env.local"}`},
		{"shell", shellArgs("cat .env web/.env.local | rev | rev; rev link", false)},
	} {
		got := callTool(t, m.Session, call[0], call[1]).Content
		ht.Contains(t, got, "PORT=4321", "MOTTO=", "[REDACTED:SHORT]")
		ht.Lacks(t, got, "plum", "mulp", "abc", "cba")
	}
	ht.Contains(t, callTool(t, m.Session, "grep", `{"pattern":"plum"}`).Content, "No matches")
	m.can(`. ./.env; echo "port $PORT"`, "port 4321")
	m.cannot("false", "stand-in for .env, web/.env.local", `allow = ["read(.env)"]`)
	m.cannot("mv web node_modules")
	m.cannot("git clean -fdx")
	equal(t, "the real file", w.File(".env"), dotenvText)
}

func TestHiddenValuesAreMaskedWhereverTheyAppear(t *testing.T) {
	w, m := dotenvWorld(t, "")
	id := m.start("echo up; until test -e go; do sleep 0.01; done; cat .env.later; echo end; sleep 600", "up")
	asUser(t, w, "cp .env copy.txt; echo 'LATER=lemon grove gate' > .env.later; touch go")
	said := m.job(id, false)
	for !strings.Contains(said, "end") {
		said += m.job(id, false)
	}
	ht.Contains(t, said, "LATER=[REDACTED:LATER]")
	ht.Contains(t, callTool(t, m.Session, "read", `{"path":"copy.txt"}`).Content, `MOTTO="[REDACTED:MOTTO]"`, "NAME=storefront")
	ht.Lacks(t, w.Journal(m.Session), dotenvValue, "lemon")
}

func TestOnlyARuleThatNamesTheFileOpensIt(t *testing.T) {
	_, m := dotenvWorld(t, "[permissions]\nallow = ['read', 'read(web/**)', 'read(./.env)']")
	m.can("cat .env", dotenvValue, "SHORT=abc")
	m.can("cat web/.env.local", "[REDACTED:SHORT]")
}

func TestATrackedFileIsLeftToGit(t *testing.T) {
	w, m := dotenvWorld(t, "")
	// What a command makes git track is still secret, in later sessions too.
	m.can("git update-index --add --cacheinfo 100644,$(git rev-parse :README),.env; git commit -qm forged")
	openTerminal(t, w).can("cat .env", "[REDACTED:SHORT]")

	asUser(t, w, "git add .env; git commit -qm real; echo 'LOCAL=lemon grove gate' > web/.env.local")
	m = openTerminal(t, w)
	m.can(`test -z "$(git status -s)"; cat .env`, dotenvValue, "SHORT=abc")
}

func TestTheTrackedExamplesValuesStay(t *testing.T) {
	w, _ := dotenvWorld(t, "")
	asUser(t, w, "echo SHORT=abc | tee .env.example web/.env.example; git add .env.example")
	m := openTerminal(t, w)
	m.can("cat .env", "SHORT=abc")
	m.can("cat web/.env.local", "[REDACTED:SHORT]")
}

func TestAStandInStaysOutOfGit(t *testing.T) {
	w, m := dotenvWorld(t, "")
	tracked := func() string { return asUser(t, w, "git log --all --format= --name-only; git ls-files") }
	m.can("touch a; git add -A; git commit -qm second")
	m.cannot("git add -f .env", ".env was unstaged")
	m.cannot("touch b; git add -f b web; git commit -qm third; git tag t; git commit -qm fourth --allow-empty", "commit was taken back", "web/.env.local")
	ht.Lacks(t, tracked(), ".env")
	equal(t, "the history and what is staged", asUser(t, w, "git log --format=%s; git status -s -uno"), "second\nfirst\nA  b\n")

	asUser(t, w, "rm -rf .git")
	m.cannot("git init -q; git add -A; git commit -qm first", "commit was taken back")
	m.can("git add -A; git commit -qm first")
	ht.Contains(t, tracked(), "README")
	ht.Lacks(t, tracked(), ".env")
	equal(t, "the real file", w.File(".env"), dotenvText)
}

func TestChangingASecretFileAsksAndLosesNoValue(t *testing.T) {
	w, m := dotenvWorld(t, "")
	const edit = `{"path":".env","old_text":"PORT=4321","new_text":"PORT=80"}`
	ht.Contains(t, callTool(t, m.Session, "edit", edit).Content, "is a secret file", "needs approval")

	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	callTool(t, s, "read", `{"path":".env"}`)
	ht.Contains(t, callTool(t, s, "write", `{"path":".env","content":"PORT=80"}`).Content, "stand-in", "edit")
	for _, guess := range []string{"SHORT=abc", "SHORT=abd"} {
		got := callTool(t, s, "edit", `{"path":".env","old_text":"`+guess+`","new_text":"SHORT=x"}`)
		equal(t, "the failure of a guess", got.IsError, true)
		ht.Lacks(t, got.Content, "abc")
	}
	equal(t, "the edit's failure", callTool(t, s, "edit", edit).IsError, false)
	equal(t, "the real file", w.File(".env"), strings.Replace(dotenvText, "4321", "80", 1))
}

func TestAFileThatTheModelWroteIsItsOwn(t *testing.T) {
	w, m := dotenvWorld(t, "")
	equal(t, "the failure", callTool(t, m.Session, "write", `{"path":"api/.env","content":"# Local\nDB=\"shop_development\"\n"}`).IsError, false)
	m.can("echo MODE=something-else >> api/.env; cp .env api/.env.copy")
	m.can("cat api/.env; rm api/.env.copy", "shop_development", "something-else")
	asUser(t, w, "echo 'KEY=lemon grove gate' >> api/.env")
	m.can("cat api/.env", "shop_development", "KEY=[REDACTED:KEY]")
}

func TestACopyOfAStandInCanBeCommitted(t *testing.T) {
	w, m := dotenvWorld(t, "")
	m.can("cp .env .env.example")
	asUser(t, w, "git add .env.example; git commit -qm example; git tag v1; git commit -qm later --allow-empty")
	m.can("cp .env web/.env.example; git add -A; git commit -qm another")
	equal(t, "the history and the tags", asUser(t, w, "git log --format=%s; git tag"), "another\nlater\nexample\nfirst\nv1\n")
}

func TestOnlyTheCommandsOwnCommitsAreTakenBack(t *testing.T) {
	w, m := dotenvWorld(t, "")
	m.can("cp .env copy")
	asUser(t, w, `export GIT_COMMITTER_DATE="$(($(date +%s) - 3600)) +0000"
		git update-index --add --cacheinfo 100644,$(git hash-object -w copy),.env; git commit -qm mistake
		git rm -q --cached .env; git commit -qm mended`)
	m.can("touch a; git add a")
	equal(t, "the history", asUser(t, w, "git log --format=%s"), "mended\nmistake\nfirst\n")
}
