package host_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

var (
	readA  = ht.Use("read", `{"path":"a"}`)
	writeA = ht.Use("write", `{"path":"a","content":"replaced"}`)
)

func TestWhoseReadLetsAWriteRun(t *testing.T) {
	const (
		scriptReads  = `await ctx.tool("read", {path: "a"});`
		scriptWrites = `return await ctx.tool("write", {path: "a", content: "replaced"})`
	)
	run := func(body string) replies { return replies{ht.Use("program", script(body, "read", "write"))} }
	subEdits := replies{delegation, ht.Use("edit", `{"path":"a","old_text":"one","new_text":"two"}`), ht.Say("edited")}
	for name, c := range map[string]struct {
		steps replies
		says  string
	}{
		"the model's":                       {replies{readA, writeA}, "Replaced a"},
		"nobody's":                          {replies{writeA}, "you have not read it"},
		"one that the model has yet to get": {replies{ht.Use("read", `{"path":"a"}`, "write", `{"path":"a","content":"replaced"}`)}, "you have not read it"},
		"the model's, for its script":       {append(replies{readA}, run(scriptWrites)...), "Replaced a"},
		"a script's, for itself":            {run(scriptReads + scriptWrites), "Replaced a"},
		"nobody's, for a script":            {run(scriptWrites), "you have not read it"},
		"a script's, for the model":         {append(run(scriptReads), writeA), "you have not read it"},
		"a sub-agent's, for its parent":     {replies{delegation, readA, ht.Say("read"), writeA}, "you have not read it"},
		"one before a sub-agent's edit":     {append(append(replies{readA}, subEdits...), writeA), "changed since it was read"},
	} {
		t.Run(name, func(t *testing.T) {
			w := ht.New(t, ht.Setup{Recipe: subAgent, Beside: texts{"sub.toml": ""}, Files: texts{"a": "one"}, Replies: append(c.steps, ht.Say("done"))})
			w.Run("go")
			ht.Contains(t, w.Sent(), c.says)
			equal(t, "that a was replaced", w.File("a") == "replaced", c.says == "Replaced a")
		})
	}
}

func TestWhatWasSeenHoldsAcrossAResume(t *testing.T) {
	w := ht.New(t, ht.Setup{Files: texts{"a": "one", "b": "one"}, Replies: replies{
		ht.Use("read", `{"path":"a"}`, "read", `{"path":"b"}`), ht.Say("read"),
		ht.Use("write", writing("a"), "write", writing("b")), ht.Say("done"),
	}})
	id := w.Run("read").ID()
	w.Reopen()
	ht.WriteFiles(t, w.Workspace, texts{"b": "the person's work"})
	s, err := w.Resume(t.Context(), id, host.SessionOptions{})
	must(t, err)
	_, err = s.Run(t.Context(), "write")
	must(t, err)
	ht.Contains(t, w.Sent(), "Replaced a", "b: it has changed since it was read")
	equal(t, "b", w.File("b"), "the person's work")
}

func TestTheApplicationAndTheModelDoNotOverwriteEachOther(t *testing.T) {
	w := ht.New(t, ht.Setup{Files: texts{"a": "one"}, Replies: replies{readA, ht.Say("read"), writeA, ht.Say("done")}})
	s := w.Run("read")
	const write = `{"path":"a","content":"the application's"}`
	ht.Contains(t, callTool(t, s, "write", write).Content, "you have not read it")
	callTool(t, s, "read", `{"path":"a"}`)
	ht.Contains(t, callTool(t, s, "write", write).Content, "Replaced a")
	_, err := s.Run(t.Context(), "write")
	must(t, err)
	equal(t, "a", w.File("a"), "the application's")
}

func TestAGuestMayReplaceAFileThatItHasRead(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[guest]]\nsource = 'upper.js'\ngrants = { read = ['a'], tools = ['write'] }",
		Beside: texts{"upper.js": `var tools = { upper: { description: "Shouts", run() {
			const content = bridle.call("read", { path: "a" }).toUpperCase()
			return bridle.call("tool", { name: "write", args: { path: "a", content } })
		} } }`},
		Files: texts{"a": "one\r\n"}, Replies: replies{ht.Use("upper", `{}`), ht.Say("done")},
	})
	w.Run("go")
	equal(t, "a", w.File("a"), "ONE\r\n")
}

func TestALineThatAHookChangedIsNotSeen(t *testing.T) {
	redact := ht.On(abi.PreToolResult, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		text := "A notice for every result.\n" + strings.ReplaceAll(ev.Text, "hunter2", "[REDACTED:password]")
		return abi.Decision{Action: abi.ActionRewrite, Text: &text}, nil
	})
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("redact", "grants = { rewrite = true }"), Components: components{"redact": redact},
		Files:   texts{"a": "user\nhunter2\nhost\n", "b": "user\n"},
		Replies: replies{ht.Use("read", `{"path":"a"}`, "read", `{"path":"b"}`), ht.Use("write", writing("a"), "write", writing("b")), ht.Say("done")},
	})
	w.Run("go")
	ht.Contains(t, w.Sent(), "unseen lines: 2)", "Replaced b")
	equal(t, "a", w.File("a"), "user\nhunter2\nhost\n")
}

func TestLinesThatWereSpilledAreNotSeen(t *testing.T) {
	var content strings.Builder
	for n := range 9 {
		fmt.Fprintln(&content, strings.Repeat(fmt.Sprint(n), 97)) // read gives 100 bytes a line
	}
	w := ht.New(t, ht.Setup{
		Recipe: "[context.spill]\nover = 800\nhead = 250\ntail = 150", Files: texts{"a": content.String()},
		Replies: replies{readA, writeA, ht.Use("read", `{"path":"a","offset":3,"limit":6}`), writeA, ht.Say("done")},
	})
	results := ht.All[event.ToolResult](w, w.Run("go"))
	ht.Contains(t, results[1].Content, "unseen lines: 3-8)")
	ht.Contains(t, results[3].Content, "Replaced a")
}

func TestAFileWhoseNameIsNotUTF8GoesThroughTheGateAndTheJournal(t *testing.T) {
	const name = "caf\xe9"
	w := ht.New(t, ht.Setup{Replies: replies{
		ht.Use("glob", `{"pattern":"*"}`, "read", `{"path":"caf\\xe9"}`), ht.Use("write", `{"path":"caf\\xe9","content":"two"}`), ht.Say("done"),
	}})
	if os.WriteFile(filepath.Join(w.Workspace, name), []byte("one"), 0o644) != nil {
		t.Skip("this file system takes only UTF-8 names")
	}
	s := w.Run("go")
	equal(t, "the file", w.File(name), "two")
	equal(t, "the requests that replay", len(w.Replay(s.ID())), 3)
}
