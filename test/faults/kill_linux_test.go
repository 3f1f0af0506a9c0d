package faults

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

var (
	kills = flag.Int("kills", 12, "how many processes to kill")
	seed  = flag.Uint64("seed", 1, "chooses the moments of the kills")
)

const prompt = "do-the-work"

// work answers a turn with a command, a job and an MCP call, and then with a
// sub-agent, which has a command and a job of its own. No ID is used twice.
func work(n int, body []byte) modeltest.Reply {
	id := func(kind string) string { return fmt.Sprint(kind, n) }
	calls := []modeltest.Call{counted(id("shell"), "true", false), counted(id("job"), "sleep 600 & echo up; sleep 600", true)}
	if bytes.Contains(body, []byte(`"model":"helper"`)) {
		if bytes.Contains(body, []byte(`"tool_call_id"`)) {
			return ht.Say("helped")
		}
		return modeltest.Reply{Calls: calls}
	}
	switch bytes.Count(body[bytes.LastIndex(body, []byte(prompt)):], []byte(`"tool_call_id"`)) {
	case 0:
		return modeltest.Reply{Calls: append(calls, modeltest.Call{ID: id("mcp"), Tool: "mcp__s__count", Args: fmt.Sprintf(`{"mark":%q}`, id("mcp"))})}
	case 3:
		return modeltest.Reply{Calls: []modeltest.Call{{ID: id("task"), Tool: "task", Args: `{"agent":"helper","prompt":"help"}`}}}
	}
	return ht.Say("done")
}

func busyWorld(t *testing.T, preset string) *world {
	server, err := filepath.Abs("testdata/server.sh")
	check(t, err)
	return newWorld(t, ht.Setup{
		Model:  serve(t, work),
		Beside: map[string]string{"helper.toml": "model.name = 'helper'"},
		Recipe: fmt.Sprintf(`
			[permissions]
			preset = %q
			allow = ["mcp__s__count"]
			[[mcp]]
			name = "s"
			command = ["sh", %q]
			[[agent]]
			name = "helper"
			description = "Helps"
			recipe = "helper.toml"`, preset, server),
	})
}

func TestKills(t *testing.T) {
	testenv.Need(t, "bwrap")
	perSession := min(20, (*kills+1)/2)
	ends := map[event.Status]int{}
	for n := 0; n*perSession < *kills; n++ {
		preset := []string{"workspace-write", "danger-full-access"}[n%2]
		t.Run(fmt.Sprint(n, "/", preset), func(t *testing.T) {
			w, random := busyWorld(t, preset), rand.New(rand.NewPCG(*seed, uint64(n)))
			w.turn(prompt).succeeds()
			events := len(w.told)
			if ran := w.audit()[event.Ran]; ran != 6 {
				t.Fatalf("an undisturbed turn ran %d calls, want 6: %+v", ran, w.told)
			}
			for left := min(perSession, *kills-n*perSession); left > 0; {
				if w.turn("--resume", "last", prompt).kill(random, events) {
					left--
				}
			}
			w.turn("--resume", "last", prompt).succeeds()
			for status, count := range w.audit() {
				ends[status] += count
			}
		})
	}
	t.Logf("after %d kills with seed %d, the calls ended as %v", *kills, *seed, ends)
}

// kill kills the process a random time after a random one of its events, or
// after its start. So the moments spread over the turn at any speed of the
// machine. It reports whether the process was still running.
func (p *process) kill(random *rand.Rand, events int) bool {
	p.w.t.Helper()
	after, longest := random.IntN(events), 100*time.Microsecond<<random.IntN(8)
	if after == 0 {
		longest = 50 * time.Millisecond
	}
	var e event.Event
	for range after {
		e, _ = p.next()
	}
	// Every other kill comes as a call starts, where most can go wrong.
	for more := random.IntN(2) == 0; more; e, more = p.next() {
		if _, starts := e.Data.(event.GateDecision); starts {
			break
		}
	}
	timer := time.AfterFunc(time.Duration(random.Int64N(int64(longest))), func() { _ = p.Process.Kill() })
	defer timer.Stop()
	status := p.wait()
	if status > 0 {
		p.w.t.Fatalf("a resumed turn exited with %d:\n%s", status, &p.stderr)
	}
	return status < 0
}

func TestTwoProcessesOnOneSession(t *testing.T) {
	asked := make(chan struct{})
	w := newWorld(t, ht.Setup{Recipe: unconfined, Replies: []modeltest.Reply{
		{Calls: []modeltest.Call{counted("first", "true", false)}},
		{Hang: true, Before: func() { close(asked) }},
		ht.Say("done"),
	}})
	holder := w.turn("one")
	select {
	case <-asked:
	case <-time.After(patience):
		t.Fatal(holder.succeeds())
	}
	w.turn("--resume", "last", "two").fails(1, "in use", "wait for that to end")
	ht.Contains(t, w.start("log", "last").succeeds(), "echo first")

	check(t, holder.Process.Kill())
	holder.wait()
	w.turn("--resume", "last", "three").succeeds()
	ht.Lacks(t, w.Sent(), `"two"`)
	w.audit()
}
