package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/internal/workspace"
)

// decisionLookback is how many events back a result looks for its call's effects.
const decisionLookback = 1000

// Judge answers an event, once all that was decided is on the disk. It waits
// for other processes that judge events of the same session. It calls load
// only after reading the session back, so that the agent can be loading meanwhile.
func (a *Agent) Judge(ctx context.Context, e *Event, load func() (*agent.Agent, error), w workspace.Workspace, store *journal.Store) (answer Answer, err error) {
	s := &session{agent: a}
	s.log, err = store.Attach(ctx, a.sessionID(e.Session), journal.Readers{Fold: s.fold})
	if err != nil {
		return answer, err
	}
	defer func() { err = errors.Join(err, s.log.Close()) }()
	if err := s.readBack(ctx); err != nil {
		return answer, err
	}
	loaded, err := load()
	if err != nil {
		return answer, err
	}
	if err := s.open(ctx, e, loaded, w); err != nil {
		return answer, err
	}
	switch e.Name {
	case prompt:
		answer, err = s.prompt(ctx, *e.Prompt)
	case preToolUse:
		answer, err = s.call(ctx, e)
	case postToolUse, toolFailure:
		answer, err = s.result(ctx, e)
	case stop:
		answer, err = s.stop(ctx, e.Answer)
	case sessionEnd:
		_, err = s.Fire(ctx, abi.Hook{Event: abi.SessionEnd})
	}
	if err != nil {
		return answer, err
	}
	return answer, s.checkpoint()
}

func (s *session) prompt(ctx context.Context, text string) (Answer, error) {
	if !s.summary.Began.IsZero() { // the agents send no Stop for a turn that the user cuts short
		if err := s.endTurn(ctx, event.Cancelled, ""); err != nil {
			return Answer{}, err
		}
	}
	if err := s.BeginTurn(); err != nil {
		return Answer{}, err
	}
	out, err := s.Screen(ctx, surface.Source{Kind: surface.FromPerson}, text)
	var reason string
	switch {
	case err != nil:
		return Answer{}, err
	case out.Block != nil:
		reason = "The prompt was " + out.Block.String()
	case out.Text != text:
		reason = fmt.Sprintf("The prompt was %s. %s cannot take a rewritten prompt, so it is blocked: change it, and send it again.", gate.Objections(out.Findings), s.agent.Title)
	default:
		return Answer{}, s.log.Append(event.UserMessage{Text: text})
	}
	return Answer{Block: reason}, s.endTurn(ctx, event.Blocked, reason)
}

func (s *session) stop(ctx context.Context, text string) (Answer, error) {
	out, err := s.Fire(ctx, abi.Hook{Event: abi.PreTurnEnd, Text: text})
	switch {
	case err != nil:
		return Answer{}, err
	case out.Block == nil:
		return Answer{}, s.endTurn(ctx, event.Completed, "")
	}
	message, err := hook.SendBack(*out.Block, s.summary.SendBacks)
	if err != nil {
		return tell("Unfinished: " + err.Error()), s.endTurn(ctx, event.Unfinished, err.Error())
	}
	return Answer{Block: message.Text}, s.log.Append(message)
}

func (s *session) endTurn(ctx context.Context, reason event.Reason, detail string) error {
	if s.summary.Began.IsZero() { // Bridle was not shown its prompt
		if err := s.BeginTurn(); err != nil {
			return err
		}
	}
	if _, err := s.Fire(ctx, abi.Hook{Event: abi.TurnEnd, Reason: string(reason)}); err != nil {
		return err
	}
	return s.log.Append(event.TurnEnd{Turn: s.summary.Turn, Reason: reason, Detail: detail, DurationMS: time.Since(s.summary.Began).Milliseconds()})
}

