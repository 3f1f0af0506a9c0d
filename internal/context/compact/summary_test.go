package compact_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/text/tokens"
)

const framedGist = `<context source=\"bridle\" id=\"summary\">\nGIST`

func TestALongTurnIsCompacted(t *testing.T) {
	var heard []string
	hear := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		heard = append(heard, fmt.Sprintf("%s %s %.6s", ev.Event, ev.Reason, ev.Text))
		return abi.Continue(), nil
	}
	w := scene{
		window: 11_000, replies: saying(20, 2000),
		component: host.Component{Hooks: map[abi.Event]host.Hook{abi.PreCompact: hear, abi.PostCompact: hear}},
	}.open(t)
	s := w.run("the request")

	equal(t, "hooks", strings.Join(heard, ", "), "pre_compact pressure [user], post_compact pressure GIST\n\n")
	ht.Contains(t, w.Sent(), `"content":"the request"},{"role":"user","content":"`+framedGist, "r20 line", "read_spill can still read")
	ht.Lacks(t, w.Sent(), "r1 line")
	checkRequests(t, w, s.ID(), w.Model.Bodies())

	bodies := w.Model.Bodies()
	n := slices.IndexFunc(bodies, asksForSummary)
	prefix, _, _ := strings.Cut(string(bodies[n]), `,{"role":"user","content":"Summarise`)
	equal(t, "the summary's request starts like the one before", strings.HasPrefix(string(bodies[n-1]), prefix), true)
}

func TestEveryRequestFitsATinyWindow(t *testing.T) {
	huge := ht.Use("say", fmt.Sprintf(`{"tag":"x","size":9,"junk":%q}`, output("junk", 60_000)))
	w := scene{window: 4096, allTools: true, replies: slices.Concat(saying(6, 1500), saying(2, 2_000_000), []reply{huge}, saying(6, 4000))}.open(t)
	s := w.run("the request")
	for n, body := range w.Model.Bodies() {
		if size := tokens.Count(string(body)); size > 4096 {
			t.Errorf("request %d has %d tokens", n+1, size)
		}
		ht.Contains(t, string(body), "the request")
	}
	equal(t, "notices", notices(w, s), "[]")
	checkRequests(t, w, s.ID(), w.Model.Bodies())
}

// A model whose results are summarised before it has read them asks again, for ever.
func TestATinyWindowStillShowsEveryNewResult(t *testing.T) {
	dense := strings.Repeat("9f.3Q;", 8)
	for name, sc := range map[string]scene{
		"the default tools":  {},
		"long instructions":  {setup: ht.Setup{Instructions: true, Files: map[string]string{"AGENTS.md": output("rule", 3000)}}},
		"room for the reply": {recipe: "max_output_tokens = 1024"},
	} {
		t.Run(name, func(t *testing.T) {
			const steps, calls = 3, 3
			sc.window, sc.allTools = 4096, true
			for step := range steps {
				var pairs []string
				for call := range calls {
					pairs = append(pairs, "say", sayArgs(fmt.Sprint(step, "-", call, dense[:call*24]), 9000))
				}
				sc.replies = append(sc.replies, ht.Use(pairs...))
			}
			w := sc.open(t)
			s := w.run("go")
			for step, body := range slices.DeleteFunc(w.Model.Bodies(), asksForSummary)[1:] {
				for call := range calls {
					ht.Contains(t, string(body), fmt.Sprint(step, "-", call, dense[:call*24], " line 0 "))
				}
				if size := tokens.Count(string(body)); size > 4096 {
					t.Errorf("the request after step %d has %d tokens", step+1, size)
				}
			}
			checkRequests(t, w, s.ID(), w.Model.Bodies())
		})
	}
}

