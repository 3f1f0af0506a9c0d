// Package goal keeps a session working until the model reports a person's goal
// met or blocked.
package goal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

const toolName = "report_goal"

// What the model is told, from the source "goal".
const (
	source   = "goal"
	preamble = "The user's goal, which stands until you report it met or blocked:\n"
	cleared  = "The user has cleared the goal."
)

// Feature has /goal and, while there is a goal, the tool that ends it.
func Feature(p feature.Parts) feature.Feature {
	return feature.Feature{
		Reserves: []string{toolName},
		Commands: []feature.Command{{
			Name: "goal", Usage: "[TEXT | clear]", Description: "Work on until a goal is met or blocked", Safe: true,
			Run: func(ctx context.Context, args string) (feature.Reply, error) { return command(ctx, p, args) },
		}},
		ForTurn: func(context.Context) feature.Feature {
			r := &reminder{Parts: p}
			f := feature.Feature{BeforeStep: r.beforeStep, MayEnd: r.mayEnd}
			if p.State.Controls().Goal != "" {
				f.Tools = []*gate.Tool{tool(p)}
			}
			return f
		},
	}
}

// Set gives the session a goal, or with no text clears it.
func Set(ctx context.Context, p feature.Parts, text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return p.Log.Sync(event.GoalEnd{Status: "cleared"})
	}
	if err := feature.CheckInput("goal", text); err != nil {
		return err
	}
	out, err := p.Hooks.Screen(ctx, surface.Source{Kind: surface.FromPerson}, text)
	if err := cmp.Or(err, out.Err("prompt")); err != nil {
		return err
	}
	return p.Change(ctx, feature.Control("goal", out.Text), event.GoalSet{Text: out.Text})
}

func command(ctx context.Context, p feature.Parts, args string) (feature.Reply, error) {
	switch goal := p.State.Controls().Goal; {
	case goal == "" && (args == "" || args == "clear"):
		return feature.Reply{Text: "There is no goal. Set one with /goal TEXT."}, nil
	case args == "":
		return feature.Reply{Text: "The goal: " + goal}, nil
	case args == "clear":
		return feature.Reply{Text: "The goal is cleared."}, Set(ctx, p, "")
	}
	return feature.Reply{
		Text:   "The agent goes on until it reports the goal met or blocked, or a budget ends.",
		Prompt: "Work towards the goal.",
	}, Set(ctx, p, args)
}

type report struct {
	Status string `json:"status" enum:"met,blocked"`
	Note   string `json:"note,omitempty"`
}

func tool(p feature.Parts) *gate.Tool {
	const description = "Report that the goal is met, once you have checked it, or that you are blocked and need the user."
	return gate.BuiltIn(toolName, description, gate.Traits{}, func(_ *rule.Set, r report) (gate.Plan, error) {
		return gate.TextPlan(func(context.Context) (string, error) {
			if p.State.Controls().Goal == "" {
				return "", errors.New("there is no goal")
			}
			return "Noted. Now tell the user where things stand.", p.Log.Append(event.GoalEnd(r))
		}), nil
	})
}

// reminder keeps the goal before the model during one turn.
type reminder struct {
	feature.Parts
	// goal and generation are those of the last look at the surface.
	goal       string
	generation int
	looked     bool
}

// beforeStep states the goal unless the surface holds it, which also brings it
// back after a compaction, and says so when a person has cleared it.
func (r *reminder) beforeStep(ctx context.Context, _ *feature.Turn) error {
	goal, generation := r.State.Controls().Goal, r.State.Generation()
	if r.looked && goal == r.goal && generation == r.generation {
		return nil
	}
	r.goal, r.generation, r.looked = goal, generation, true
	switch last := r.lastWord(); {
	case goal == "" && strings.HasPrefix(last, preamble):
		return r.Tell(ctx, source, cleared)
	case goal != "" && last != preamble+goal:
		return r.Tell(ctx, source, preamble+goal)
	}
	return nil
}

// lastWord returns the latest that the model can see about a goal.
func (r *reminder) lastWord() string {
	for _, entry := range slices.Backward(r.State.Entries()) {
		switch m := entry.Data.(type) {
		case event.ContextMessage:
			if m.Source == source {
				return m.Text
			}
		case event.ToolResult:
			if m.Tool == toolName && !m.IsError {
				return m.Content
			}
		}
	}
	return ""
}

// mayEnd sends the model back to an open goal. It lets the turn end if a plan
// awaits acceptance, or if the model has no way to report.
func (r *reminder) mayEnd(_ context.Context, turn *feature.Turn) (objection string, _ error) {
	if c := r.State.Controls(); c.Goal == "" || c.Planning || !turn.Offers(toolName) {
		return "", nil
	}
	return "The goal is still open. Go on with it, or report it met or blocked with " + toolName + ".", nil
}