// call takes each part of the agent's call through the gate, until one is refused.
func (s *session) call(ctx context.Context, e *Event) (Answer, error) {
	id := cmp.Or(e.CallID, gate.NewID())
	calls, err := e.calls()
	if err != nil {
		unread := event.GateDecision{ID: id, Tool: e.Tool, Verdict: event.Deny, Findings: []event.Finding{{Verdict: event.Deny, By: event.ByHost, Reason: err.Error()}}}
		if err := s.log.Append(event.ToolCall{ID: id, Tool: e.Tool}, unread); err != nil {
			return Answer{}, err
		}
		return s.refuse(unread, "")
	}
	var asks []string
	output := object{}
	for i, c := range calls {
		part := gate.Call{ID: id, Tool: c.tool, Args: plainjson.Must(c.args)}
		if i > 0 {
			part.ID = fmt.Sprintf("%s.%d", id, i+1)
		}
		judged, err := s.Judge(ctx, part)
		d := judged.GateDecision
		switch {
		case err != nil:
			return Answer{}, err
		case d.Verdict == event.Deny:
			return s.refuse(d, "")
		case d.Verdict == event.Ask && !s.agent.canAmend:
			return s.refuse(d, " It needs approval, and a hook cannot ask in "+s.agent.Title+". Do without it, or have the user do it.")
		case d.Args != nil && !s.agent.canAmend:
			return s.refuse(d, " "+s.agent.Title+" cannot take a rewritten call. Make it again, as: "+string(d.Args))
		case d.Args != nil:
			if err := c.rewrite(d.Args); err != nil {
				return s.refuse(d, fmt.Sprintf(" %s %v.", s.agent.Title, err))
			}
			output["updatedInput"] = e.Input
		}
		if reason := gate.Objections(d.Findings); d.Verdict == event.Ask && !slices.Contains(asks, reason) {
			asks = append(asks, reason)
		}
	}
	if asks != nil {
		output["permissionDecision"], output["permissionDecisionReason"] = "ask", strings.Join(asks, "; ")
		err = s.log.Append(event.Notice{Source: s.agent.Name, Text: "the question is left to " + s.agent.Title + "; a result follows if the call runs"})
	}
	if len(output) == 0 {
		return Answer{}, nil
	}
	return Answer{Output: specific(preToolUse, output)}, err
}

func (s *session) refuse(d event.GateDecision, advice string) (Answer, error) {
	reason := "Not run: " + gate.Objections(d.Findings) + "."
	return Answer{Block: reason + advice}, s.log.Append(event.ToolResult{ID: d.ID, Tool: d.Tool, Status: event.Refused, Content: reason + advice, IsError: true})
}

func (s *session) result(ctx context.Context, e *Event) (Answer, error) {
	first := call{tool: e.Tool, args: e.Input}
	if calls, err := e.calls(); err == nil {
		first = calls[0]
	}
	d, err := s.decision(ctx, cmp.Or(e.CallID, gate.NewID()))
	if err != nil {
		return Answer{}, err
	}
	r, failed := split(e), e.Name == toolFailure
	text := r.text()
	if failed {
		text = e.Error
	}
	out, err := s.Finish(ctx, gate.Call{Tool: first.tool, Args: plainjson.Must(first.args)}, gate.Decision{GateDecision: d}, abi.ToolResult{Content: text, IsError: failed})
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	switch {
	case out.Block == nil && out.Text == text:
	case failed:
		answer.Block = fmt.Sprintf("This output was %s. %s cannot replace it: do not use or repeat it.", gate.Objections(out.Findings), s.agent.Title)
		err = s.log.Append(event.Notice{Source: s.agent.Name, Text: "the model read the last result as it was: the output of a failed call cannot be replaced"})
	case !s.agent.canAmend && out.Block == nil: // the model reads the reason in place of the result
		answer.Block = fmt.Sprintf("The call ran, and its result was %s:\n%s", gate.Objections(out.Findings), out.Text)
	case !s.agent.canAmend:
		answer.Block = gate.Withheld(event.Ran, *out.Block)
	case out.Block == nil:
		answer.Output = r.replace(out.Text)
	default:
		answer.Output = r.withhold(gate.Withheld(event.Ran, *out.Block))
	}
	return answer, err
}

// decision returns the decision on a recent call, or else one with only the ID.
func (s *session) decision(ctx context.Context, id string) (event.GateDecision, error) {
	for e, err := range s.log.Back(ctx, s.log.Len()-decisionLookback, event.GateDecision{}) {
		if d, _ := e.Data.(event.GateDecision); err != nil || d.ID == id {
			return d, err
		}
	}
	return event.GateDecision{ID: id}, nil
}