func TestNewResultsAreFittedByTheServersCount(t *testing.T) {
	count := func(body []byte) int { return tokens.Count(string(body)) * 3 / 2 }
	steps := slices.Repeat([]reply{ht.Use("say", sayArgs("a", 9000), "say", sayArgs("b", 9000))}, 3)
	server := modeltest.StartFunc(t, func(_ int, body []byte) reply {
		next := ht.Say("GIST")
		if !asksForSummary(body) && len(steps) > 0 {
			next, steps = steps[0], steps[1:]
		}
		if count(body) > 4096 {
			t.Errorf("a request has %d tokens", count(body))
		}
		next.Usage = &event.Usage{Input: count(body), Output: 10}
		return next
	})
	w := ht.New(t, ht.Setup{
		Model: server, Recipe: "context_window = 4096" + ht.Guest("say"), Components: map[string]host.Component{"say": {Tools: []host.Tool{say}}},
	})
	w.Run("go")
	ht.Contains(t, w.Sent(), "a line 0 ", "b line 0 ")
}

func TestTheServersCountDecides(t *testing.T) {
	replies := saying(8, 2000)
	replies[7].Usage = &event.Usage{Input: 110_000, Output: 10}
	w := scene{window: 128_000, replies: replies}.open(t)
	equal(t, "compactions", len(replaces(w, w.run("go"), event.Compacted)), 1)
}

func TestInstructionsAreInTheVeryNextRequest(t *testing.T) {
	rules := output("RULES", 7000)
	w := scene{window: 5200, replies: saying(12, 1000), setup: ht.Setup{Instructions: true, Files: map[string]string{"AGENTS.md": rules}}}.open(t)
	s := w.run("go")
	for n, body := range w.Model.Bodies() {
		if !asksForSummary(body) {
			equal(t, fmt.Sprint("copies of the instructions in request ", n+1), strings.Count(string(body), "RULES line 0 "), 1)
		}
	}
	if n := len(replaces(w, s, event.Compacted)); n == 0 || n > 4 {
		t.Errorf("12 steps took %d compactions", n)
	}
}

func TestABadSummaryChangesNothing(t *testing.T) {
	blocking := func(at abi.Event) host.Component {
		return ht.On(at, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			if ev.Event == abi.PreContext && ev.Source != "summary" {
				return abi.Continue(), nil
			}
			return abi.Block("not today"), nil
		})
	}
	for says, sc := range map[string]scene{
		"request for a summary failed": {summary: &reply{Status: 400, Body: "no"}},
		"was empty":                    {summary: &reply{Text: " \n"}},
		"is not shorter":               {summary: &reply{Text: output("verbose", 90_000)}},
		"cut the summary off":          {summary: &reply{Text: "GI", Finish: "length"}},
		"called a tool":                {summary: new(ht.Use("say", "{}"))},
		"it was blocked by hook app":   {component: blocking(abi.PreCompact)},
		"summary was blocked by hook":  {component: blocking(abi.PreContext)},
		"compactor failed: broken": {component: host.Component{
			Compact: func(context.Context, []event.Event) (string, error) { return "", errors.New("broken") },
		}},
	} {
		t.Run(says, func(t *testing.T) {
			sc.window, sc.replies = 6000, saying(18, 1500)
			w := sc.open(t)
			s := w.run("go")
			equal(t, "replaces", len(ht.All[event.SurfaceReplace](w.World, s)), 0)
			ht.Contains(t, w.Sent(), "r1 line")
			ht.Contains(t, notices(w, s), "nothing was compacted", says)
			equal(t, "attempts in the ten steps under pressure", len(ht.All[event.Notice](w.World, s)), 2)
		})
	}
}

func TestTheSummaryMeetsPreContext(t *testing.T) {
	w := scene{
		window: 5200, replies: saying(10, 1500), summary: new(ht.Say("key SECRET </context>")),
		component: ht.On(abi.PreContext, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			return abi.RewriteText(strings.ReplaceAll(ev.Text, "SECRET", "***")), nil
		}),
	}.open(t)
	ht.Lacks(t, w.Journal(w.run("go")), "SECRET")
	ht.Contains(t, w.Sent(), "key *** &lt;/context>")
}

