//go:build fleet && unix

package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// scripted is a site whose model follows the prompt, whichever worker asks.
//
// A prompt is "do NAME STEP…". The call of each step has the ID NAME-NUMBER, also
// if it is asked for again. A step is one of:
//
//	run       a command that first adds its ID to the file "starts"
//	hold      the same, once the test lets the reply go
//	approve   a write that needs approval
//	question  a question
//
// The answer after the last step repeats what the user said after the prompt.
type scripted struct {
	*site
	// held gets a channel for each reply that is held, to close.
	held chan chan struct{}
}

func newScripted(t *testing.T) *scripted {
	s := &scripted{held: make(chan chan struct{}, 16)}
	model := httptest.NewServer(s)
	t.Cleanup(model.Close)
	s.site = newSite(t, fmt.Sprintf(`[model]
name = "scripted"
base_url = %q
[permissions]
preset = "danger-full-access"
ask = ["write(approved-*)"]
[context]
instructions = false
`, model.URL), 4)
	ht.WriteFiles(t, s.dir, map[string]string{"starts": ""})
	return s
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return // its sender has been killed
	}
	var script, said []string
	var step int
	for _, m := range request.Messages {
		switch rest, prompt := strings.CutPrefix(m.Content, "do "); {
		case m.Role == "user" && prompt:
			script, said, step = strings.Fields(rest), nil, 1
		case m.Role == "user":
			said = append(said, m.Content)
		case m.Role == "assistant":
			step++
		}
	}
	delta, finish := fmt.Sprintf(`{"content":%q}`, "Done. "+strings.Join(said, " ")), "stop"
	if step < len(script) {
		id := script[0] + "-" + strconv.Itoa(step)
		tool, args := "shell", `{"command":"echo `+id+` >>starts; sleep 0.2"}`
		switch script[step] {
		case "hold":
			release := make(chan struct{})
			s.held <- release
			select {
			case <-release:
			case <-r.Context().Done():
			}
		case "approve":
			tool, args = "write", `{"path":"approved-`+id+`","content":"x"}`
		case "question":
			tool, args = "ask_user_question", `{"questions":[{"id":"q","question":"Which?"}]}`
		}
		delta = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, tool, args)
		finish = "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":%q}],"usage":{"prompt_tokens":100,"completion_tokens":20}}`+"\n\ndata: [DONE]\n\n", delta, finish)
}

// awaitHeld returns the channel of the next reply that is held.
func (s *scripted) awaitHeld() chan struct{} {
	s.t.Helper()
	s.until("the model is asked", func() bool { return len(s.held) > 0 })
	return <-s.held
}

// starts counts the starts of each command, as the commands wrote them down.
func (s *scripted) starts() map[string]int {
	text, err := os.ReadFile(filepath.Join(s.dir, "starts"))
	s.check(err)
	counts := map[string]int{}
	for id := range strings.FieldsSeq(string(text)) {
		counts[id]++
	}
	return counts
}

// holder returns the worker with a session's live lease, or nil.
func (s *scripted) holder(session string) *process {
	var name string
	err := s.db.QueryRowContext(s.t.Context(), `SELECT holder FROM bridle_leases WHERE session = $1 AND expires > now()`, session).Scan(&name)
	at := slices.IndexFunc(s.started, func(p *process) bool { return strings.Contains(name, fmt.Sprintf("/%d/", p.pid())) })
	if err != nil || at < 0 {
		return nil
	}
	return s.started[at]
}

// count is for a query of one number, and gives -1 if the database does not answer.
func (s *scripted) count(query string) (n int) {
	if s.db.QueryRowContext(s.t.Context(), query).Scan(&n) != nil {
		return -1
	}
	return n
}

// verified returns a session's events, once its journal has been verified.
func (s *scripted) verified(session servertest.Session) (events []event.Data) {
	s.t.Helper()
	s.bridle("replay", session.ID, "--verify")
	for line := range strings.Lines(session.Journal()) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events = append(events, servertest.Decode[event.Event](s.t, data).Data)
		}
	}
	return events
}

// outline gives the starts and ends of turns, and what became of each call.
func outline(events []event.Data) string {
	var words []string
	for _, data := range events {
		switch e := data.(type) {
		case event.TurnStart:
			words = append(words, "(")
		case event.ToolResult:
			words = append(words, string(e.Status))
		case event.TurnEnd:
			words = append(words, string(e.Reason)+")")
		}
	}
	return strings.Join(words, " ")
}
