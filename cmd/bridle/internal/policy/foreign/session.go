package foreign

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/workspace"
)

// checkpointEvery bounds how many events a process reads back.
const checkpointEvery = 100

// session is the agent's session, for as long as one event takes.
type session struct {
	*dry.Session
	as    *Agent
	log   *journal.Log
	state fold.State
	// sum is the session so far, and summed the number of its latest checkpoint.
	sum    event.SessionCheckpoint
	summed int64
}

// sessionID returns the ID under which one of the agent's sessions is journaled.
func (a *Agent) sessionID(theirs string) string {
	sum := sha256.Sum256([]byte(theirs))
	return a.prefix + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
}

// open takes up the recalled session where the last process left it.
func (s *session) open(ctx context.Context, e *Event, loaded *agent.Agent, w workspace.Workspace) error {
	// Hooks are told the event's folder, which may not be the one of the start.
	s.state.Apply(event.Event{Data: event.SessionStart{Workspace: w.Root, Dir: w.Dir}})
	s.state.Apply(event.Event{Data: event.TurnStart{Turn: s.sum.Turn}})
	for _, value := range s.sum.State {
		s.state.Apply(event.Event{Data: value})
	}
	s.Session = dry.Open(loaded, dry.Options{Rules: loaded.ForeignRules(w), Log: s.log, State: &s.state})

	setup, fresh := loaded.Setup(s.Rules), s.log.Len() == 0
	setup.Preset, setup.Rules = "", slices.DeleteFunc(setup.Rules, func(r event.Rule) bool { return r.Verdict == event.Allow })
	var opening []event.Data
	switch {
	case fresh:
		opening = []event.Data{event.SessionStart{Workspace: w.Root, Dir: w.Dir, Agent: s.as.Name, ForeignID: e.Session, Setup: setup}}
	case digest(setup) != s.sum.SetupDigest:
		opening = []event.Data{event.SessionResume{Setup: setup}}
	}
	if opening != nil {
		for _, warning := range loaded.Warnings {
			opening = append(opening, event.Notice{Source: "recipe", Text: warning})
		}
	}
	err := s.log.Append(opening...)
	if err == nil && (fresh || e.Name == sessionStart) {
		_, err = s.Fire(ctx, abi.Hook{Event: abi.SessionStart})
	}
	return err
}

// recall folds the latest checkpoint, and what follows it.
func (s *session) recall(ctx context.Context) error {
	var tail []event.Event
	for e, err := range s.log.Back(ctx, 0, event.SessionCheckpoint{}, event.SessionStart{}, event.SessionResume{},
		event.TurnStart{}, event.TurnEnd{}, event.ContextMessage{}, event.GuestState{}) {
		if err != nil {
			return err
		}
		tail = append(tail, e)
		if _, enough := e.Data.(event.SessionCheckpoint); enough {
			break
		}
	}
	for _, e := range slices.Backward(tail) {
		s.add(e)
	}
	return nil
}

// add folds an event into the sum.
func (s *session) add(e event.Event) {
	switch data := e.Data.(type) {
	case event.SessionCheckpoint:
		s.sum, s.summed = data, e.Seq
	case event.SessionStart:
		s.sum.SetupDigest = digest(data.Setup)
	case event.SessionResume:
		s.sum.SetupDigest = digest(data.Setup)
	case event.TurnStart:
		s.sum.Turn, s.sum.Began = data.Turn, e.Time
	case event.TurnEnd:
		// An agent may hand a send-back to the model as a new prompt.
		s.sum.Began = time.Time{}
		if data.Reason != event.Cancelled {
			s.sum.SendBacks = 0
		}
	case event.ContextMessage:
		s.sum.SendBacks++
	case event.GuestState:
		s.sum.State = slices.DeleteFunc(s.sum.State, func(old event.GuestState) bool { return old.Guest == data.Guest && old.Key == data.Key })
		if data.Value != nil {
			s.sum.State = append(s.sum.State, data)
		}
	}
}

func (s *session) fold(e event.Event) {
	s.add(e)
	s.state.Apply(e)
}

func (s *session) checkpoint() error {
	if s.log.Len()-s.summed < checkpointEvery {
		return nil
	}
	return s.log.Append(s.sum)
}

func digest(setup event.Setup) string {
	encoded, _ := json.Marshal(setup) // it holds only strings and flags
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
