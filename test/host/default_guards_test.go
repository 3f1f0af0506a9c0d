package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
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
