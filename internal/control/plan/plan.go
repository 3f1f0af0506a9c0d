// Package plan is plan mode, in which nothing is written until a person accepts
// the model's plan.
package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/question"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

const (
	toolName = "submit_plan"
	accept   = "Accept the plan, and start"
)

// Feature has /plan and, in plan mode, the tool that submits a plan.
func Feature(p feature.Parts, person question.Person) feature.Feature {
	type args struct {
		Plan string `json:"plan" minLength:"1"`
	}
	const description = "Show the user your plan, in Markdown. Plan mode ends if they accept it."
	tool := gate.BuiltIn(toolName, description, gate.Traits{}, func(_ *rule.Set, a args) (gate.Plan, error) {
		return gate.TextPlan(func(ctx context.Context) (string, error) { return submit(ctx, p, person, a.Plan) }), nil
	})
	return feature.Feature{
		Reserves: []string{toolName},
		Commands: []feature.Command{{
			Name: "plan", Usage: "[TASK | off]", Description: "Change nothing until you accept a plan", Safe: true,
			Run: func(ctx context.Context, task string) (feature.Reply, error) {
				if task == "off" {
					return feature.Reply{Text: "Plan mode is off."}, Set(ctx, p, false)
				}
				return feature.Reply{Text: "Plan mode is on: nothing is changed until you accept a plan, or type /plan off.", Prompt: task}, Set(ctx, p, true)
			},
		}},
		ForTurn: func(context.Context) (f feature.Feature) {
			if p.State.Controls().Planning {
				f.Tools = []*gate.Tool{tool}
			}
			return f
		},
	}
}

// Set turns plan mode on or off.
func Set(ctx context.Context, p feature.Parts, on bool) error {
	switch {
	case on == p.State.Controls().Planning:
		return nil
	case on:
		return p.Change(ctx, abi.Hook{Event: abi.PrePlan}, event.PlanMode{On: true})
	}
	return p.Change(ctx, feature.Control("plan", "off"), event.PlanMode{})
}

func submit(ctx context.Context, p feature.Parts, person question.Person, plan string) (string, error) {
	if !p.State.Controls().Planning {
		return "", errors.New("plan mode is off; go on with the work")
	}
	answers, err := person.Ask(ctx, plan, []question.Question{
		{ID: "plan", Question: "Go ahead with this plan?", Options: []string{accept, "Keep planning"}},
	})
	if err != nil {
		return "", fmt.Errorf("%w, so plan mode stays on; give the plan as your answer", err)
	}
	outcome, result := "rejected", "The plan is not accepted, and plan mode stays on: "+answers[0].ForModel()
	if len(answers[0].Selected) > 0 && answers[0].Selected[0] == accept {
		if err := p.Change(ctx, feature.Control("plan", "off"), event.PlanMode{Accepted: true}); err != nil {
			return "", err
		}
		outcome, result = "accepted", "Plan mode is over, so carry the plan out: "+answers[0].ForModel()
	}
	_, err = p.Hooks.Fire(ctx, abi.Hook{Event: abi.PostPlan, Text: plan, Reason: outcome})
	return result, err
}
