package compact_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

type reply = modeltest.Reply

var tooLong = reply{Status: http.StatusBadRequest, Body: `{"error":{"code":"context_length_exceeded","message":"too long"}}`}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// output is what the tool "say" gives: size bytes, at about four to a token.
func output(tag string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "%s line %d of the output, naïve as ever\n", tag, i)
	}
	return strings.ToValidUTF8(text.String()[:size], "?")
}

func sayArgs(tag string, size int) string { return fmt.Sprintf(`{"tag":%q,"size":%d}`, tag, size) }

// saying returns n replies that each call "say" once, with the tags r1, r2 and so on.
func saying(n, size int) (replies []reply) {
	for i := range n {
		replies = append(replies, ht.Use("say", sayArgs(fmt.Sprint("r", i+1), size)))
	}
	return replies
}

var say = host.Tool{Name: "say", ReadOnly: true, Run: func(_ context.Context, raw json.RawMessage) (string, error) {
	var args struct {
		Tag  string
		Size int
	}
	err := json.Unmarshal(raw, &args)
	return output(args.Tag, args.Size), err
}}

func asksForSummary(body []byte) bool {
	return bytes.Contains(body, []byte("Summarise the conversation above"))
}

// scene is a host that has the tool "say", and a model that can summarise.
type scene struct {
	window int
	recipe string
	// component is added as the guest "app", with the rewrite grant.
	component host.Component
	// replies answer the steps. After them, the model says "done".
	replies []reply
	// summary answers each request for one. The default is the text "GIST".
	summary *reply
	// refuses says that the server finds a request too long.
	refuses func(body []byte) bool
	// allTools keeps the built-in tools.
	allTools bool
	setup    ht.Setup
}

func (s scene) open(t *testing.T) *world {
	t.Helper()
	s.setup.Model = modeltest.StartFunc(t, func(_ int, body []byte) (next reply) {
		switch {
		case s.refuses != nil && s.refuses(body):
			return tooLong
		case asksForSummary(body) && s.summary != nil:
			return *s.summary
		case asksForSummary(body):
			return ht.Say("GIST")
		case len(s.replies) == 0:
			return ht.Say("done")
		}
		next, s.replies = s.replies[0], s.replies[1:]
		return next
	})
	s.setup.Recipe = fmt.Sprintf("context_window = %d\n%s", s.window, s.recipe) + ht.Guest("say") + ht.Guest("app", "grants = { rewrite = true }")
	s.setup.Components = map[string]host.Component{"say": {Tools: []host.Tool{say}}, "app": s.component}
	if s.allTools {
		return &world{World: ht.New(t, s.setup), t: t}
	}
	return newWorld(t, s.setup)
}

// world is a host whose sessions lack the built-in tools, but for read_spill, so
// that a new tool does not change when a test's window is full.
type world struct {
	*ht.World
	t       *testing.T
	dropped []string
}

var builtInTools []string

func newWorld(t *testing.T, setup ht.Setup) *world {
	t.Helper()
	if builtInTools == nil {
		plain := ht.New(t, ht.Setup{Replies: []reply{ht.Say("hello")}})
		for _, tool := range ht.All[event.RequestHeader](plain, plain.Run("hello"))[0].Tools {
			if tool.Name != "read_spill" {
				builtInTools = append(builtInTools, tool.Name)
			}
		}
	}
	return &world{ht.New(t, setup), t, builtInTools}
}

func (w *world) bare(s *host.Session) *host.Session {
	w.t.Helper()
	for _, name := range w.dropped {
		must(w.t, s.RemoveTool(name))
	}
	return s
}

func (w *world) session() *host.Session { return w.bare(w.Session(host.SessionOptions{})) }

// run runs one turn in a new session, and fails unless it is completed.
func (w *world) run(prompt string) *host.Session {
	w.t.Helper()
	s := w.session()
	_, err := s.Run(w.t.Context(), prompt)
	must(w.t, err)
	return s
}

// restart resumes a session in a new host.
func (w *world) restart(id string) *host.Session {
	w.t.Helper()
	w.Reopen()
	s, err := w.Resume(w.t.Context(), id, host.SessionOptions{})
	must(w.t, err)
	return w.bare(s)
}

func replaces(w *world, s *host.Session, cause event.Cause) (found []event.SurfaceReplace) {
	for _, r := range ht.All[event.SurfaceReplace](w.World, s) {
		if r.Cause == cause {
			found = append(found, r)
		}
	}
	return found
}

func summaryRequests(w *world) (bodies []string) {
	for _, body := range w.Model.Bodies() {
		if asksForSummary(body) {
			bodies = append(bodies, string(body))
		}
	}
	return bodies
}

func notices(w *world, s *host.Session) string { return fmt.Sprint(ht.All[event.Notice](w.World, s)) }

// sent is a request as the server reads it.
type sent struct {
	ToolChoice string `json:"tool_choice"`
	Tools      []json.RawMessage
	Messages   []struct {
		Role, Content string
		CallID        string                `json:"tool_call_id"`
		Calls         []struct{ ID string } `json:"tool_calls"`
	}
}

func decode(t testing.TB, body string) (request sent) {
	t.Helper()
	must(t, json.Unmarshal([]byte(body), &request))
	return request
}

// checkRequests holds every request of a session to what must always be true.
func checkRequests(t testing.TB, w *world, id string, bodies [][]byte) {
	t.Helper()
	rebuilt := w.Replay(id)
	if len(rebuilt) != len(bodies) {
		t.Fatalf("the server got %d requests, and the journal has %d", len(bodies), len(rebuilt))
	}
	for n, body := range bodies {
		again, err := io.ReadAll(rebuilt[n].Body())
		must(t, err)
		if !bytes.Equal(again, body) {
			t.Fatalf("request %d is not rebuilt as it was sent", n+1)
		}
		request := decode(t, string(body))
		if asksForSummary(body) && len(request.Tools) > 0 && request.ToolChoice != "none" {
			t.Fatalf("request %d, for a summary, can call a tool", n+1)
		}
		var open []string
		for _, m := range request.Messages {
			if len(open) > 0 && m.CallID == open[0] {
				open = open[1:]
			} else if len(open) > 0 || m.Role == "tool" {
				t.Fatalf("request %d has a %s message %q where the open calls are %q", n+1, m.Role, m.CallID, open)
			}
			for _, call := range m.Calls {
				open = append(open, call.ID)
			}
		}
		if len(open) > 0 {
			t.Fatalf("request %d has no results for %q", n+1, open)
		}
	}
}

func readSpill(t testing.TB, s *host.Session, args string) event.ToolResult {
	t.Helper()
	result, err := s.CallTool(context.Background(), host.Call{Tool: "read_spill", Args: json.RawMessage(args)})
	must(t, err)
	return result
}

// readWhole pages through a result as a model would.
func readWhole(t testing.TB, s *host.Session, id int64) (whole string) {
	t.Helper()
	for offset := 0; ; {
		page, rest, more := strings.Cut(readSpill(t, s, fmt.Sprintf(`{"id":%d,"offset":%d}`, id, offset)).Content, "\n[… ")
		if whole += page; !more {
			return whole
		}
		_, err := fmt.Sscanf(rest, "%d more bytes. To go on, use offset %d", new(int), &offset)
		must(t, err)
	}
}
