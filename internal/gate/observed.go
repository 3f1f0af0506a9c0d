package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/text/textfile"
)

// Decision is the decision on a call, with what it takes to judge its writes afterwards.
type Decision struct {
	event.GateDecision
	// Caller is empty for the model.
	Caller string
	// Final are the arguments with which the call runs.
	Final json.RawMessage
	// earlier holds the state before the call of each hook that changed it.
	earlier map[string]map[string]json.RawMessage
	// opaque and confined are those of the call's plan.
	opaque, confined bool
}

func (p *pending) decided() Decision {
	return Decision{p.decision, p.call.Caller, p.args, p.earlier, p.plan.Opaque, p.plan.Confined}
}

// Announces reports whether a write of a path was among the effects that were judged.
func (d Decision) Announces(path string) bool {
	return slices.ContainsFunc(d.Effects, func(e abi.Effect) bool { return e.Kind == abi.Write && e.Path == path })
}

// Write is a change that a call made without announcing it.
type Write struct {
	// Path is as in an [abi.Effect].
	Path string
	// Harmless lifts the asks of the built-in rules and the preset.
	Harmless bool
	// Internal marks one of git's own files. Hooks hear of it only if a rule objects.
	Internal bool
	// Findings are the objections, also those of hooks in audit mode. The caller may give the first.
	Findings []event.Finding
}

// Verdict returns the gravest finding that counts.
func (w Write) Verdict() event.Verdict {
	verdict := event.Allow
	for _, f := range w.Findings {
		if !f.Audit {
			verdict = max(verdict, f.Verdict)
		}
	}
	return verdict
}

// maxObserved is how many writes a hook is shown at once.
const maxObserved = 500

// JudgeWrites adds to each write what the rules and then the pre_tool_use hooks find.
// If ctx ends or the journal fails first, it denies all that the hooks were to judge.
func (g *Gate) JudgeWrites(ctx context.Context, d Decision, writes []*Write) {
	rules := g.Rules()
	given := rules.Given()
	var forHooks []*Write
	for _, w := range writes {
		effect := abi.Effect{Kind: abi.Write, Path: w.Path}
		found := rules.JudgeEffect(effect)
		if w.Harmless && found.Verdict == event.Ask {
			found = given.JudgeEffect(effect)
		}
		byPreset := found.By == event.ByPreset
		lifted := found.Verdict == event.Ask && (byPreset && (w.Harmless || w.Internal) || d.approves(found, w.Path)) ||
			byPreset && w.Internal && strings.HasSuffix(w.Path, "/index") // even "git status" writes it
		if found.Verdict > event.Allow && !lifted {
			w.Findings = append(w.Findings, found)
		}
		if verdict := w.Verdict(); verdict == event.Ask || verdict == event.Allow && !w.Internal {
			forHooks = append(forHooks, w)
		}
	}
	if len(forHooks) == 0 {
		return
	}
	if err := g.consultAbout(ctx, d, forHooks); err != nil {
		for _, w := range forHooks {
			w.Findings = append(w.Findings, event.Finding{Verdict: event.Deny, By: event.ByHost, Reason: "the hooks could not judge it: " + err.Error()})
		}
	}
}

// approves reports whether a rule's ask about a path has had its answer, because
// the call named a folder that holds it.
func (d Decision) approves(ask event.Finding, path string) bool {
	return d.asked(ask) && slices.ContainsFunc(d.Effects, func(e abi.Effect) bool {
		return e.Kind == abi.Write && strings.HasPrefix(path, e.Path+"/")
	})
}

// asked reports whether the same rule or hook asked before the call ran.
func (d Decision) asked(ask event.Finding) bool {
	return slices.ContainsFunc(d.Findings, func(f event.Finding) bool {
		return f.Verdict == event.Ask && f.By == ask.By && f.Name == ask.Name && f.Origin == ask.Origin
	})
}

