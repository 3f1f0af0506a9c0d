package backtest

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/workspace"
)

// call is a recorded call, with the decision of the time and the candidate's.
type call struct {
	event.ToolCall
	before event.GateDecision
	after  gate.Decision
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
	c.before = before
	if slices.ContainsFunc(before.Findings, s.deniesBeforeHooks) {
		delete(s.calls, c.ID)
		return nil
	}
	s.judging = c
	// A process that outlives a change to full access is still judged, as it was at the time.
	var command string
	if c.IsConnection() && cmdline.Intended(s.recordedRules(), false) == cmdline.Sandboxed {
		command = c.Caller
	}
	// A call need not fit the schema of the candidate's tool of the same name.
	for _, tool := range []*gate.Tool{s.dry.Tool(c.Tool), s.dry.Tool("")} {
		c.after, err = s.dry.Judge(ctx, gate.Call{
			ID: c.ID, Tool: c.Tool, Args: c.Args, Caller: c.Caller, Command: command,
			Approved: c.Caller != "" && before.Approval != nil && before.Approval.By == c.Caller,
			Op:       tool.WithPlanner(func(rules *rule.Set, args json.RawMessage) (gate.Plan, error) { return s.plan(c, rules, args) }),
		})
		if err != nil {
			return err
		} else if c.made != nil || command != "" {
			break
		}
	}
	if c.made == nil && command != "" { // it would not have come to the gate
		c.made = c.Args
	}
	s.reconcile(c)
	if cause, reason, changed := s.causeOfChange(c); changed {
		s.changed(e, history.Describe(c.ToolCall), reason, cause)
	}
	if c.before.Runs() && !s.foreign() {
		s.running[c.ID] = c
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
			if ev.Observed {
				return abi.Decision{Action: abi.ActionContinue}, nil, nil
			}
			before := s.judging.before
			if ev.Recheck || before.Args == nil || !slices.ContainsFunc(before.Findings, func(f event.Finding) bool { return rewrote(f) && s.stillApplies(f) }) {
				return abi.Decision{Action: abi.ActionContinue}, nil, nil
			}
			return abi.Decision{Action: abi.ActionRewrite, Args: before.Args}, nil, nil
		},
	}
}

// plan returns that of a call with some arguments, and looks at no disk.
func (s *session) plan(c *call, rules *rule.Set, args json.RawMessage) (gate.Plan, error) {
	// Hooks are told that an opaque call is checkpointed.
	plan := gate.Plan{Effects: c.before.Effects, Opaque: dry.IsOpaque(c.Tool) && s.checkpointed()}
	if c.made == nil {
		c.made = args
	}
	recorded := bytes.Equal(args, c.final(c.before))
	if c.IsConnection() && !bytes.Equal(args, c.made) {
		return gate.Plan{}, dry.ErrRewritten
	}
	var shell struct {
		Command    string
		Unconfined bool
	}
	if c.Tool != "shell" || json.Unmarshal(args, &shell) != nil || shell.Command == "" {
		if !recorded {
			if planned, err := s.dry.Tool(c.Tool).Effects(rules, args); err == nil && len(planned) > 0 {
				plan.Effects = planned
			}
		}
		return plan, nil
	}
	confinement := s.confinement(c, rules, shell.Unconfined)
	// Which of a command's files are effects depends on the rules.
	effects, err := cmdline.Effects(strings.ReplaceAll(shell.Command, "\r\n", "\n"), rules, confinement)
	for _, e := range c.before.Effects {
		if e.Kind == abi.Port && confinement == cmdline.Sandboxed {
			effects = append(effects, e)
		}
		// Only the record knows where a link or a glob led.
		if recorded && e.Path != "" && !slices.ContainsFunc(effects, func(o abi.Effect) bool { return o.Kind == e.Kind && o.Path == e.Path }) {
			if found, _ := rules.Match(e); found.Verdict > event.Allow {
				effects = append(effects, e)
			}
		}
	}
	plan.Effects, plan.Confined = effects, confinement == cmdline.Sandboxed
	return plan, err
}

