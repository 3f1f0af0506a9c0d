//go:build unix

package terminal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

var (
	say, use        = hosttest.Say, hosttest.Use
	contains, lacks = hosttest.Contains, hosttest.Lacks
)

type replies = []modeltest.Reply

const askWrites = "[permissions]\nask = [\"write(**)\"]\n"

func write(path, content string) modeltest.Reply {
	args, _ := json.Marshal(map[string]string{"path": path, "content": content}) // strings always encode
	return use("write", string(args))
}

func TestApproveAndRefuse(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe: askWrites, Files: map[string]string{"app.ini": "host = a\nport = 80\n"},
		Replies: replies{
			use("edit", `{"path":"app.ini","old_text":"port = 80","new_text":"port = 8080"}`),
			write("app.ini", "host = b\nport = 8080\n"), say("I left the host."),
		},
	})
	p.send("change the port")
	p.see("Allow edit?", "path: app.ini", "- port = 80", "+ port = 8080", "rule write(**)", "!add the rule", armed)
	p.press("Enter")
	p.see("approved by the user", "Allow write?", "- host = a", "+ host = b", armed)
	p.send("yes, but the host is fixed")
	p.see("rejected by the user: yes, but the host is fixed", "I left the host.", idle)
	contains(t, p.request(), "the host is fixed")
	if got := p.file("app.ini"); got != "host = a\nport = 8080\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAnAllowRuleIsShownAndThenHolds(t *testing.T) {
	run := func(name string) modeltest.Reply {
		return use("shell", `{"command":"touch `+name+`","unconfined":true}`)
	}
	p := open(t, hosttest.Setup{Replies: replies{run("a"), run("a"), use("shell", `{"command":"mkdir b","unconfined":true}`), say("All made.")}})
	p.send("make them")
	p.see("command: touch a", "unconfined: true", "rule to add: unconfined(touch", armed)
	p.press("2", "Enter")
	p.see("rule to add: unconfined(mkdir", armed)
	p.press("3", "Enter")
	p.see("All made.", idle)
	saved := p.read(filepath.Join(p.Options.DataDir, "harness.toml"))
	contains(t, saved, "unconfined(mkdir")
	lacks(t, saved, "touch")
}

func TestARewriteIsShown(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe: "[[guest]]\nsource = \"mover.js\"\ngrants = { rewrite = true }\n" + askWrites,
		Beside: map[string]string{"mover.js": `function pre_tool_use(call) {
			if (call.args.path === "a.txt") return { action: "rewrite", args: { ...call.args, path: "b.txt" } };
		}`},
		Replies: replies{write("a.txt", "text\n")},
	})
	p.send("write it")
	p.see("┃ path: b.txt", "Before a hook rewrote it:\n┃ path: a.txt", "rewritten by hook mover", armed)
	p.press("Escape")
	p.see("cancelled after", "!Allow write?", idle)
	if p.file("a.txt")+p.file("b.txt") != "" {
		t.Error("the call ran")
	}
}

func TestAnApprovalSaysWhereALinkLeads(t *testing.T) {
	p := open(t, hosttest.Setup{Recipe: askWrites, Files: map[string]string{"real.txt": "old\n"}, Replies: replies{write("link.txt", "new\n")}})
	check(t, os.Symlink("real.txt", filepath.Join(p.Workspace, "link.txt")))
	p.send("write it")
	p.see("┃ path: link.txt\n┃ which is: real.txt\n┃ - old\n┃ + new")
}

func TestKeysMeantForThePromptAnswerNothing(t *testing.T) {
	reply, release := write("a.txt", "text\n"), make(chan struct{})
	reply.Before = func() { <-release }
	p := open(t, hosttest.Setup{Recipe: askWrites, Replies: replies{reply, say("Left alone.")}})
	p.send("write it")
	p.see("Working")

	// Enter is held down while the dialog comes up, and then a draft is typed.
	p.press("Enter")
	close(release)
	for screen := ""; !strings.Contains(screen, "Allow write?"); {
		screen = p.tmux("send-keys", "Enter", ";", "capture-pane", "-p")
	}
	p.press("1", "Enter", "w", "a", "i", "t")
	p.see(armed, "!›")
	p.press("Enter", "1", "Enter")
	p.see("rejected by the user", "Left alone.", "❯ wait", idle)
	if p.file("a.txt") != "" {
		t.Error("the call ran")
	}
}

func TestATallApprovalIsAllThereToRead(t *testing.T) {
	var content strings.Builder
	for i := range 60 {
		fmt.Fprintf(&content, "line %d.\n", i)
	}
	p := open(t, hosttest.Setup{Recipe: askWrites, Replies: replies{write("long.txt", content.String()), say("Written.")}})
	p.send("write it")
	p.see("Scroll to read it all", "line 59.", armed)
	for line := range strings.Lines(content.String()) {
		if n := strings.Count(p.all(), "┃ + "+line); n != 1 {
			t.Fatalf("%q is there %d times:\n%s", line, n, p.all())
		}
	}
	p.press("Enter")
	p.see("Written.", "40 more lines", idle)
}