func (g *Gate) consultAbout(ctx context.Context, d Decision, writes []*Write) error {
	ev := abi.Hook{Event: abi.PreToolUse, Observed: true, CallID: d.ID, Caller: d.Caller, Tool: d.Tool}
	return g.Hooks.With(ctx, ev, func(ctx context.Context, ev abi.Hook, hooks []hook.Hook) error {
		for _, h := range hooks {
			if state, changed := d.earlier[h.Name]; changed && h.From != nil {
				h = h.From(state)
			}
			in := inquiry{gate: g, hook: h, event: ev, decision: d, screened: map[string]string{}}
			for some := range slices.Chunk(writes, maxObserved) {
				if err := in.judge(ctx, some); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// inquiry finds out which of a call's writes one hook objects to.
type inquiry struct {
	gate     *Gate
	hook     hook.Hook
	event    abi.Hook
	decision Decision
	// answered is an ask that the hook makes of the call itself, whatever it wrote. It has had its answer.
	answered *event.Finding
	// screened holds the hook's reasons as the pre_context hooks left them.
	screened map[string]string
}

func (in *inquiry) judge(ctx context.Context, writes []*Write) error {
	all := in.consult(ctx, writes)
	if f := all.Finding; f != nil && f.Verdict == event.Ask && in.answered == nil && in.decision.asked(*f) {
		in.answered = in.consult(ctx, nil).Finding
	}
	if _, err := in.blame(ctx, writes, all.Finding); err != nil {
		return err
	}
	return cmp.Or(context.Cause(ctx), in.gate.Hooks.Keep(all.State))
}

func (in *inquiry) consult(ctx context.Context, writes []*Write) hook.Answer {
	ev := in.event
	ev.Args = slices.Clone(in.decision.Final)
	for _, w := range writes {
		ev.Effects = append(ev.Effects, abi.Effect{Kind: abi.Write, Path: w.Path})
	}
	answer := in.hook.Consult(ctx, ev)
	if f := answer.Finding; f != nil && f.Rewrote {
		answer.Finding = nil
		if !f.Audit && !sameJSON(answer.Args, in.decision.Final) {
			answer.Finding = in.hook.Finding(event.Deny, "it wants to rewrite a call that has run; on an observed event, block or continue")
		}
	}
	return answer
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// blame gives a finding on some writes to those that cause it, by asking about
// halves. If no half draws as grave a finding, it is about them all together.
// It returns the gravest verdict that it gave.
func (in *inquiry) blame(ctx context.Context, writes []*Write, found *event.Finding) (given event.Verdict, _ error) {
	if found == nil || in.answered != nil && *found == *in.answered || ctx.Err() != nil {
		return 0, nil
	}
	// A failure may have taken the hook's whole time, and says nothing of any one path.
	if len(writes) > 1 && !found.Failed {
		for half := range slices.Chunk(writes, (len(writes)+1)/2) {
			verdict, err := in.blame(ctx, half, in.consult(ctx, half).Finding)
			if err != nil {
				return 0, err
			}
			given = max(given, verdict)
		}
		if given >= found.Verdict {
			return given, nil
		}
	}
	finding := []event.Finding{*found}
	if reason, known := in.screened[found.Reason]; known {
		finding[0].Reason = reason
	} else if err := in.gate.Hooks.ScreenReasons(ctx, finding); err != nil {
		return 0, err
	}
	in.screened[found.Reason] = finding[0].Reason
	for _, w := range writes {
		w.Findings = append(w.Findings, finding[0])
	}
	return found.Verdict, nil
}

// AskAbout has an approver decide whether some changes of a call may stay. If a
// permission_request hook blocks the question, it returns that finding instead.
func (g *Gate) AskAbout(ctx context.Context, d Decision, change event.WorkspaceChange) (*event.Approval, *event.Finding) {
	approval, block, err := g.approve(ctx, func() Question {
		q := Question{
			Hook:     abi.Hook{Event: abi.PermissionRequest, Observed: true, CallID: d.ID, Caller: d.Caller, Tool: d.Tool, Args: slices.Clone(d.Final)},
			Findings: slices.Clone(change.Findings), Files: slices.Clone(change.Files), Unclear: change.Unclear,
		}
		for _, f := range change.Files {
			for _, path := range []string{f.From, f.Path} {
				if path != "" {
					q.Effects = append(q.Effects, abi.Effect{Kind: abi.Write, Path: textfile.UnescapeName(path)})
				}
			}
		}
		return q
	})
	if err != nil {
		return &event.Approval{Outcome: event.ApprovalCancelled}, nil
	}
	return approval, block
}
