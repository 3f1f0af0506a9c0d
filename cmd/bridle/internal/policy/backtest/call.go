package backtest

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

// call is a recorded call, with the decision of the time and the candidate's.
type call struct {
	event.ToolCall
	before, after event.GateDecision
	// made holds the arguments in canonical form.
	made json.RawMessage
}

// judge takes a call through the candidate's gate.
func (s *session) judge(ctx context.Context, e event.Event, before event.GateDecision) (err error) {
	c := s.calls[before.ID]
	if c == nil {
		return nil
	}
	s.count(e, &s.family.calls)
	c.before, c.after = before, before
	if slices.ContainsFunc(before.Findings, s.deniesBeforeHooks) {
		delete(s.calls, c.ID)
		return nil
	}
	s.judging = c
	// A call need not fit the schema of the candidate's tool of the same name.
	for _, tool := range []*gate.Tool{s.dry.Tool(c.Tool), s.dry.Tool("")} {
		c.after, err = s.dry.Judge(ctx, gate.Call{
			ID: c.ID, Tool: c.Tool, Args: c.Args, Caller: c.Caller,
			Approved: c.Caller != "" && before.Approval != nil && before.Approval.By == c.Caller,
			Op: tool.WithPlanner(func(rules *rule.Set, args json.RawMessage) (gate.Plan, error) {
				effects, err := s.effects(c, rules, args)
				return gate.Plan{Effects: effects}, err
			}),
		})
		if err != nil {
			return err
		} else if c.made != nil {
			break
		}
	}
	s.reconcile(c)
	if cause, reason, changed := s.causeOfChange(c); changed {
		s.changed(e, history.Describe(c.ToolCall), reason, cause)
	}
	if !c.before.Runs() && !s.foreign() || c.after.Verdict == event.Deny {
		delete(s.calls, c.ID) // it has no result to replay
	}
	return ctx.Err()
}

// deniesBeforeHooks reports whether a recorded finding refuses a call, under any
// candidate, before its hooks see it.
func (s *session) deniesBeforeHooks(f event.Finding) bool {
	return f.Verdict == event.Deny && f.By != event.ByHook && s.stillApplies(f)
}

const playbackName = "(recorded)"

// playback stands in for the hooks that stay, where one of them rewrote a call.
// So the candidate's rules and hooks meet the rewritten arguments, as they would.
func (s *session) playback() hook.Hook {
	return hook.Hook{
		Name: playbackName, Events: []abi.Event{abi.PreToolUse}, Rewrite: true,
		Call: func(_ context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
			before := s.judging.before
			if ev.Recheck || before.Args == nil || !slices.ContainsFunc(before.Findings, func(f event.Finding) bool { return rewrote(f) && s.stillApplies(f) }) {
				return abi.Decision{Action: abi.ActionContinue}, nil, nil
			}
			return abi.Decision{Action: abi.ActionRewrite, Args: before.Args}, nil, nil
		},
	}
}

// effects returns those of a call with some arguments, and looks at no disk.
func (s *session) effects(c *call, rules *rule.Set, args json.RawMessage) ([]abi.Effect, error) {
	if c.made == nil {
		c.made = args
	}
	recorded := bytes.Equal(args, c.final(c.before))
	var shell struct {
		Command    string
		Unconfined bool
	}
	if c.Tool != "shell" || json.Unmarshal(args, &shell) != nil || shell.Command == "" {
		if !recorded {
			if planned, err := s.dry.Tool(c.Tool).Effects(rules, args); err == nil && len(planned) > 0 {
				return planned, nil
			}
		}
		return c.before.Effects, nil
	}
	// Which of a command's files are effects depends on the rules.
	effects, err := cmdline.Effects(strings.ReplaceAll(shell.Command, "\r\n", "\n"), rules, s.confinement(c, rules, shell.Unconfined))
	for _, e := range c.before.Effects {
		// Only the record knows where a link or a glob led.
		if recorded && e.Path != "" && !slices.ContainsFunc(effects, func(o abi.Effect) bool { return o.Kind == e.Kind && o.Path == e.Path }) {
			if found, _ := rules.Match(e); found.Verdict > event.Allow {
				effects = append(effects, e)
			}
		}
	}
	return effects, err
}

// confinement returns what would stand around a command on the session's machine.
func (s *session) confinement(c *call, rules *rule.Set, asked bool) cmdline.Confinement {
	was := slices.ContainsFunc(c.before.Effects, func(e abi.Effect) bool { return e.Kind == abi.Unconfined })
	intended := cmdline.Intended(rules, asked)
	if intended == cmdline.Sandboxed && was && !unconfinedByChoice(c, s.recordedRules()) {
		return cmdline.Unconfined // the machine had no OS sandbox
	}
	return intended
}

func unconfinedByChoice(c *call, recorded *rule.Set) bool {
	var args struct{ Unconfined bool }
	_ = json.Unmarshal(c.final(c.before), &args) // the gate accepted them
	return args.Unconfined || recorded.Preset == rule.DangerFullAccess
}

// final returns the arguments that a decision left.
func (c *call) final(d event.GateDecision) json.RawMessage {
	if d.Args != nil {
		return d.Args
	}
	return c.made
}