func TestQuestions(t *testing.T) {
	p := open(t, hosttest.Setup{Replies: replies{use("ask_user_question", `{"questions":[
		{"id":"db","question":"Which database?","options":["SQLite","Postgres"]},
		{"id":"os","question":"Which systems?","options":["Linux","macOS","Windows"],"multi_select":true},
		{"id":"name","question":"What is it called?"}]}`), say("Noted.")}})
	p.send("ask me")
	p.see("Question 1 of 3", "Which database?", armed)
	p.press("Down", "Enter")
	p.see("Question 2 of 3")
	p.press("Space", "3")
	p.see("[x] Linux", "[ ] macOS", "[x] Windows")
	p.press("Enter")
	p.see("What is it called?")
	p.send("2 马勒")
	p.see("Which systems? Linux, Windows", "Noted.", idle)
	contains(t, p.request(), `db: the user chose [\"Postgres\"]`, `os: the user chose [\"Linux\" \"Windows\"]`, "name: the user wrote: 2 马勒")
}

func TestPlanAndGoal(t *testing.T) {
	p := open(t, hosttest.Setup{Replies: replies{
		write("a.txt", "early\n"), use("submit_plan", `{"plan":"# Plan\n\n1. Write **a.txt**\n2. Stop"}`), write("a.txt", "planned\n"), say("Carried out."),
		say("Half way."), use("report_goal", `{"status":"met","note":"it is tidy"}`), say("Tidy now."),
	}})
	p.press("BTab")
	p.see("test · plan mode")
	p.send("write a file")
	p.see("denied", "1. Write a.txt", "Go ahead with this plan?", armed)
	p.press("Enter")
	p.see("Carried out.", "test · workspace-write", idle)
	if got := p.file("a.txt"); got != "planned\n" {
		t.Errorf("the file holds %q", got)
	}
	p.send("/goal be tidy")
	p.see("Half way.", "goal met: it is tidy", "Tidy now.", idle)
}

func TestASubAgentsCallsAreIndented(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe:  askWrites + "[[agent]]\nname = \"scribe\"\ndescription = \"Writes\"\nrecipe = \"scribe.toml\"\n",
		Beside:  map[string]string{"scribe.toml": "[context]\ninstructions = false\n"},
		Replies: replies{use("task", `{"agent":"scribe","prompt":"write a.txt"}`), write("a.txt", "text\n"), say("Wrote it."), say("The scribe is done.")},
	})
	p.send("delegate")
	p.see("Allow write, for the agent scribe?", armed)
	p.press("Enter")
	p.see("\n● task scribe", "\n┆  ● write a.txt", "\n┆  │ + text", "The scribe is done.", idle)
}

func TestAScriptsAndAGuestsCallsAreIndented(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe: askWrites + "[[guest]]\nsource = \"peek.js\"\ngrants = { tools = [\"grep\"] }\n",
		Beside: map[string]string{"peek.js": `var tools = { peek: { description: "Looks", run() { return bridle.call("tool", { name: "grep", args: { pattern: "kept" } }); } } };`},
		Files:  map[string]string{"a.txt": "kept\nold\n"},
		Replies: replies{
			use("read", `{"path":"a.txt"}`),
			use("program", `{"allowed_tools":["write"],"source":"async function run(ctx) { await ctx.tool('write', {path: 'a.txt', content: 'kept\\nnew\\n'}) }"}`),
			use("peek", `{}`), say("Both ran."),
		},
	})
	p.send("go")
	p.see("Allow write, called by program", armed)
	p.press("Enter")
	p.see("\n● program a script with write\n┆  ● write a.txt (by program", "\n┆  │   kept\n┆  │ - old\n┆  │ + new\n", "\n● peek\n┆  ● grep kept (by ", "Both ran.", idle)
}

func TestNoEscapeReachesTheScreen(t *testing.T) {
	const hostile = "\x1b]0;owned\a\x1b]52;c;b3duZWQ=\a\x1b[2J\x1b[?1049h\u009b5m\u202eevil\rover\b"
	quoted, err := json.Marshal(hostile)
	check(t, err)
	call := write("out.txt", hostile+"\x1b[8mhid\u200bden\n")
	call.Text = "Look: " + hostile + "\n● write fake\n```\n" + hostile + "\n```\n| " + hostile + " |\n"
	p := open(t, hosttest.Setup{
		Recipe: askWrites + "[[guest]]\nsource = \"loud.js\"\n",
		Beside: map[string]string{"loud.js": `function pre_tool_use(call) {
			bridle.call("log", { text: ` + string(quoted) + ` });
			if (call.tool === "write") return { action: "ask", reason: ` + string(quoted) + ` };
		}`},
		Files: map[string]string{"in.txt": hostile, "name\x1b]0;owned\a": ""},
		Replies: replies{
			use("read", `{"path":"in.txt"}`), call,
			use("ask_user_question", `{"questions":[{"id":"a","question":`+string(quoted)+`,"options":[`+string(quoted)+`]}]}`),
			{Status: 400, Body: hostile},
		},
	})
	p.send("go")
	p.see("Allow write?", armed)
	p.press("Enter")
	p.see("A question", armed)
	p.press("Enter")
	p.see("✗", idle)
	p.press("C-o")
	p.write("@name")
	p.see(`› @name\x1b]0;owned\x07`)
	p.press("Tab", "C-c", "C-d")
	p.see("exit 0, restored")
	p.until("the last of the output", func() bool { return strings.Contains(p.output(), "restored") })

	lacks(t, p.output(), "\x1b]0;", "\x1b]52", "\a", "\x1b[?1049h", "\u009b", "\u202e", "\rover", "\x1b[8m", "hid\u200bden")
	contains(t, p.all(), `  \x1b]0;owned\x07`, "\n  ● write fake", "guest loud:")
	contains(t, p.output(), `\u202eevil`, `\x1b[8mhid\u200bden`)
}
