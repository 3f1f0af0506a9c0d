package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

// NoSuchTool starts the reason for refusing a call whose tool does not exist.
const NoSuchTool = "there is no tool"

// pending is one call on its way through the gate, from its arrival to its result.
type pending struct {
	*Gate
	call Call
	tool *Tool

	// The arguments as they now stand, their plan, and the rules it was made under.
	args  json.RawMessage
	plan  Plan
	rules *rule.Set
	// ruleFinding is the finding of those rules on that plan, once they have been asked.
	ruleFinding event.Finding

	decision event.GateDecision
	// step is the number of the step under way.
	step  int
	round round
	// checkpointed is what hooks are told of whether the call can be undone.
	checkpointed bool
	// earlier holds the state before the call of each hook that changed it.
	earlier map[string]map[string]json.RawMessage

	result event.ToolResult
}

func (g *Gate) newPending(call Call) *pending {
	return &pending{
		Gate: g, call: call, tool: g.lookup(call),
		decision: event.GateDecision{ID: call.ID, Tool: call.Tool},
		result:   event.ToolResult{ID: call.ID, Tool: call.Tool, Caller: call.Caller, IsError: true},
	}
}

func (p *pending) denied() bool { return p.decision.Verdict == event.Deny }

// Step is what the rules, or one hook, said of a call.
type Step struct {
	// Number is 2 or 5 for the rules, 3 for a hook, and 4 for its recheck.
	Number int
	Hook   string
	// Args and Effects are the call as the step left it.
	Args    json.RawMessage
	Effects []abi.Effect
	// Finding is nil if a hook just continued.
	Finding *event.Finding
}

func (p *pending) reportStep(hook string, found *event.Finding) {
	if p.OnStep != nil {
		p.OnStep(Step{p.step, hook, p.args, p.plan.Effects, found})
	}
}

// addFinding adds a finding, and joins its verdict to the decision's. Nothing else
// sets that verdict.
func (p *pending) addFinding(f event.Finding) {
	if !f.Audit {
		p.decision.Verdict = max(p.decision.Verdict, f.Verdict)
	}
	presetAllows := f.By == event.ByPreset && f.Verdict == event.Allow
	if !presetAllows && !slices.Contains(p.decision.Findings, f) {
		p.decision.Findings = append(p.decision.Findings, f)
	}
}

func (p *pending) refuse(reason string) {
	p.addFinding(event.Finding{Verdict: event.Deny, By: event.ByHost, Reason: reason})
}

// setArgs makes raw the call's arguments, if they are valid.
func (p *pending) setArgs(raw []byte) error {
	args, err := p.tool.schema().Canonical(raw)
	if err != nil {
		return err
	}
	rules := p.Rules()
	plan, err := p.tool.plan(rules, args)
	if err != nil {
		return err
	}
	p.args, p.plan, p.rules = args, plan, rules
	p.decision.Effects = plan.Effects
	p.ruleFinding = event.Finding{}
	return nil
}

func (p *pending) validate(context.Context) error {
	if p.tool == nil {
		var names []string
		for _, tool := range p.Tools {
			names = append(names, tool.spec.Name)
		}
		p.refuse(fmt.Sprintf("%s %.80q%s; the tools are %s",
			NoSuchTool, p.call.Tool, suggest.Hint(p.call.Tool, names), strings.Join(names, ", ")))
		return nil
	}
	switch err := p.setArgs(p.call.Args); {
	case errors.As(err, new(*safecall.Fault)):
		p.refuse(fmt.Sprintf("%s cannot take this call: %v; go another way, and tell the user", p.call.Tool, err))
	case err != nil:
		p.refuse(fmt.Sprintf("bad arguments for %s: %v", p.call.Tool, err))
	default:
		p.checkBudget()
	}
	return nil
}

func (p *pending) checkBudget() {
	if err := p.Budget(); err != nil {
		p.refuse(err.Error())
	}
}

func (p *pending) applyRules(context.Context) error {
	if p.ruleFinding.Verdict == 0 {
		p.ruleFinding = p.rules.Judge(p.call.Tool, p.plan.Effects)
	}
	found := p.ruleFinding
	p.addFinding(found)
	p.reportStep("", &found)
	if p.call.Grant != nil {
		if err := p.call.Grant(p.plan.Effects); err != nil {
			p.addFinding(event.Finding{Verdict: event.Deny, By: event.ByGrant, Name: "of " + p.call.Caller, Reason: err.Error()})
		}
	}
	return nil
}

// confirm checks that what is about to run is still what was judged. The files
// or the rules may have changed while the call waited.
func (p *pending) confirm(ctx context.Context) error {
	if !p.decision.Runs() {
		return nil
	}
	if p.decision.Approval != nil || p.Rules() != p.rules {
		judged := p.plan.Effects
		err := p.setArgs(p.args)
		if err != nil || !reflect.DeepEqual(judged, p.plan.Effects) {
			p.refuse("what the call would do changed while it waited; make it again")
		}
		p.addFinding(p.rules.Judge(p.call.Tool, p.plan.Effects))
	}
	p.checkBudget()
	if ctx.Err() != nil {
		p.refuse("the turn was stopped before the call began")
	}
	return nil
}

// hookEvent describes the call to hooks. They get copies, since a hook that is a
// Go value could otherwise change the call behind the gate's back.
func (p *pending) hookEvent(name abi.Event) abi.Hook {
	effects := slices.Clone(p.plan.Effects)
	for i, e := range effects {
		effects[i].Argv, effects[i].Unknown = slices.Clone(e.Argv), slices.Clone(e.Unknown)
	}
	return abi.Hook{
		Event: name, CallID: p.call.ID, Caller: p.call.Caller, Tool: p.call.Tool,
		Args: slices.Clone(p.args), Effects: effects,
		Checkpointed: p.checkpointed, Confined: p.plan.Confined,
	}
}
