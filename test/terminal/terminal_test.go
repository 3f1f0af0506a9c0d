//go:build unix

package terminal

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestSteerAndCancel(t *testing.T) {
	release := make(chan struct{})
	p := open(t, hosttest.Setup{Replies: replies{
		{Text: "First thought.", Before: func() { <-release }}, {Text: "Half a thought", Hang: true}, say("Still here."),
	}})
	p.send("think")
	p.until("the request", func() bool { return len(p.Model.Bodies()) == 1 })
	p.send("in French")
	p.see("next step: in French")
	close(release)
	p.see("First thought.\n\n> in French\n\n  Half a thought", "!next step")
	contains(t, p.request(), "in French")
	p.send("briefly")
	p.see("next step: briefly")
	p.press("Escape")
	p.see("Half a thought", "cancelled after", "goes with your next prompt: briefly", idle)
	p.send("and now?")
	p.see("Still here.", idle)
}

func TestResume(t *testing.T) {
	p := open(t, hosttest.Setup{
		Recipe:  "context_window = 100000\nprice = { input = 10.0, output = 10.0 }",
		Replies: replies{{Text: "The **first** answer.", Usage: &event.Usage{Input: 24_000, Output: 1000}}, say("The second answer.")},
	})
	const status = "test · read-only · context 25% · $0.25"
	p.send("/permissions read-only")
	p.send("the first prompt")
	p.see("The first answer.", status, idle)
	p.send("/new")
	p.see("Started session", "test · workspace-write")
	p.press("C-c", "C-c")
	p.see("exit 0, restored")

	p.start("--resume", "last", "--deny", "read(.env)")
	p.see("> the first prompt", "The first answer.", status, idle)
	p.send("the second prompt")
	p.see("The second answer.", idle)
	contains(t, p.request(), "the first prompt")
	p.send("/quit")
	p.see("to go on: bridle --resume", "exit 0, restored")

	p.start()
	p.until("the history", func() bool {
		p.press("Up")
		return strings.Contains(p.screen(), "❯ the first prompt")
	})
	p.press("C-u")
	p.send("/resume last")
	if screen := p.see("Resumed session", idle); strings.Count(screen, "The second answer.") != 1 {
		t.Errorf("the past is not there once:\n%s", screen)
	}
	p.send("/permissions")
	p.see("The preset is read-only", "read(.env)")
}

func TestTypingPastingAndCompleting(t *testing.T) {
	p := open(t, hosttest.Setup{
		Files:   map[string]string{".gitignore": "dist/\n", "src/parser.go": "", "dist/parser.js": ""},
		Replies: replies{say("Got it.")},
	})
	p.write("/pe")
	p.see("› /permissions", "!/help")
	p.press("Tab", "d", "Tab", "Enter")
	p.see("test · danger-full-access")
	p.send("/nope")
	p.see("there is no command /nope")

	p.write("look at @pars")
	p.see("› @src/parser.go", "!dist/")
	p.press("Tab", "C-j")
	p.tmux("set-buffer", "a\tb\nc", ";", "paste-buffer", "-p", ";", "set-buffer", strings.Repeat("log\n", 30), ";", "paste-buffer", "-p")
	p.see("❯ look at @src/parser.go\n  a    b\n  c[paste 1: 30 lines]")
	p.press("Enter")
	p.see("Got it.", idle)
	contains(t, p.request(), `look at @src/parser.go \na\tb\nclog\n`+strings.Repeat(`log\n`, 28)+`log"`)
	lacks(t, p.request(), "/nope")
}

func TestFeedback(t *testing.T) {
	p := open(t, hosttest.Setup{Replies: replies{say("An answer.")}})
	p.send("/rate good")
	p.see("the model has said nothing yet")
	p.send("a prompt")
	p.see("An answer.", idle)
	p.send("/rate good")
	p.send("/rate bad too short")
	p.send("/feedback a remark")
	p.see("rated bad", "Recorded in the journal")
	p.press("C-d")
	id := regexp.MustCompile(`--resume (\S+)`).FindStringSubmatch(p.see("restored"))[1]

	contains(t, p.bridle("log", id), "feedback: a remark")
	p.Reopen()
	ratings, err := p.Ratings(t.Context(), id)
	if err != nil || len(ratings) != 1 || ratings[0].Score != -1 || ratings[0].Note != "too short" {
		t.Errorf("the ratings are %+v (%v)", ratings, err)
	}
}

func TestScrollbackSurvivesResizes(t *testing.T) {
	var long strings.Builder
	for i := range 60 {
		fmt.Fprintf(&long, "- item %d.\n", i)
	}
	wide := strings.Repeat("漢字かな", 15)
	p := open(t, hosttest.Setup{Replies: replies{say(long.String()), say(wide), say(wide)}})
	p.send("list")
	p.see("item 59.", idle)
	p.write("a draft 草稿")
	p.see("❯ a draft 草稿")
	p.tmux("resize-window", "-x", "30", "-y", "12")
	p.see("❯ a draft 草稿", "…")
	p.until("the cursor", func() bool { return p.tmux("display", "-p", "#{cursor_x}") == "14\n" })
	p.press("Enter")
	p.see("\n  "+string([]rune(wide)[:13])+"\n", idle)
	p.tmux("resize-window", "-x", "130", "-y", "40")
	p.see("@ for files")
	p.send("again")
	p.see("\n  "+wide+"\n", idle)

	all := p.all()
	for line := range strings.SplitSeq(long.String()+"❯", "\n") {
		if n := strings.Count(all, strings.TrimPrefix(line, "- ")); n != 1 {
			t.Fatalf("%q is there %d times:\n%s", line, n, all)
		}
	}
}

