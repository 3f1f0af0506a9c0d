package compact_test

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
	"github.com/bridle/bridle/internal/text/tokens"
)

func TestALongResultIsSpilled(t *testing.T) {
	w := scene{window: 128_000, replies: []reply{ht.Use("say", sayArgs("fits", 50_000), "say", sayArgs("big", 120_000))}}.open(t)
	s := w.run("go")

	spills := replaces(w, s, event.Spilled)
	equal(t, "spills", fmt.Sprint(len(spills), len(spills[0].Hides)), "1 1")
	id, big, messages := spills[0].Hides[0], output("big", 120_000), decode(t, w.Sent()).Messages
	equal(t, "the result at the limit", messages[len(messages)-2].Content, output("fits", 50_000))
	ht.Contains(t, messages[len(messages)-1].Content, big[:11_990], big[len(big)-3990:], fmt.Sprintf("read_spill with id %d and offset 12000", id))
	ht.Lacks(t, w.Sent(), "big line 1000 ")
	equal(t, "the original", readWhole(t, s, id), big)
	equal(t, "a page", readSpill(t, s, fmt.Sprintf(`{"id":%d,"offset":4,"limit":6}`, id)).Content, "line 0\n[… 119990 more bytes. To go on, use offset 10 …]")
	checkRequests(t, w, s.ID(), w.Model.Bodies())
}

func TestReadSpillReadsOnlyTheModelsResultsInThisSession(t *testing.T) {
	w := scene{window: 128_000, replies: saying(1, 60_000)}.open(t)
	s := w.run("go")
	id := replaces(w, s, event.Spilled)[0].Hides[0]
	_, err := s.CallTool(t.Context(), host.Call{Tool: "say", Args: []byte(sayArgs("private", 100))})
	must(t, err)

	last := int64(strings.Count(w.Journal(s), "\n"))
	for other := int64(-1); other <= last; other++ {
		if other != id {
			ht.Contains(t, readSpill(t, s, fmt.Sprintf(`{"id":%d}`, other)).Content, "no result with id")
		}
	}
	ht.Contains(t, readSpill(t, s, fmt.Sprintf(`{"id":%d,"offset":60001}`, id)).Content, "has only 60000 bytes")
	ht.Contains(t, readSpill(t, w.session(), fmt.Sprintf(`{"id":%d}`, id)).Content, "no result with id")
}

func TestWhatReadSpillGivesDoesNotSpill(t *testing.T) {
	first := scene{window: 128_000, replies: saying(1, 200_000)}.open(t)
	id := replaces(first, first.run("go"), event.Spilled)[0].Hides[0]

	w := scene{window: 128_000, replies: append(saying(1, 200_000), ht.Use("read_spill", fmt.Sprintf(`{"id":%d,"offset":12000,"limit":999999}`, id)))}.open(t)
	equal(t, "spills", len(replaces(w, w.run("go"), event.Spilled)), 1)
	ht.Contains(t, w.Sent(), "r1 line 1000 ", "use offset 62000")
}

func TestSpillScalesToASmallWindow(t *testing.T) {
	var calls []string
	for i := range 8 {
		calls = append(calls, "say", sayArgs(fmt.Sprint("r", i), 4000))
	}
	w := scene{window: 4096, allTools: true, replies: []reply{ht.Use(calls...)}}.open(t)
	s := w.run("go")
	equal(t, "spilled results", len(replaces(w, s, event.Spilled)[0].Hides), 8)
	if n := tokens.Count(w.Sent()); n > 4096 {
		t.Errorf("the request has %d tokens", n)
	}
}

func TestPruningAloneMakesRoom(t *testing.T) {
	w := scene{window: 40_000, replies: saying(4, 30_000)}.open(t)
	s := w.run("go")

	equal(t, "requests for a summary", len(summaryRequests(w)), 0)
	pruned := replaces(w, s, event.Pruned)
	equal(t, "prunes and their results", fmt.Sprint(len(pruned), len(pruned[0].Hides)), "1 3")
	old := output("r1", 30_000)
	chars := []rune(old)
	ht.Contains(t, pruned[0].Contents[0], string(chars[:4096])+"\n[…", "…]\n"+string(chars[len(chars)-1024:]))
	ht.Lacks(t, w.Sent(), "r1 line 300 ")
	ht.Contains(t, w.Sent(), "r4 line 300 ")
	equal(t, "the original", readWhole(t, s, pruned[0].Hides[0]), old)
	checkRequests(t, w, s.ID(), w.Model.Bodies())
}