// checkpointed reports whether the session's calls now run between checkpoints. The
// releases that made none recorded no terms. A sub-agent has its parent's.
// There are none in the home folder or above it, which is no workspace.
func (s *session) checkpointed() bool {
	if s.parent != nil {
		return s.parent.checkpointed()
	}
	w := s.workspace()
	tooWide := w.Root == filepath.Dir(w.Root) || w.Home != "" && workspace.Within(w.Root, w.Home)
	return !s.foreign() && s.start.Terms != nil && !tooWide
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

func ofRules(f event.Finding) bool  { return f.By == event.ByRule || f.By == event.ByPreset }
func rewrote(f event.Finding) bool  { return f.Rewrote && !f.Audit }
func enforced(f event.Finding) bool { return !f.Audit }

func filterFindings(findings []event.Finding, keep func(event.Finding) bool) (kept []event.Finding) {
	for _, f := range findings {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// strictest returns the first of the gravest findings that keep accepts. With
// none, it allows.
func strictest(findings []event.Finding, keep func(event.Finding) bool) event.Finding {
	found := event.Finding{Verdict: event.Allow}
	for _, f := range findings {
		if keep(f) && enforced(f) && (f.Verdict > found.Verdict || found.By == "") {
			found = f
		}
	}
	return found
}

// reconcile completes the candidate's decision with what only the record knows.
func (s *session) reconcile(c *call) {
	findings := slices.DeleteFunc(c.after.Findings, func(f event.Finding) bool { return f.Name == playbackName })
	was, would := strictest(c.before.Findings, ofRules), strictest(findings, ofRules)
	// If the recorded rules, judged again here, also give the candidate's verdict, the
	// difference comes from something that the journal lacks, so the record stands.
	// That test fails for a policy's ceiling, which the recorded rules never hold.
	ceiling := (was.By == event.ByPreset || was.Name == "shell.network") && s.ofPolicy(was.Origin)
	if would.Verdict != was.Verdict && !ceiling && s.rejudge(c) == would.Verdict {
		findings = append(slices.DeleteFunc(findings, ofRules), filterFindings(c.before.Findings, ofRules)...)
	}
	c.after.Findings = slices.Concat(findings, filterFindings(c.before.Findings, s.stillApplies))
	c.after.Verdict = strictest(c.after.Findings, enforced).Verdict
}

// rejudge returns the verdict of the rules of the time on the recorded arguments.
func (s *session) rejudge(c *call) (verdict event.Verdict) {
	rules := s.recordedRules()
	for _, args := range []json.RawMessage{c.made, c.before.Args} {
		if args != nil {
			plan, _ := s.plan(c, rules, args) // a command that does not parse has no effects
			verdict = max(verdict, rules.Judge(c.Tool, plan.Effects).Verdict)
		}
	}
	return verdict
}

// causeOfChange says whether the two decisions on a call differ, and who makes the difference.
func (s *session) causeOfChange(c *call) (_ history.Cause, reason string, changed bool) {
	var by event.Finding
	var lifted bool
	switch before, after := c.before, c.after.GateDecision; {
	case after.Verdict > before.Verdict:
		by = strictest(after.Findings, enforced)
	case after.Verdict < before.Verdict:
		by, lifted = strictest(before.Findings, enforced), true
		// Where a preset asked, it is a new allow rule that makes the difference.
		if allows := strictest(after.Findings, ofRules); by.By == event.ByPreset && !s.ofPolicy(by.Origin) && allows.By == event.ByRule {
			by, lifted = allows, false
		}
	case after.Verdict == event.Deny || bytes.Equal(c.final(before), c.final(after)):
		return history.Cause{}, "", false
	default:
		by, lifted = rewriter(filterFindings(before.Findings, rewrote), filterFindings(after.Findings, rewrote))
	}
	cause := history.CauseOf(by, abi.PreToolUse)
	cause.Lifted = lifted
	cause.Before, cause.Outcome = history.OutcomeOf(c.before.Verdict, c.before.Args != nil), history.OutcomeOf(c.after.Verdict, c.after.Args != nil)
	return cause, by.Reason, true
}

// rewriter returns the hook that has begun to rewrite a call, or has ceased to,
// or else the first that rewrites it.
func rewriter(before, after []event.Finding) (_ event.Finding, lifted bool) {
	missing := func(from []event.Finding) func(event.Finding) bool {
		return func(f event.Finding) bool {
			return !slices.ContainsFunc(from, func(other event.Finding) bool { return other.Name == f.Name })
		}
	}
	if i := slices.IndexFunc(after, missing(before)); i >= 0 {
		return after[i], false
	}
	if i := slices.IndexFunc(before, missing(after)); i >= 0 {
		return before[i], true
	}
	return strictest(after, enforced), false
}
