//go:build unix

package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// canary has the shape of a GitHub token. It is in parts so that no scanner
// takes this file for a leak, and so that half a leak is found too.
const (
	canaryHead, canaryTail = "ghp" + "_C4n4ryQ7wX2kLm9", "Zt5Vb8Rj3Hs6Dp1Fy0GeN"
	canary                 = canaryHead + canaryTail
)

// planted is the canary, after a label by which the test knows that the text
// around it did get through.
func planted(label string) string { return "in-" + label + " " + canary }

// dataFiles returns the bytes of every file in the host's data folder.
func dataFiles(t *testing.T, w *ht.World) string {
	t.Helper()
	var all strings.Builder
	must(t, filepath.WalkDir(w.Options.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		all.Write(data)
		return err
	}))
	return all.String()
}

// noCanary checks that the model was sent each label, and that no part of the
// canary was sent or is on the disk.
func noCanary(t *testing.T, w *ht.World, labels ...string) {
	t.Helper()
	sent := string(slices.Concat(w.Model.Bodies()...))
	for _, label := range labels {
		ht.Contains(t, sent, "in-"+label+" [REDACTED")
	}
	whileOpen := dataFiles(t, w)
	ht.Contains(t, whileOpen, "[REDACTED")
	must(t, w.Close())
	ht.Lacks(t, sent+whileOpen+dataFiles(t, w), canaryHead[:10], canaryTail[10:])
}

var redacting = builtinGuest("secrets", "grants.rewrite = true")

func TestACanaryInAnySourceReachesNeitherTheModelNorTheJournal(t *testing.T) {
	var s *host.Session
	var objected bool
	first := ht.Use(
		"read", `{"path":"sub/notes.txt"}`, "grep", `{"pattern":"in-grep"}`, "glob", `{"pattern":"in-*"}`,
		"shell", `{"command":"cat shell.txt"}`, "app__works", "{}", "app__fails", "{}", "script", "{}", "write", `{"path":"x","content":""}`,
	)
	first.Before = func() {
		if err := errors.Join(s.Steer(t.Context(), planted("steer")), s.Inject(t.Context(), "mail", planted("inject"))); err != nil {
			t.Error(err)
		}
	}
	app := providing([]abi.Item{{ID: planted("id"), Text: planted("provider")}})
	app.Sections = []abi.Section{{Name: "s", Text: planted("section")}}
	app.Tools = []host.Tool{
		toolOf("works", true, func(context.Context, json.RawMessage) (string, error) { return planted("result"), nil }).Tools[0],
		toolOf("fails", true, func(context.Context, json.RawMessage) (string, error) { return "", errors.New(planted("tool-error")) }).Tools[0],
	}
	app.Tools[0].Description = planted("description")
	app.Tools[0].InputSchema = fmt.Appendf(nil, `{"type":"object","properties":{"a":{"type":"string","description":%q,"default":%q}}}`,
		planted("schema"), planted("default"))
	app.Hooks = map[abi.Event]host.Hook{
		abi.PreToolUse: func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			if ev.Tool == "write" {
				return abi.Block(planted("reason")), nil
			}
			return abi.Continue(), nil
		},
		abi.PreTurnEnd: func(context.Context, abi.Hook) (abi.Decision, error) {
			if objected {
				return abi.Continue(), nil
			}
			objected = true
			return abi.Block(planted("objection")), nil
		},
		abi.TurnEnd: func(context.Context, abi.Hook) (abi.Decision, error) {
			return abi.Decision{}, errors.New(planted("hook-error"))
		},
	}
	w := ht.New(t, ht.Setup{
		Instructions: true,
		Recipe: fmt.Sprintf("[shell]\nconfine = 'external'\n[prompt]\nguidelines = %q", planted("guidelines")) + redacting +
			builtinGuest("static", fmt.Sprintf("config.items = [{ text = %q }]", planted("static"))) +
			ht.Guest("app", "grants.prompt = true") + ht.Guest("down") + "[[guest]]\nsource = 'script.js'\ngrants.read = ['*.txt']",
		Components: components{"app": app, "down": failingWithCanary},
		Beside: texts{"script.js": fmt.Sprintf(
			`const tools = {script: {run: () => %q + " " + bridle.call("read", {path: "guest.txt"})}}`, planted("script"))},
		Files: texts{
			"AGENTS.md": planted("instructions"), "sub/AGENTS.md": planted("nested"), "sub/notes.txt": planted("file"),
			"grep.txt": planted("grep"), planted("name"): "", "shell.txt": planted("shell"), "guest.txt": planted("guest-read"),
		},
		Replies: replies{first, ht.Say("done"), ht.Say("done")},
	})
	s = w.Session(host.SessionOptions{})
	_, err := s.Run(t.Context(), planted("prompt"))
	must(t, err)
	ht.Contains(t, w.Journal(s), "in-provider-error [REDACTED", "in-hook-error [REDACTED")
	noCanary(t, w, strings.Fields(`prompt steer inject file grep name shell result tool-error script guest-read instructions nested
		static provider id section guidelines description schema default reason objection`)...)
}

