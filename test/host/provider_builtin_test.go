package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/text/textfile"
)

// builtinGuest is the recipe's entry for a first-party guest.
func builtinGuest(name string, keys ...string) string {
	return fmt.Sprintf("\n[[guest]]\nsource = 'builtin:%s'\n%s\n", name, strings.Join(keys, "\n"))
}

func TestInstructionsFollowTheWorkWithinATurn(t *testing.T) {
	var w *ht.World
	remove := ht.Use("glob", `{"pattern":"*.go"}`)
	remove.Before = func() { _ = os.Remove(filepath.Join(w.Workspace, "sub", "CLAUDE.md")) }
	w = ht.New(t, ht.Setup{
		Instructions: true,
		Files:        texts{"AGENTS.md": "use tabs", "sub/CLAUDE.md": "sub rules", "sub/a.go": "a", "far/AGENTS.md": "never touched"},
		Replies: replies{
			ht.Use("read", `{"path":"sub/a.go"}`),
			ht.Use("edit", `{"path":"AGENTS.md","old_text":"tabs","new_text":"gaps"}`),
			remove,
			ht.Use("write", `{"path":"sub/AGENTS.md","content":"new rules"}`),
			ht.Say("ok"), ht.Say("ok"),
		},
	})
	s := w.Run("go")
	for step, want := range []string{
		`id=\"AGENTS.md\">\nuse tabs`, `id=\"sub/CLAUDE.md\">\nsub rules`, `id=\"AGENTS.md\">\nuse gaps`,
		`id=\"sub/CLAUDE.md\">\n[Withdrawn`, `id=\"sub/AGENTS.md\">\nnew rules`,
	} {
		body := string(w.Model.Bodies()[step])
		ht.Contains(t, body, want)
		equal(t, "the number of items", strings.Count(body, `<context source=\"instructions\"`), step+1)
	}
	must(t, os.Rename(filepath.Join(w.Workspace, "AGENTS.md"), filepath.Join(w.Workspace, "CLAUDE.md")))
	ht.Contains(t, contextOfTurn(t, w, s, "again"), "instructions/AGENTS.md: [Withdrawn", "instructions/CLAUDE.md: use gaps")
}

func TestLongInstructionsTakeNothingFromTheOtherProviders(t *testing.T) {
	long := strings.Repeat("Keep to the house style.\n", 2400) + "The end."
	w := ht.New(t, ht.Setup{
		Instructions: true, Files: texts{"AGENTS.md": long}, Model: agreeable(t),
		Recipe: ht.Guest("p"), Components: components{"p": providing([]abi.Item{{Text: "also here"}})},
	})
	equal(t, "whether all is there", contextOfTurn(t, w, w.Session(host.SessionOptions{}), "go") == "instructions/AGENTS.md: "+long+" | p/: also here", true)
}

func TestInstructionsAndStaticItemsComeBackAfterACompaction(t *testing.T) {
	const steps = 12
	var work int
	w := ht.New(t, ht.Setup{
		Instructions: true, Files: texts{"AGENTS.md": "use tabs", "big": strings.Repeat("some words to fill the window\n", 150)},
		Recipe: "context_window = 8000" + builtinGuest("static", `config.items = [{ text = "we bill in euros" }]`),
		Model: modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
			if !strings.Contains(string(body), `"tools":`) || strings.Contains(string(body), `"tool_choice":"none"`) {
				return ht.Say("A summary.")
			}
			for _, text := range []string{"use tabs", "we bill in euros"} {
				equal(t, "how often the model sees "+text, strings.Count(string(body), text), 1)
			}
			if work++; work == steps {
				return ht.Say("ok")
			}
			return ht.Use("read", `{"path":"big"}`)
		}),
	})
	w.Run("go")
	ht.Contains(t, w.Sent(), "A summary.")
}

func TestIsolatedContextKeepsWhatTheRecipeAndTheApplicationGive(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Instructions: true, Files: texts{"AGENTS.md": "merely found"}, Model: agreeable(t),
		Recipe:     "[context]\nisolated = true" + builtinGuest("static", `config.items = [{ id = "a", text = "the recipe's" }]`) + ht.Guest("app"),
		Components: components{"app": providing([]abi.Item{{Text: "the application's"}})},
	})
	equal(t, "the context", contextOfTurn(t, w, w.Session(host.SessionOptions{}), "go"), "static/a: the recipe's | app/: the application's")
}

func TestTheClockTellsTheTimeInEachTurn(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: builtinGuest("clock", "grants = { clock = true, state = true }")})
	s := w.Session(host.SessionOptions{})
	ht.Contains(t, contextOfTurn(t, w, s, "go"), "clock/time: It is ", "day 2")
	ht.Contains(t, contextOfTurn(t, w, s, "go"), "since the previous reading")
}

func TestAProviderWithoutItsGrantSaysWhichItLacks(t *testing.T) {
	t.Setenv("TMUX", "")
	w := ht.New(t, ht.Setup{
		Model: agreeable(t), Recipe: builtinGuest("clock") + builtinGuest("git") + builtinGuest("tmux") + builtinGuest("session-reference"),
	})
	s := w.Session(host.SessionOptions{})
	equal(t, "the context", contextOfTurn(t, w, s, "see @session:last"), "")
	for _, said := range []string{noticesOf(w, s), strings.Join(w.Warnings(), "\n")} {
		ht.Contains(t, said, "clock = true", "git = true", "tmux = true", "sessions = true")
	}
}

func TestTheRecipesInTheProvidersManualLoad(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/providers.md")
	must(t, err)
	snippets := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(textfile.Decode(manual), -1)
	equal(t, "whether there are any", len(snippets) > 0, true)
	for _, snippet := range snippets {
		equal(t, "the warnings", strings.Join(ht.New(t, ht.Setup{Recipe: snippet[1]}).Warnings(), "\n"), "")
	}
}