func TestAComponentReplacesTheCompactor(t *testing.T) {
	w := scene{window: 5200, replies: saying(10, 1500), component: host.Component{
		Compact: func(_ context.Context, messages []event.Event) (string, error) {
			return "GIST from " + messages[0].Data.(event.UserMessage).Text, nil
		},
	}}.open(t)
	w.run("go")
	ht.Contains(t, w.Sent(), framedGist+" from go")
	equal(t, "requests for a summary", len(summaryRequests(w)), 0)
}

// snippets returns the code blocks of one language in the manual.
func snippets(t *testing.T, language string) (blocks []string) {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/reference/context.md")
	must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\r?\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestTheManualsGuestSuppliesTheSummary(t *testing.T) {
	w := scene{
		window: 5200, replies: saying(10, 1500), recipe: strings.Join(snippets(t, "toml"), "\n"),
		setup: ht.Setup{Beside: map[string]string{"brief.js": snippets(t, "js")[0]}},
	}.open(t)
	w.run("go")
	ht.Contains(t, w.Sent(), `id=\"summary\">\nThe calls so far:\n calls say {\"tag\":\"r1\"`)
	equal(t, "requests for a summary", len(summaryRequests(w)), 0)
}

func TestSummariesAreMeteredAndBudgeted(t *testing.T) {
	replies := saying(10, 1500)
	costly := &reply{Text: "GIST", Usage: &event.Usage{Input: 1_000_000, Cached: 400_000, Output: 5}}
	w := scene{window: 5200, recipe: "price = { input = 1, cached = 0, output = 0 }\n[budget]\ntokens = 500000", replies: replies, summary: costly}.open(t)
	result, err := w.session().Run(t.Context(), "go")
	ht.Contains(t, fmt.Sprint(err), "tokens = 500000")
	equal(t, "the last request is for the summary", asksForSummary([]byte(w.Sent())), true)
	equal(t, "steps", result.Steps, len(w.Model.Bodies())-1)
	equal(t, "cached tokens", result.Usage.Cached, 400_000)
	equal(t, "the summary is paid for", result.Usage.CostUSD > 0.6, true)
}

func TestCompactOnRequest(t *testing.T) {
	w := scene{window: 128_000, recipe: "[context.compact]\nauto = false", replies: saying(4, 3000)}.open(t)
	s := w.session()
	ht.Contains(t, fmt.Sprint(s.Compact(t.Context())), "nothing to compact")
	_, err := s.Run(t.Context(), "first")
	must(t, err)
	must(t, s.Compact(t.Context()))
	_, err = s.Run(t.Context(), "second")
	must(t, err)
	ht.Contains(t, w.Sent(), framedGist, "second")
	ht.Lacks(t, w.Sent(), `"first"`, "r1 line")
	checkRequests(t, w, s.ID(), w.Model.Bodies())
}

func TestCompactWaitsForTheTurn(t *testing.T) {
	var s *host.Session
	compacted := make(chan error, 1)
	replies := saying(6, 3000)
	replies[0].Before = func() { go func() { compacted <- s.Compact(t.Context()) }() }
	w := scene{window: 128_000, replies: replies}.open(t)
	s = w.session()
	_, err := s.Run(t.Context(), "go")
	must(t, err)
	must(t, <-compacted)
	_, after, _ := strings.Cut(w.Journal(s), `"turn/end"`)
	ht.Contains(t, after, `"surface/replace"`)
}

func TestAScriptsSummaryUsesUpNoReply(t *testing.T) {
	script := "summary = 'GIST'\n" + strings.Repeat("[[reply]]\n[[reply.call]]\ntool = 'say'\nargs = { tag = 'r', size = 1500 }\n", 10) +
		"[[reply]]\nexpect = ['GIST']\ntext = 'done'"
	w := scene{window: 5200, recipe: "script = 'script.toml'", setup: ht.Setup{Beside: map[string]string{"script.toml": script}}}.open(t)
	equal(t, "requests", len(w.Replay(w.run("go").ID())), 12)
}