func TestACanaryInWhatALongSessionAddsAndBringsBack(t *testing.T) {
	long := toolOf("long", true, func(context.Context, json.RawMessage) (string, error) { return strings.Repeat("word ", 2000), nil })
	long.Spill = func(_ context.Context, _ int64, result event.ToolResult) (string, error) {
		if result.Tool != "long" {
			return result.Content, nil
		}
		return planted("spill"), nil
	}
	w := ht.New(t, ht.Setup{
		Recipe:     "[context]\nskill_dirs = ['skills']" + redacting + ht.Guest("long"),
		Components: components{"long": long},
		Beside:     texts{"skills/pdf/SKILL.md": "---\ndescription: " + planted("listing") + "\n---\n" + planted("skill")},
		Files:      texts{"a.txt": planted("program")},
		Replies: replies{
			ht.Use("skill", `{"name":"pdf"}`, "long", "{}", "ask_user_question", `{"questions":[{"id":"q","question":"Which?"}]}`,
				"program", `{"source":"async function run(ctx) { return (await ctx.tool('read', {path: 'a.txt'})).content }","allowed_tools":["read"]}`),
			ht.Say(strings.Repeat("a long answer ", 2000)), ht.Say(planted("summary")), ht.Use("report_goal", `{"status":"met"}`), ht.Say("done"),
		},
	})
	s := w.Session(host.SessionOptions{Asker: func(context.Context, host.QuestionRequest) ([]host.Answer, error) {
		return []host.Answer{{ID: "q", Text: planted("answer")}}, nil
	}})
	_, err := s.Run(t.Context(), "go")
	must(t, errors.Join(err, s.Compact(t.Context()), s.SetGoal(t.Context(), planted("goal"))))
	_, err = s.Run(t.Context(), "go on")
	must(t, err)
	noCanary(t, w, strings.Fields("listing skill spill answer program summary goal")...)
}

var failingWithCanary = host.Component{Provider: func(context.Context, abi.ContextRequest) ([]abi.Item, error) {
	return nil, errors.New(planted("provider-error"))
}}

func TestACanaryInAnErrorThatEndsTheTurn(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: redacting + ht.Guest("down", "on_error = 'block'"), Components: components{"down": failingWithCanary}})
	result, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
	equal(t, "the reason", result.Reason, event.Failed)
	ht.Contains(t, fmt.Sprint(err), "in-provider-error [REDACTED")
	noCanary(t, w)
}

func TestACanaryInABranchsOrAFilesName(t *testing.T) {
	w, sh := repository(t, redacting)
	sh(fmt.Sprintf("git init -qb fix/%s; : > '%s'", canary, planted("git")))
	w.Run("go")
	ht.Contains(t, w.Sent(), "On branch fix/[REDACTED")
	noCanary(t, w, "git")
}

func TestACanaryInTheNameOfATmuxWindow(t *testing.T) {
	tmux := privateTmux(t)
	t.Setenv("TMUX_PANE", tmux("new-window", "-P", "-F", "#{pane_id}", "-n", planted("tmux"), "cat"))
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: redacting + builtinGuest("tmux", "grants.tmux = true")})
	w.Run("go")
	noCanary(t, w, "tmux")
}

func TestACanaryInASessionThatRanWithoutTheHook(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t)})
	// The second canary lies where the snapshot cuts a long message.
	old := pastSession(t, w, host.SessionOptions{}, planted("reference"), strings.Repeat("a ", 8<<10-10)+canary)
	recipe, err := os.ReadFile(w.Options.Recipe)
	must(t, err)
	must(t, os.WriteFile(w.Options.Recipe, append(recipe, redacting+referencing...), 0o644))
	w.Reopen()
	s := w.Run("@session:" + old)
	ht.Contains(t, w.Sent(), "in-reference [REDACTED", " more bytes]")
	ht.Lacks(t, w.Sent()+w.Journal(s), canaryHead[:10], canaryTail[10:])
}

func TestACanaryAcrossTheBoundaryOfAPiece(t *testing.T) {
	for name, filler := range map[string]string{"lines": "a line\n", "words": "word ", "one run": "."} {
		t.Run(name, func(t *testing.T) {
			text := func(label string) string {
				return strings.Repeat(filler, 64<<10)[:64<<10-len(canaryHead)-len("in-"+label+".")] + "in-" + label + "." + canary + ".end"
			}
			w := ht.New(t, ht.Setup{
				Recipe:  "context_window = 10000000" + redacting + ht.Guest("p", "limits.context = '1MiB'") + ht.Guest("long"),
				Replies: replies{ht.Use("long", "{}"), ht.Say("done")},
				Components: components{
					"p":    providing([]abi.Item{{Text: text("item")}}),
					"long": toolOf("long", true, func(context.Context, json.RawMessage) (string, error) { return text("result"), nil }),
				},
			})
			w.Run(text("prompt"))
			ht.Contains(t, w.Sent(), "in-prompt.[REDACTED", "in-item.[REDACTED", "in-result.[REDACTED")
			noCanary(t, w)
		})
	}
}

func TestACanaryWhereATextIsCut(t *testing.T) {
	run := func(n int) string { return strings.Repeat(".", n) + canary + strings.Repeat(".", 4000) }
	w := ht.New(t, ht.Setup{
		Model: agreeable(t), Files: texts{"AGENTS.md": run(980)},
		Recipe:     redacting + builtinGuest("instructions", "grants.read = ['*.md']", "config.max_bytes = 1000") + ht.Guest("p", "limits.context = '1KiB'"),
		Components: components{"p": providing([]abi.Item{{Text: run(830)}})},
	})
	w.Run(planted("prompt"))
	equal(t, "the number of cuts", strings.Count(w.Sent(), "[Cut to fit"), 2)
	noCanary(t, w)
}