func TestAPrunedSpillGivesTheOriginalsOffsets(t *testing.T) {
	w := scene{window: 18_000, replies: saying(4, 70_000)}.open(t)
	head := string([]rune(output("r1", 70_000))[:4096])
	ht.Contains(t, replaces(w, w.run("go"), event.Pruned)[0].Contents[0], "of 70000 bytes", fmt.Sprint("offset ", len(head)))
}

func TestPruningCountsCharacters(t *testing.T) {
	repeat := host.Tool{Name: "repeat", ReadOnly: true, Run: func(_ context.Context, raw json.RawMessage) (string, error) {
		var args struct{ Times int }
		err := json.Unmarshal(raw, &args)
		return strings.Repeat("語", args.Times), err
	}}
	for window, want := range map[int][][2]int{
		128_000: {{4096, 1024}},
		// Here an old result may have 20,000 bytes, so both are cut, to 15,000.
		40_000: {{4000, 1000}, {4000, 1000}},
	} {
		full := ht.Say("read")
		full.Usage = &event.Usage{Input: window, Output: 1}
		w := scene{window: window, recipe: "[context.compact]\nkeep_percent = 0", component: host.Component{Tools: []host.Tool{repeat}}, replies: []reply{
			ht.Use("app__repeat", `{"times":8192}`), ht.Use("app__repeat", `{"times":8193}`), full,
		}}.open(t)
		s := w.run("go")
		_, err := s.Run(t.Context(), "go on")
		must(t, err)
		var got [][2]int
		for _, r := range replaces(w, s, event.Pruned) {
			for _, content := range r.Contents {
				head, tail, _ := strings.Cut(content, "\n[…")
				got = append(got, [2]int{strings.Count(head, "語"), strings.Count(tail, "語")})
			}
		}
		equal(t, fmt.Sprint("the characters kept in a window of ", window), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestTheRecipeSetsTheLimits(t *testing.T) {
	w := scene{window: 128_000, recipe: "[context.spill]\nover = 500\nhead = 9\ntail = 0", replies: saying(1, 501)}.open(t)
	w.run("go")
	ht.Contains(t, w.Sent(), `"r1 line 0\n[… 492 of 501 bytes`)

	_, err := host.Open(t.Context(), ht.Prepare(t, ht.Setup{Recipe: "[context.compact]\nat_percent = 800"}).Options)
	ht.Contains(t, fmt.Sprint(err), "agent.toml:6", "from 1 to 100")
}

func TestAComponentReplacesSpillAndPruning(t *testing.T) {
	app := ht.On(abi.PreContext, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		return abi.RewriteText(strings.ReplaceAll(ev.Text, "SECRET", "***")), nil
	})
	app.Spill = func(_ context.Context, id int64, result event.ToolResult) (string, error) {
		if strings.HasPrefix(result.Content, "r5") {
			return fmt.Sprint("spilt SECRET ", result.Tool, id > 0), nil
		}
		return result.Content, nil
	}
	app.Prune = func(_ context.Context, _ int64, result event.ToolResult) (string, error) {
		return "pruned " + result.Content[:2], nil
	}
	w := scene{window: 7200, component: app, replies: saying(5, 5000)}.open(t)
	s := w.run("go")
	ht.Contains(t, w.Sent(), "spilt *** saytrue", "pruned r1", "pruned r2")
	ht.Lacks(t, w.Journal(s), "SECRET")
}

func TestAPolicyThatPanicsLeavesItToTheBuiltInOne(t *testing.T) {
	w := scene{window: 128_000, replies: saying(1, 60_000), component: host.Component{
		Spill: func(context.Context, int64, event.ToolResult) (string, error) { panic("oops") },
	}}.open(t)
	ht.Contains(t, notices(w, w.run("go")), "spill strategy failed", "oops")
	ht.Contains(t, w.Sent(), "of 60000 bytes are left out")
}
