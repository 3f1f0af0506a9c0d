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

// trial is one call on its way through the gate.
type trial struct {
	*Gate
	call Call
	tool *Tool

	// The arguments as they now stand, their plan, and the rules it was made under.
	args  json.RawMessage
	plan  Plan
	rules *rule.Set
	// ruled is the finding of those rules on that plan, once they have been asked.
	ruled event.Finding

	decision event.GateDecision
	// step is the number of the step under way.
	step  int
	round round
}

func (t *trial) denied() bool { return t.decision.Verdict == event.Deny }

// Step is the word of the rules, or of one hook, on a call.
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

func (t *trial) show(hook string, found *event.Finding) {
	if t.OnStep != nil {
		t.OnStep(Step{t.step, hook, t.args, t.plan.Effects, found})
	}
}

// find adds a finding, and joins its verdict to the decision's. Nothing else
// sets that verdict.
func (t *trial) find(f event.Finding) {
	if !f.Audit {
		t.decision.Verdict = max(t.decision.Verdict, f.Verdict)
	}
	if (f.By != event.ByPreset || f.Verdict != event.Allow) && !slices.Contains(t.decision.Findings, f) {
		t.decision.Findings = append(t.decision.Findings, f)
	}
}

func (t *trial) refuse(reason string) {
	t.find(event.Finding{Verdict: event.Deny, By: event.ByHost, Reason: reason})
}

// adopt makes raw the call's arguments, if they are valid.
func (t *trial) adopt(raw []byte) error {
	args, err := t.tool.schema().Canonical(raw)
	if err != nil {
		return err
	}
	rules := t.Rules()
	plan, err := t.tool.plan(rules, args)
	if err != nil {
		return err
	}
	t.args, t.plan, t.rules, t.decision.Effects = args, plan, rules, plan.Effects
	t.ruled = event.Finding{}
	return nil
}

func (t *trial) validate(context.Context) error {
	if t.tool == nil {
		var names []string
		for _, tool := range t.Tools {
			names = append(names, tool.spec.Name)
		}
		t.refuse(fmt.Sprintf("%s %.80q%s; the tools are %s",
			NoSuchTool, t.call.Tool, suggest.Hint(t.call.Tool, names), strings.Join(names, ", ")))
	} else if err := t.adopt(t.call.Args); errors.As(err, new(*safecall.Fault)) {
		t.refuse(fmt.Sprintf("%s cannot take this call: %v; go another way, and tell the user", t.call.Tool, err))
	} else if err != nil {
		t.refuse(fmt.Sprintf("bad arguments for %s: %v", t.call.Tool, err))
	} else if err := t.Budget(); err != nil {
		t.refuse(err.Error())
	}
	return nil
}

func (t *trial) applyRules(context.Context) error {
	if t.ruled.Verdict == 0 {
		t.ruled = t.rules.Judge(t.call.Tool, t.plan.Effects)
	}
	found := t.ruled
	t.find(found)
	t.show("", &found)
	if t.call.Grant != nil {
		if err := t.call.Grant(t.plan.Effects); err != nil {
			t.find(event.Finding{Verdict: event.Deny, By: event.ByGrant, Name: "of " + t.call.Caller, Reason: err.Error()})
		}
	}
	return nil
}

// confirm sees that what is about to run is still what was judged.
func (t *trial) confirm(ctx context.Context) error {
	if t.decision.Verdict != event.Allow && !t.decision.Runs() {
		return nil
	}
	if t.decision.Approval != nil || t.Rules() != t.rules {
		judged := t.plan.Effects
		if err := t.adopt(t.args); err != nil || !reflect.DeepEqual(judged, t.plan.Effects) {
			t.refuse("what the call would do changed while it waited; make it again")
		}
		t.find(t.rules.Judge(t.call.Tool, t.plan.Effects))
	}
	if err := t.Budget(); err != nil {
		t.refuse(err.Error())
	}
	if ctx.Err() != nil {
		t.refuse("the turn was stopped before the call began")
	}
	return nil
}

// event describes the call to hooks. They get copies, since a hook that is a
// Go value could otherwise change the call behind the gate's back.
func (t *trial) event(name abi.Event) abi.Hook {
	effects := slices.Clone(t.plan.Effects)
	for i, e := range effects {
		effects[i].Argv, effects[i].Unknown = slices.Clone(e.Argv), slices.Clone(e.Unknown)
	}
	return abi.Hook{
		Event: name, CallID: t.call.ID, Caller: t.call.Caller, Tool: t.call.Tool,
		Args: slices.Clone(t.args), Effects: effects,
	}
}
