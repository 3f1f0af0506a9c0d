package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// crash is what a process that died at some moment would have left.
type crash struct {
	at string
	// journal is a copy of the files on the disk.
	journal map[string]string
	// published is the last event that the application had been told of, and
	// started the calls that had begun.
	published int64
	started   []string
}

// Promise 5: wherever the process dies, a resume finds all that was
// acknowledged, closes every call, and starts none again. (The command's tests
// kill a real process.)
func TestACrashLosesNothingAndStartsNoCallTwice(t *testing.T) {
	var w *ht.World
	var s *host.Session
	var crashes []crash
	var started []string
	published := make(chan int64, 1000)
	var last int64
	die := func(at string) {
		for len(published) > 0 {
			last = <-published
		}
		c := crash{at: at, journal: texts{}, published: last, started: started}
		// Nothing is checkpointed in so short a session, so the log's files need
		// not be copied at one instant.
		for _, name := range []string{"journal.db", "journal.db-wal"} {
			data, err := os.ReadFile(filepath.Join(w.Options.DataDir, "journal", name))
			must(t, err)
			c.journal["journal/"+name] = string(data)
		}
		crashes = append(crashes, c)
	}
	launch := toolOf("launch", false, func(ctx context.Context, args json.RawMessage) (string, error) {
		started = append(started, string(args))
		if die("in a tool"); string(args) == `{"n":2}` {
			_, err := s.CallTool(ctx, host.Call{Tool: "launch", Args: json.RawMessage(`{"n":3}`)})
			return "", err
		}
		return "launched", nil
	})
	launch.Hooks = map[abi.Event]host.Hook{}
	for _, e := range []abi.Event{
		abi.PrePrompt, abi.GenerateStart, abi.GenerateEnd, abi.PreToolUse, abi.PreToolResult, abi.PostToolUse, abi.PreTurnEnd, abi.TurnEnd,
	} {
		launch.Hooks[e] = func(context.Context, abi.Hook) (abi.Decision, error) {
			die(string(e))
			return abi.Continue(), nil
		}
	}
	w = ht.New(t, ht.Setup{
		Recipe: ht.Guest("launch"), Components: components{"launch": launch},
		Model: modeltest.StartFunc(t, func(n int, _ []byte) modeltest.Reply {
			if n == 0 {
				return ht.Use("launch", `{"n":1}`, "launch", `{"n":2}`)
			}
			return ht.Say("ok")
		}),
	})
	s = w.Session(host.SessionOptions{OnEvent: func(e event.Event) { published <- e.Seq }})
	_, err := s.Run(t.Context(), "go")
	must(t, err)
	die("after the turn")
	original := strings.SplitAfter(w.Journal(s), "\n")

	for i, c := range crashes {
		t.Run(fmt.Sprint(i, " ", c.at), func(t *testing.T) {
			after := ht.Prepare(t, ht.Setup{Model: w.Model, Recipe: ht.Guest("launch"), Components: components{
				"launch": toolOf("launch", false, func(context.Context, json.RawMessage) (string, error) {
					t.Error("a call was started again")
					return "", nil
				}),
			}})
			ht.WriteFiles(t, after.Options.DataDir, c.journal)
			after.Reopen()
			resumed, err := after.Resume(t.Context(), s.ID(), host.SessionOptions{})
			must(t, err)
			if !strings.HasPrefix(after.Journal(resumed), strings.Join(original[:c.published], "")) {
				t.Errorf("some of the %d published events are lost", c.published)
			}
			_, err = resumed.Run(t.Context(), "go on")
			must(t, err)

			status := map[string]event.Status{}
			for _, result := range ht.All[event.ToolResult](after, resumed) {
				equal(t, "an earlier result of "+result.ID, status[result.ID], "")
				status[result.ID] = result.Status
			}
			mayHaveRun := map[string]bool{}
			for _, call := range ht.All[event.ToolCall](after, resumed) {
				mayHaveRun[string(call.Args)] = status[call.ID] == event.Ran || status[call.ID] == event.OutcomeUnknown
			}
			for _, args := range c.started {
				equal(t, "whether the journal owns to "+args, mayHaveRun[args], true)
			}
			equal(t, "the results sent", strings.Count(after.Sent(), `"role":"tool"`), strings.Count(after.Sent(), `"name":"launch","arguments"`))
			equal(t, "the turns that ended", len(ht.All[event.TurnEnd](after, resumed)), len(ht.All[event.TurnStart](after, resumed)))
			after.Replay(s.ID())
		})
	}
}