func TestNarrowingLeavesNoRowsBehind(t *testing.T) {
	long := "Opening " + strings.Repeat("word 漢字 ", 20) + "closing."
	p := open(t, hosttest.Setup{Recipe: askWrites, Replies: replies{
		say(strings.Repeat("- earlier\n", 30) + "The last of them."), {Text: long, Hang: true}, write("a.txt", long+"\n"),
	}})
	once := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			if all := p.all(); strings.Count(all, text) != 1 {
				t.Fatalf("%q is not there once:\n%s", text, all)
			}
		}
	}
	p.send("list")
	p.see("The last of them.", idle)
	p.send("go on")
	p.see("closing.")
	p.tmux("resize-window", "-x", "50")
	p.see("Opening word 漢字 word 漢字 word 漢字 word 漢字\n  word")
	once("The last of them.", "> go on", "Opening")
	p.press("Escape")
	p.see("cancelled after", idle)

	p.tmux("resize-window", "-y", "36")
	p.send("write it")
	p.see("Allow write?", armed)
	p.tmux("resize-window", "-x", "34")
	p.see("enter answers…")
	once("> write it", "● write a.txt", "Allow write?", "+ Opening")
}

func TestNoColor(t *testing.T) {
	p := open(t, hosttest.Setup{Recipe: askWrites, Replies: replies{write("a.txt", "text\n"), say("# Done\nSee `a.txt`, **now**.")}}, "NO_COLOR=1")
	p.send("write it")
	p.see("› 1. Allow once", armed)
	p.press("Enter")
	p.see("# Done", "See `a.txt`, now.", idle)
	if code := regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9;]*m`).FindString(p.output()); code != "" {
		t.Errorf("the output holds %q", code)
	}
}

func TestASignalRestoresTheTerminal(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			p := open(t, hosttest.Setup{Recipe: askWrites, Replies: replies{write("a.txt", "text\n")}})
			p.send("write it")
			p.see(armed)
			check(t, syscall.Kill(p.pid(p.dir), signal))
			p.see("exit 130, restored", "!Allow write?")
			if got := p.tmux("display", "-p", "#{cursor_flag}"); got != "1\n" {
				t.Error("the cursor is hidden")
			}
			contains(t, p.bridle("log", "last"), "(cancelled)")
		})
	}
}

// SIGABRT ends a Go program as a panic in any goroutine does: no deferred call runs.
func TestACrashRestoresTheTerminal(t *testing.T) {
	p := open(t, hosttest.Setup{Replies: replies{say("Up and running.")}})
	p.send("hello")
	p.see("Up and running.", idle)
	check(t, syscall.Kill(p.pid(p.dir), syscall.SIGABRT))
	p.see("exit 2, restored")
	p.until("the last of the output", func() bool { return strings.Contains(p.output(), "restored") })
	contains(t, p.output(), "SIGABRT", "\x1b[?2004l", "\r\ngoroutine ")
}

func TestWithNoModelItSaysHowToSetOneUp(t *testing.T) {
	p := prepare(t, hosttest.Setup{})
	check(t, os.WriteFile(p.Options.Recipe, []byte("extends = [\"base.toml\"]\n"), 0o600))
	p.start()
	p.see("bridle:", "--model", "exit 2, restored", "!❯")
}

func TestThePromptComesBeforeTheGuestsAreCompiled(t *testing.T) {
	p := prepare(t, hosttest.Setup{Instructions: true, Replies: replies{say("Ready now.")}})
	p.env = append(p.env, "BRIDLE_HOME="+t.TempDir())
	p.start()
	p.see("❯")
	p.send("early")
	p.see("Compiling guests", "waiting: early")
	p.see("Ready now.", idle)
}

// The README's capture is this test's screen.
func TestTheReadmesCapture(t *testing.T) {
	second := use("edit", `{"path":"go.mod","old_text":"go 1.21","new_text":"go 1.22"}`)
	second.Text = "That form needs **Go 1.22**, so `go.mod` must change too."
	p := open(t, hosttest.Setup{
		Recipe: "[[guest]]\nsource = \"frozen.js\"\n",
		Beside: map[string]string{"frozen.js": `function pre_tool_use(call) {
			if (call.effects?.some((e) => e.path === "go.mod" && e.kind === "write")) return { action: "ask", reason: "this changes the dependencies" };
		}`},
		Files:   map[string]string{"sum.go": "for i := 0; i < n; i++ {\n", "go.mod": "module sum\n\ngo 1.21\n"},
		Replies: replies{use("edit", `{"path":"sum.go","old_text":"for i := 0; i < n; i++ {","new_text":"for i := range n {"}`), second},
	})
	p.send("modernise the loop in sum.go")
	_, capture, _ := strings.Cut(p.see(armed), "\n\n")
	if readme := p.read(filepath.Join("..", "..", "README.md")); !strings.Contains(readme, strings.TrimSpace(capture)) {
		t.Errorf("README.md does not show this:\n%s", capture)
	}
}
