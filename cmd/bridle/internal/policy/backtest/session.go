package backtest

import (
	"context"
	"reflect"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
)

// session replays one journal.
type session struct {
	family *family
	id     string
	parent *session
	// agent is the candidate's for this session, or the parent's if it has none.
	agent *agent.Agent
	dry   *dry.Session

	// start is a copy of the state's, with the latest setup.
	start event.SessionStart
	// state folds only what rules and hooks depend on, so it does not grow.
	state fold.State
	// recorded are the rules of the time, as far as the setup tells. They are bound on demand.
	recorded *rule.Set

	// calls are those that have no result yet, and judging the one at the gate.
	calls   map[string]*call
	judging *call
	// running holds the calls that ran at the time, for as long as they may change files.
	running map[string]*call
	// blockedQuestions holds, by call, the finding of a hook that kept a person from being asked.
	blockedQuestions map[string]*event.Finding
	// pastFindings holds what hooks did to the texts of the step.
	pastFindings     map[subject][]event.Finding
	answer, endpoint string
}

func (f *family) newSession(id string, start event.SessionStart) *session {
	s := &session{
		family: f, id: id, agent: f.Agent,
		calls: map[string]*call{}, running: map[string]*call{},
		blockedQuestions: map[string]*event.Finding{}, pastFindings: map[subject][]event.Finding{},
	}
	o := dry.Options{State: &s.state, Hooks: []hook.Hook{s.playback()}, Log: journal.Scratch(func(e event.Event) {
		if _, ok := e.Data.(event.GuestState); ok {
			s.state.Apply(e)
		}
	})}
	if n := len(f.open); n > 0 {
		s.parent = f.open[n-1]
		s.agent, o.Parent = s.parent.agent, s.parent.dry
		if i := slices.IndexFunc(s.agent.Children, func(a *agent.Agent) bool { return a.Name == start.Agent }); i >= 0 {
			s.agent = s.agent.Children[i]
		}
	}
	s.dry = dry.Open(s.agent, o)
	return s
}

// replay takes one event to where it went at the time.
func (s *session) replay(ctx context.Context, e event.Event) error {
	switch data := e.Data.(type) {
	case event.SessionStart:
		if data.ForeignID != "" {
			data.Agent = "" // hooks are told only a sub-agent's name
		}
		s.state.Apply(event.Event{Data: data})
		s.rebind()
		return s.observe(ctx, abi.Hook{Event: abi.SessionStart})
	case event.PermissionPreset, event.PermissionRule, event.PlanMode:
		s.state.Apply(e)
		s.rebind()
	case event.SessionResume:
		s.state.Apply(e)
		if !reflect.DeepEqual(s.state.Setup(), s.start.Setup) {
			s.rebind()
		}
		return s.observe(ctx, abi.Hook{Event: abi.SessionStart})
	case event.SkillLoad:
		s.state.Apply(e)
		s.rebind()
		return s.screen(ctx, e)
	case event.TurnStart:
		s.state.Apply(e)
		s.dry.Step, s.answer = 0, ""
	case event.TurnEnd:
		return s.endTurn(ctx, e, data)
	case event.RequestHeader:
		s.endpoint = data.Endpoint
	case event.RequestStart:
		return s.request(ctx, e, data)
	case event.AssistantMessage:
		s.dry.Step, s.answer = s.dry.Step+1, data.Text
		clear(s.pastFindings)
		return s.observe(ctx, abi.Hook{Event: abi.GenerateEnd, Text: data.Text, Reason: data.FinishReason})
	case event.ToolCall:
		s.calls[data.ID] = &call{ToolCall: data}
	case event.GateDecision:
		delete(s.blockedQuestions, data.ID) // the decision has that finding too
		return s.judge(ctx, e, data)
	case event.WorkspaceChange:
		return s.judgeChange(ctx, e, data)
	case event.ToolResult:
		s.noteEnd(data)
		return s.result(ctx, e, data)
	case event.HookDecision:
		return s.replayHookDecision(ctx, e, data)
	default:
		return s.screen(ctx, e)
	}
	return nil
}

// observe fires an event at which hooks can only change their state.
func (s *session) observe(ctx context.Context, ev abi.Hook) error {
	_, err := s.dry.Fire(ctx, ev)
	return err
}

func (s *session) endTurn(ctx context.Context, e event.Event, end event.TurnEnd) error {
	if end.Reason == event.Completed && !s.foreign() { // another agent's answer is not journaled
		out, err := s.dry.Fire(ctx, abi.Hook{Event: abi.PreTurnEnd, Text: s.answer})
		if err != nil {
			return err
		}
		if by, changed := s.newFinding(e, subject{event: abi.PreTurnEnd}, s.answer, out); changed {
			s.textChanged(e, abi.PreTurnEnd, "", by)
		}
	}
	clear(s.pastFindings)
	if s.foreign() { // which may never report a call's result
		clear(s.calls)
	}
	return s.observe(ctx, abi.Hook{Event: abi.TurnEnd, Reason: string(end.Reason), Text: s.answer})
}

func (s *session) request(ctx context.Context, e event.Event, request event.RequestStart) error {
	if err := s.agent.Recipe.Policies.PermitEndpoint(s.endpoint); err != nil && s.endpoint != "" {
		s.changed(e, s.endpoint, err.Error(), history.Cause{
			By: "policy", Name: "model_endpoints", Event: history.ModelRequest, Before: history.Allow, Outcome: history.Deny,
		})
	}
	if request.Summary != nil {
		return nil
	}
	return s.observe(ctx, abi.Hook{Event: abi.GenerateStart, Step: s.dry.Step + 1})
}

// count adds an event to a total, if it lies in the filter's time.
func (s *session) count(e event.Event, total *int) {
	if s.family.filter.Counts(e.Time) {
		*total++
	}
}

func (s *session) changed(e event.Event, what, reason string, cause history.Cause) {
	if !s.family.filter.Counts(e.Time) {
		return
	}
	if g := s.guest(cause.Name); cause.By == event.ByHook && g != nil {
		cause.Origin = g.Origin
	}
	s.family.changes.Add(cause, history.ExampleAt(e, what, reason))
}
