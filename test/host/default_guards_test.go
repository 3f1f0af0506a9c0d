package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// plantedToken is in two parts, so that this file holds none for scanners to find.
const plantedToken = "ghp_" + "8fK2mQ9xL4vB7nR1tY6wZ3cD5hJ0sA2eG4uP"

func TestWithNoSettingsATokenReachesNoModelHookOrJournal(t *testing.T) {
	var seen strings.Builder
	spy := ht.On(abi.PreToolResult, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		seen.WriteString(ev.Text)
		return abi.RewriteText(ev.Text + "\nadded " + plantedToken), nil
	})
	w := ht.New(t, ht.Setup{
		Recipe:     ht.Guest("spy", "grants = { rewrite = true }"),
		Components: components{"spy": spy},
		Files:      texts{"notes.txt": "use " + plantedToken},
		Replies:    replies{ht.Use("read", `{"path":"notes.txt"}`), ht.Say("ok")},
	})
	s := w.Run("go")
	ht.Contains(t, w.Sent(), "use [REDACTED:github-token]", "added [REDACTED:github-token]")
	ht.Contains(t, seen.String(), "use [REDACTED:github-token]")
	ht.Lacks(t, w.Sent()+seen.String()+w.Journal(s), plantedToken)
}

func TestASubAgentHasTheDefaultGuards(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[agent]]\nname = 'child'\ndescription = 'Reads.'\nrecipe = 'child.toml'",
		Beside: texts{"child.toml": "[context]\nisolated = true\n[[guest]]\nsource = 'builtin:secrets'\nmode = 'audit'"},
		Files:  texts{"notes.txt": "use " + plantedToken},
		Replies: replies{
			ht.Use("task", `{"agent":"child","prompt":"read"}`), ht.Use("read", `{"path":"notes.txt"}`), ht.Say("read"), ht.Say("ok"),
		},
	})
	w.Run("go")
	ht.Contains(t, string(w.Model.Bodies()[2]), "use [REDACTED:github-token]")
}

func TestTheModelWorksOnItsFixtureBesideARealSecret(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Files: texts{"app.ini": "port = 1\ntoken = " + plantedToken + "\n"},
		Replies: replies{
			ht.Use("write", `{"path":"a_test.py","content":"password = 'hunter2hunter2'\n"}`),
			ht.Use("edit", `{"path":"a_test.py","old_text":"hunter2hunter2","new_text":"hunter3hunter3"}`),
			ht.Use("read", `{"path":"app.ini"}`),
			ht.Use("write", `{"path":"app.ini","content":"port = 2\ntoken = [REDACTED:github-token]\n"}`),
			ht.Use("edit", `{"path":"app.ini","old_text":"1\ntoken = [REDACTED:github-token]","new_text":"2\ntoken = [REDACTED:github-token]"}`),
			ht.Use("edit", `{"path":"app.ini","old_text":"port = 1","new_text":"port = 2"}`),
			ht.Say("ok"),
		},
	})
	s := w.Run("go")
	var statuses []event.Status
	for _, result := range ht.All[event.ToolResult](w, s) {
		statuses = append(statuses, result.Status)
	}
	equal(t, "the statuses", fmt.Sprint(statuses), "[ran ran ran refused ran ran]")
	equal(t, "app.ini", w.File("app.ini"), "port = 2\ntoken = "+plantedToken+"\n")
	ht.Contains(t, callTool(t, s, "read", `{"path":"a_test.py"}`).Content, "password = 'hunter3hunter3'")
	ht.Lacks(t, callTool(t, w.Session(host.SessionOptions{}), "read", `{"path":"a_test.py"}`).Content, "hunter3")
}

func TestLargeCallsPassTheDefaultGuards(t *testing.T) {
	text := strings.Repeat("\tif token := next(\"a\", b); token != nil { use(token) } // key = value\n", 60_000)
	dump := toolOf("dump", true, func(context.Context, json.RawMessage) (string, error) { return text + plantedToken, nil })
	w := ht.New(t, ht.Setup{Recipe: ht.Guest("dump"), Components: components{"dump": dump}})
	s := w.Session(host.SessionOptions{})

	result := callTool(t, s, "dump", `{}`)
	equal(t, "whether only the token was replaced", result.Content == text+"[REDACTED:github-token]", true)

	args, err := json.Marshal(map[string]string{"path": "big.go", "content": text})
	must(t, err)
	result = callTool(t, s, "write", string(args))
	if result.IsError || w.File("big.go") != text {
		t.Errorf("writing %d bytes: %s", len(text), result.Content)
	}
}

// inRepository runs a script of the person's in the workspace, with a git that has no settings but a name.
func inRepository(t *testing.T, w *ht.World, script string) {
	t.Helper()
	testenv.Need(t, "git")
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=a -c user.email=a@b "$@"; }; `+script)
	cmd.Dir = w.Workspace
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestTheDefaultGuardLetsGitDiscardWhatCanBeUndone(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[shell]\nconfine = 'external'"})
	inRepository(t, w, "git init -q; echo old >a; git add a; git commit -qm first; echo new >a")
	s := w.Session(host.SessionOptions{})
	ht.Contains(t, callTool(t, s, "shell", `{"command":"git -C ../other reset --hard"}`).Content, "git_discard")
	ht.Contains(t, callTool(t, s, "shell", `{"command":"git reset --hard"}`).Content, "discarded uncommitted work")
	equal(t, "a", w.File("a"), "old\n")
}

func TestDailyGitAsksNothing(t *testing.T) {
	for name, setup := range map[string]string{
		"a repository": "git init -q; git commit -q --allow-empty -m first",
		"a worktree":   `git init -q "$M"; git -C "$M" commit -q --allow-empty -m first; git -C "$M" worktree add -q -b work "$PWD"`,
	} {
		t.Run(name, func(t *testing.T) {
			w := ht.New(t, ht.Setup{Recipe: "[shell]\nconfine = 'external'"})
			inRepository(t, w, "M='"+t.TempDir()+"'; "+setup)
			s := w.Session(host.SessionOptions{})
			result := callTool(t, s, "shell", `{"command":"git config user.name b && git config user.email b@c && echo a >a && git add a && `+
				`git commit -qm a && git checkout -qb new && git init -q inner && git clone -q . copy && git worktree add -q tree"}`)
			if result.IsError {
				t.Error(result.Content)
			}
			ht.Contains(t, callTool(t, s, "shell", `{"command":"git config core.fsmonitor ./a"}`).Content, "Put back", "core.fsmonitor")
		})
	}
}

func TestRequireChecksGoesByWhatACommandChanged(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[shell]\nconfine = 'external'\n" +
			"[[guest]]\nsource = 'builtin:require-checks'\ngrants = { state = true }\nconfig = { command = 'sh check.sh' }",
		Files: texts{"look.sh": "ls", "edit.sh": "echo a >a", "check.sh": "echo ok >report"},
		Replies: replies{
			ht.Use("shell", `{"command":"sh look.sh"}`), ht.Say("nothing changed"),
			ht.Use("shell", `{"command":"sh edit.sh"}`), ht.Say("too early"), ht.Use("shell", `{"command":"sh check.sh"}`), ht.Say("checked"),
		},
	})
	w.Run("look")
	equal(t, "the requests with no change", len(w.Model.Bodies()), 2)
	w.Run("edit")
	equal(t, "the requests", len(w.Model.Bodies()), 6)
	ht.Contains(t, string(w.Model.Bodies()[4]), "`sh check.sh` has not passed")
}
