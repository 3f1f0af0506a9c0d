package tui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/workspace"
)

// screen takes a program's output.
type screen struct {
	mu      sync.Mutex
	unread  []byte
	written int
	changed chan struct{}
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread, s.written = append(s.unread, p...), s.written+len(p)
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return len(p), nil
}

// await reads up to a text, and returns how many bytes have been written in all.
func (s *screen) await(t testing.TB, text string) int {
	t.Helper()
	for limit := time.After(time.Minute); ; {
		s.mu.Lock()
		_, rest, found := bytes.Cut(s.unread, []byte(text))
		if written := s.written; found {
			s.unread = rest
			s.mu.Unlock()
			return written
		}
		s.mu.Unlock()
		select {
		case <-s.changed:
		case <-limit:
			t.Fatalf("%q never came", text)
		}
	}
}

// running is the real program, with no terminal.
type running struct {
	*screen
	*model
	keyboard io.Writer
	wait     func() error
}

func start(t testing.TB, w *hosttest.World) running {
	in, keyboard := io.Pipe()
	out := &screen{changed: make(chan struct{}, 1)}
	m := newModel(t.Context(), Options{
		In: in, Out: out, Color: true, Host: w.Options, Workspace: workspace.Workspace{Root: w.Workspace, Dir: w.Workspace},
	})
	program, done := m.program(tea.WithWindowSize(80, 24)), make(chan error, 1)
	go func() {
		_, err := program.Run()
		done <- errors.Join(err, m.link.close())
	}()
	r := running{out, m, keyboard, sync.OnceValue(func() error { return <-done })}
	t.Cleanup(func() {
		keyboard.Close()
		program.Quit()
		_ = r.wait() // a test that cares has asked
	})
	out.await(t, "workspace-write")
	return r
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	w := hosttest.Prepare(t, hosttest.Setup{})
	w.Options.Commands = []host.Command{{Name: "boom", Run: func(context.Context, *host.Session, string) (host.CommandResult, error) {
		panic("a fault that this test makes on purpose")
	}}}
	r := start(t, w)
	fmt.Fprint(r.keyboard, "/boom\r")
	if err := r.wait(); !errors.Is(err, tea.ErrProgramKilled) {
		t.Errorf("got %v", err)
	}
	r.await(t, ansi.ResetModeBracketedPaste)
}

func TestCompilingLaterIsNewsOfItsTurnAlone(t *testing.T) {
	m := newModel(t.Context(), Options{})
	m.width, m.host, m.turn = 80, new(host.Host), &task{label: "Working"}
	m.onHostMsg(compilingMsg{})
	hosttest.Contains(t, m.activity(), "Compiling")
	if m.onHostMsg(turnMsg{result: host.Result{Reason: event.Completed}}); m.activity() != "" {
		t.Errorf("after the turn, the activity is %q", m.activity())
	}
}

func TestRepliesInARowAreParted(t *testing.T) {
	tr := transcript{canvas: canvas{width: 80}}
	for _, text := range []string{"One.", "Two."} {
		tr.tell(event.Event{Data: event.AssistantMessage{Text: text}}, true)
	}
	if got := strings.Join(tr.out, "\n"); got != "  One.\n\n  Two." {
		t.Errorf("got %q", got)
	}
}

func TestATablesLastColumnWraps(t *testing.T) {
	const table = "/a [ARGUMENT]  one two three four five six seven\nplain text"
	for width, want := range map[int]string{
		44: "· /a [ARGUMENT]  one two three four five\n                 six seven\n  plain text",
		32: "· /a [ARGUMENT]\n      one two three four five\n      six seven\n  plain text",
	} {
		if got := strings.Join(canvas{width: width}.columns(hanging(plain.of("· ")), table), "\n"); got != want {
			t.Errorf("at %d columns:\n%s", width, got)
		}
	}
}

// BenchmarkTargetChunkCost streams lines through the real program, after 50
// messages and after 5,000, and times each until it has been written to the
// screen. The target is a ratio of 1.
func BenchmarkTargetChunkCost(b *testing.B) {
	const chunks = 2000
	after := func(messages int) running {
		w := hosttest.Prepare(b, hosttest.Setup{})
		r := start(b, w)
		fmt.Fprint(r.keyboard, "/context\r")
		r.await(b, "nothing yet")
		id := r.link.session.Load().ID()
		for i := range messages {
			text := fmt.Sprintf("Message %d has **some** text,\n\n- and a list with `code`.", i)
			r.link.send(textMsg(text))
			r.link.send(eventMsg{Session: id, Seq: int64(100 + i), Data: event.AssistantMessage{Text: text}})
		}
		r.link.send(textMsg("the last\n"))
		r.await(b, "the last\r")
		return r
	}
	programs := []running{after(50), after(5000)}
	var times [2][]time.Duration
	var sizes [2]int
	for i := range chunks {
		for p, r := range programs {
			end := fmt.Sprintf("chunk %d.", i)
			before, began := r.await(b, ""), time.Now()
			r.link.send(textMsg("A line of **streamed** text, " + end + "\n"))
			sizes[p] += r.await(b, end) - before
			times[p] = append(times[p], time.Since(began))
		}
	}
	median := func(p int) float64 { return slices.Sorted(slices.Values(times[p]))[chunks/2].Seconds() * 1e6 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "µs-after-50")
	b.ReportMetric(median(1), "µs-after-5000")
	b.ReportMetric(median(1)/median(0), "time-ratio")
	b.ReportMetric(float64(sizes[1])/float64(sizes[0]), "bytes-ratio")
}

func TestAnApprovalSaysWhatKindItIs(t *testing.T) {
	files := []event.ChangedFile{{Path: "a", Kind: event.Modified, Hidden: true}, {Path: "b", Kind: event.Created}}
	for title, r := range map[string]host.ApprovalRequest{
		"Allow shell, though it cannot be undone?":         {Tool: "shell", Findings: []event.Finding{{By: event.ByHost, Name: gate.Checkpoint}}},
		"Keep these changes by shell, for the agent ants?": {Tool: "shell", Agent: "ants", Files: files},
		"Keep these changes, which may be your own?":       {Unclear: true, Files: files},
	} {
		p := approvalPage(r)
		if p.title != title {
			t.Errorf("got %q, not %q", p.title, title)
		}
		if r.Files != nil {
			hosttest.Contains(t, strings.Join(p.body(canvas{width: 80}, plain.of(bar)), "\n"), "modified a (not shown", "created b\n┃ no diff")
		}
	}
}

func TestAnApprovalLeavesNothingOut(t *testing.T) {
	command := "echo " + strings.Repeat("x", 300) + "\n\x1b[8mrm\u00a0-rf\u200b ."
	body := approvalBody(canvas{width: 40}, plain.of(bar), host.ApprovalRequest{
		Tool: "shell", Args: fmt.Appendf(nil, `{"command":%s,"env":{"A":1}}`, strings.ReplaceAll(fmt.Sprintf("%q", command), `\x1b`, `\u001b`)),
	})
	text := strings.Join(body, "\n")
	hosttest.Contains(t, text, `\x1b[8mrm\u00a0-rf\u200b .`, `env: {"A":1}`)
	if n := strings.Count(text, "x") - 1; n != 300 || strings.Count(text, "\n┃") != len(body)-1 {
		t.Errorf("got:\n%s", text)
	}
}
