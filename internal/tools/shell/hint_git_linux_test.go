package shell

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestACheckoutThatLeavesAProtectedFileBehindSaysSo(t *testing.T) {
	testenv.Need(t, "git")
	open := sandboxed(t, rule.WorkspaceWrite)
	made := run(t, Options{}, open, `commit() { git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a; }
		git init -qb one && echo 1 > .envrc && commit && git checkout -qb two && echo 2 > .envrc && commit &&
		git checkout -qb three && echo 3 > a && commit`)
	if made.IsError {
		t.Fatal(made.Content)
	}
	guarded := rule.NewSet(open.Workspace, rule.WorkspaceWrite, false, []rule.Rule{{Verdict: event.Ask, Tool: "write", Pattern: "./.envrc"}})
	if got := run(t, Options{}, guarded, "git checkout -q two"); got.Content != "(no output)" {
		t.Errorf("got %+v", got)
	}
	if got := run(t, Options{}, guarded, "git checkout -q one | cat"); !strings.Contains(got.Content, "Do not commit them") {
		t.Errorf("got %+v", got)
	}
}
