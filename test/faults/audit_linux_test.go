package faults

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// counted is a command that adds its call's ID to the file "effects", and goes on with rest.
func counted(id, rest string, background bool) modeltest.Call {
	args, _ := json.Marshal(map[string]any{"command": fmt.Sprintf("echo %s >> effects; %s", id, rest), "background": background})
	return modeltest.Call{ID: id, Tool: "shell", Args: string(args)}
}

// stored is what the journal holds of all sessions.
type stored struct {
	events   map[string][]event.Event
	requests map[[sha256.Size]byte]bool
	allowed  map[string]bool
	results  map[string]event.ToolResult
	// open holds the calls that have no result, outside sub-agents.
	open map[string]bool
}

// audit compares the journal with what the user was told, what the model was
// sent and what really ran. It returns how many calls ended in each way.
func (w *world) audit() map[event.Status]int {
	w.t.Helper()
	s := w.stored()
	for _, e := range w.told {
		if kept := s.events[e.Session]; int(e.Seq) > len(kept) || !reflect.DeepEqual(kept[e.Seq-1].Data, e.Data) {
			w.t.Errorf("event %d of %s was printed, and is lost: %+v", e.Seq, e.Session, e.Data)
		}
	}
	for n, body := range w.Model.Bodies() {
		if !s.requests[sha256.Sum256(body)] {
			w.t.Errorf("request %d was sent, and cannot be rebuilt", n)
		}
	}
	starts := map[string]int{}
	for id := range strings.FieldsSeq(w.File("effects")) {
		if starts[id]++; starts[id] > 1 {
			w.t.Errorf("call %s started twice", id)
		}
		if status := s.results[id].Status; !s.allowed[id] || status == event.NotStarted || status == event.Refused {
			w.t.Errorf("call %s started, but the journal has allowed = %t and status = %q", id, s.allowed[id], status)
		}
	}
	for id := range s.open {
		w.t.Errorf("call %s has no result", id)
	}
	ends := map[event.Status]int{}
	for id, result := range s.results {
		ends[result.Status]++
		// A job can be killed before its first line, and a task has no effect of its own.
		if result.Status == event.Ran && starts[id] == 0 && !strings.HasPrefix(id, "job") && result.Tool != "task" {
			w.t.Errorf("call %s is said to have run, and did not: %s", id, result.Content)
		}
	}
	return ends
}

func (w *world) stored() stored {
	w.t.Helper()
	s := stored{map[string][]event.Event{}, map[[sha256.Size]byte]bool{}, map[string]bool{}, map[string]event.ToolResult{}, map[string]bool{}}
	store, err := journal.Open(w.t.Context(), filepath.Join(w.home, "journal"))
	check(w.t, err)
	defer store.Close()
	for id := range strings.FieldsSeq(w.sql("SELECT group_concat(id, ' ') FROM sessions")) {
		check(w.t, store.Read(w.t.Context(), id, func(e event.Event) error {
			s.add(e)
			return nil
		}))
		for _, request := range w.Replay(id) {
			body, err := io.ReadAll(request.Body())
			check(w.t, err)
			s.requests[sha256.Sum256(body)] = true
		}
	}
	return s
}

func (s stored) add(e event.Event) {
	s.events[e.Session] = append(s.events[e.Session], e)
	switch data := e.Data.(type) {
	case event.ToolCall:
		if start, _ := s.events[e.Session][0].Data.(event.SessionStart); start.Parent == "" {
			s.open[data.ID] = true
		}
	case event.GateDecision:
		s.allowed[data.ID] = data.Verdict == event.Allow
	case event.ToolResult:
		s.results[data.ID] = data
		delete(s.open, data.ID)
	}
}

// sql runs a statement on the journal's file, and returns its one value.
func (w *world) sql(statement string) (value string) {
	w.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(w.home, "journal", "journal.db"))
	check(w.t, err)
	defer db.Close()
	check(w.t, db.QueryRowContext(w.t.Context(), statement).Scan(&value))
	return value
}
