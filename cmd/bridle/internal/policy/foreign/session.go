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
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

// checkpointEvery bounds how many events a process reads back.
const checkpointEvery = 100

// session is the agent's session, for as long as one event takes.
type session struct {
	*dry.Session
	agent *Agent
	log   *journal.Log
	state fold.State
	// summary is the session so far, and checkpointSeq the number of its latest checkpoint.
	summary       event.SessionCheckpoint
	checkpointSeq int64
}

// sessionID returns the ID under which one of the agent's sessions is journaled.
func (a *Agent) sessionID(theirs string) string {
	sum := sha256.Sum256([]byte(theirs))
	return a.prefix + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
}

// open takes up the session where the last process left it.
func (s *session) open(ctx context.Context, e *Event, loaded *agent.Agent, w workspace.Workspace) error {
	// Hooks are told the event's folder, which may not be the one of the start.
	s.state.Apply(event.Event{Data: event.SessionStart{Workspace: w.Root, Dir: w.Dir}})
	s.state.Apply(event.Event{Data: event.TurnStart{Turn: s.summary.Turn}})
	for _, value := range s.summary.State {
		s.state.Apply(event.Event{Data: value})
	}
	s.Session = dry.Open(loaded, dry.Options{Rules: loaded.ForeignRules(w), Log: s.log, State: &s.state, Foreign: true})

	setup, fresh := loaded.Setup(s.Rules), s.log.Len() == 0
	setup.Preset, setup.Rules = "", slices.DeleteFunc(setup.Rules, func(r event.Rule) bool { return r.Verdict == event.Allow })
	var opening []event.Data
	switch {
	case fresh:
		opening = []event.Data{event.SessionStart{Workspace: w.Root, Dir: w.Dir, Agent: s.agent.Name, ForeignID: e.Session, Setup: setup}}
	case digest(setup) != s.summary.SetupDigest:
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

// readBack folds the latest checkpoint, and what follows it.
func (s *session) readBack(ctx context.Context) error {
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

// add folds an event into the summary.
func (s *session) add(e event.Event) {
	switch data := e.Data.(type) {
	case event.SessionCheckpoint:
		s.summary, s.checkpointSeq = data, e.Seq
	case event.SessionStart:
		s.summary.SetupDigest = digest(data.Setup)
	case event.SessionResume:
		s.summary.SetupDigest = digest(data.Setup)
	case event.TurnStart:
		s.summary.Turn, s.summary.Began = data.Turn, e.Time
	case event.TurnEnd:
		// An agent may hand a send-back to the model as a new prompt.
		s.summary.Began = time.Time{}
		if data.Reason != event.Cancelled {
			s.summary.SendBacks = 0
		}
	case event.ContextMessage:
		s.summary.SendBacks++
	case event.GuestState:
		s.summary.State = slices.DeleteFunc(s.summary.State, func(old event.GuestState) bool { return old.Guest == data.Guest && old.Key == data.Key })
		if data.Value != nil {
			s.summary.State = append(s.summary.State, data)
		}
	}
}

func (s *session) fold(e event.Event) {
	s.add(e)
	s.state.Apply(e)
}

func (s *session) checkpoint() error {
	if s.log.Len()-s.checkpointSeq < checkpointEvery {
		return nil
	}
	return s.log.Append(s.summary)
}

func digest(setup event.Setup) string {
	encoded, _ := json.Marshal(setup) // it holds only strings and flags
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// hookless are the first-party guests that hook no event.
var hookless = []string{"instructions", "static", "clock", "git", "tmux", "session-reference", "fetch", "todo"}

// Load is [agent.Load] for what applies in another agent. It saves the time of
// loading sub-agents and the guests that are known to hook nothing.
//
// The default guards come with a recipe. A policy alone is enforced as it is written,
// which is also how its cases test it.
func Load(ctx context.Context, r *recipe.Recipe, loader guest.Loader, places dirs.Dirs) (*agent.Agent, error) {
	whole := *r
	if !slices.ContainsFunc(r.Files, func(f recipe.File) bool { return !f.Policy }) {
		whole.Guests = slices.DeleteFunc(slices.Clone(r.Guests), recipe.Guest.IsDefault)
	}
	lean := whole
	lean.Agents = nil
	lean.Guests = slices.DeleteFunc(slices.Clone(whole.Guests), func(g recipe.Guest) bool { return slices.Contains(hookless, g.Builtin) })
	if loaded, err := agent.Load(ctx, &lean, loader, places); err == nil {
		return loaded, nil
	}
	return agent.Load(ctx, &whole, loader, places) // a rule may name a tool that was left out
}
