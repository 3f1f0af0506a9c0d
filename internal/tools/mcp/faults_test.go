//go:build unix

package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAFaultCostsOneCallAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	const flood = "or too many messages, and was stopped"
	for _, c := range []struct{ tool, timeout, want string }{
		{"freeze", "1s", "no answer came within 1s (timeout)"},
		{"crash", "1m", "exit status 7; its last output was:\nout of cheese"},
		{"line", "1m", flood},
		{"noise", "1m", flood},
		{"notes", "1m", flood},
		{"requests", "1m", flood},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			w := newWitness(t)
			r := newRig(t, entry("s", w.wrapped(), fmt.Sprintf("timeout = %q", c.timeout)))
			var shown atomic.Int64
			r.watch(func(string) { shown.Add(1) })
			w.await("child")
			r.fails("mcp__s__"+c.tool, "{}", c.want)
			w.await("gone", "gone")
			if shown.Load() > 10+60 {
				t.Errorf("%d lines of progress were shown", shown.Load())
			}

			r.works("mcp__s__echo", "{}")
			w.await("child")
			check(t, r.session.Close())
			w.await("gone", "gone")
		})
	}
}

func TestTheSameTurnGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server")))
	check(t, r.turn(t.Context(), hosttest.Use("mcp__s__crash", "{}", "mcp__s__echo", "{}")))
	results := hosttest.All[event.ToolResult](r.World, r.session)
	same(t, results[0].IsError, true)
	same(t, results[1].Content, "echo {}")
	r.works("mcp__s__quit", "{}", "goodbye") // an answer just before the end counts
}

func TestASlowCallDoesNotCostTheServerItsState(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server"), `timeout = "1s"`))
	pid := r.works("mcp__s__pid", "{}")
	r.fails("mcp__s__wait", "{}", "may or may not have taken effect", "(timeout)")
	w.await("cancelled")
	same(t, r.works("mcp__s__pid", "{}"), pid)
}

func TestAServerThatStopsReadingCannotBlockACall(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server"), `timeout = "1s"`))
	r.works("mcp__s__deafen", "{}")
	r.fails("mcp__s__echo", `{"more than a pipe holds":"`+strings.Repeat("x", 100<<10)+`"}`)
	w.await("gone")
	r.works("mcp__s__echo", "{}")
}

func TestAServerThatFrozeInACancelledCallIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server")))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.turn(ctx, hosttest.Use("mcp__s__freeze", "{}")) }()
	w.await("frozen")
	cancel()
	same(t, errors.Is(<-ended, context.Canceled), true)
	r.works("mcp__s__echo", "{}")
	w.await("gone")
}

func TestAServerThatDoesNotStartIsLeftOutAlone(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("mute", w.command("mute"), `start_timeout = "500ms"`)+entry("absent", []string{"no-such-program"})+
		entry("broken", w.command("broken"))+entry("s", w.command("paged")))
	same(t, len(r.offered()), 5)
	hosttest.Contains(t, r.notices(), "agent.toml:", "not ready after 500ms (start_timeout)", `"no-such-program": executable file not found`, "exit status 3")
	r.works("mcp__s__last", "{}")
	same(t, strings.Count(r.notices(), "no-such-program"), 1)
}

func TestServersStartSideBySideAndCloseDoesNotWaitForThem(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("a", w.command("mute"), `start_timeout = "1h"`)+entry("b", w.command("mute"), `start_timeout = "1h"`))
	w.await("mute", "mute")
	check(t, r.session.Close())
	w.await("gone", "gone")
}

// playBridle holds a session of the recipe in the working folder, until it is killed.
func playBridle(dataDir string) {
	h, err := host.Open(context.Background(), host.Options{Recipe: "agent.toml", DataDir: dataDir})
	if err != nil {
		panic(err)
	}
	s, err := h.NewSession(context.Background(), host.SessionOptions{})
	if err != nil {
		panic(err)
	}
	_, err = s.Run(context.Background(), "go")
	panic(err)
}

func TestNoProcessOutlivesAKilledBridle(t *testing.T) {
	t.Parallel()
	w, dir := newWitness(t), t.TempDir()
	hosttest.WriteFiles(t, dir, map[string]string{
		"agent.toml":   "model.script = 'replies.toml'\ncontext.instructions = false\n" + allowAll + entry("s", w.wrapped()),
		"replies.toml": "[[reply]]\ncall = [{ tool = 'mcp__s__freeze', args = {} }]",
	})
	bridle := exec.CommandContext(t.Context(), w.command("")[0], "play", "bridle", t.TempDir())
	bridle.Dir, bridle.Stderr = dir, os.Stderr
	check(t, bridle.Start())
	w.await("child", "frozen")
	check(t, bridle.Process.Kill())
	refused(t, bridle.Wait(), "killed")
	w.await("gone", "gone")
}
