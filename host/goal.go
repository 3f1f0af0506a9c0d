package host

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/rule"
)

// SetGoal gives the session a lasting objective, or with no text clears it. From
// the next turn on, an answer ends no turn until the model has reported the goal
// met or blocked; a budget or a cancel still does.
func (s *Session) SetGoal(ctx context.Context, text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return s.control(ctx, abi.Hook{}, event.GoalEnd{Status: "cleared"})
	}
	if err := checkInput("goal", text); err != nil {
		return err
	}
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	ctx, _ = s.reach(ctx)
	if text, err = s.screen(ctx, "", text); err != nil {
		return err
	}
	return s.control(ctx, runControl("goal", text), event.GoalSet{Text: text})
}

var goalSpec = abi.ToolSpec{
	Name:        agent.GoalTool,
	Description: "Report that the goal is met, once you have checked it, or that you are blocked and need the user.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"status":{"type":"string","enum":["met","blocked"]},"note":{"type":"string"}},
		"required":["status"],"additionalProperties":false}`),
}

var goalTool = gate.MustTool(goalSpec, gate.Traits{}, func(_ *rule.Set, report event.GoalEnd) (gate.Plan, error) {
	return sessionPlan(func(_ context.Context, s *Session) (string, error) {
		if s.state.Controls().Goal == "" {
			return "", errors.New("there is no goal")
		}
		return "Noted. Now tell the user where things stand.", s.log.Append(report)
	}), nil
})

// pursuit keeps the goal before the model during one turn.
type pursuit struct {
	*Session
	// shown is the goal that the surface held at generation.
	shown      string
	generation int
}

// beforeStep states the goal unless the surface holds it, which also brings it
// back after a compaction, and says so when a person has cleared it.
func (p *pursuit) beforeStep(context.Context) error {
	const source, prefix, cleared = "goal", "The user's goal, which stands until you report it met or blocked:\n", "The user has cleared the goal."
	text, generation := prefix+p.state.Controls().Goal, p.state.Generation()
	if text == p.shown && generation == p.generation {
		return nil
	}
	p.shown, p.generation = text, generation
	var last string
	for _, entry := range slices.Backward(p.state.Entries()) {
		if last = goalNews(entry, source); last != "" {
			break
		}
	}
	switch {
	case text == prefix && strings.HasPrefix(last, prefix):
		text = cleared
	case text == prefix || text == last:
		return nil
	}
	return p.log.Append(event.ContextMessage{Source: source, Text: text})
}

// goalNews returns what an entry last told the model of the goal, if anything.
func goalNews(entry surface.Entry, source string) string {
	switch m := entry.Data.(type) {
	case event.ContextMessage:
		if m.Source == source {
			return m.Text
		}
	case event.ToolResult:
		if m.Tool == agent.GoalTool && !m.IsError {
			return m.Content
		}
	}
	return ""
}

// urge returns what sends the model back to an open goal, or nothing if the
// turn may end. A plan that awaits acceptance, or a turn in which the model has
// no way to report, is not prolonged.
func (t *turn) urge() []event.Data {
	if c := t.state.Controls(); c.Goal == "" || c.Planning || !slices.Contains(t.gate.Tools, goalTool) || goalTool.Judge(t.rules()).Verdict == event.Deny {
		return nil
	}
	return []event.Data{event.ContextMessage{
		Source: "bridle", Text: "The goal is still open. Go on with it, or report it met or blocked with " + agent.GoalTool + ".",
	}}
}
