package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

const taskTool = "task"

type taskArgs struct {
	Agent  string `json:"agent"`
	Prompt string `json:"prompt"`
}

// taskFeature lists the sub-agents, and has the tool that hands one a task.
func taskFeature(children []*Agent, delegate func(context.Context, *Agent, string) (string, error)) feature.Feature {
	f := feature.Feature{Reserves: []string{taskTool}}
	if len(children) == 0 {
		return f
	}
	var names []string
	for _, child := range children {
		names = append(names, child.Name)
		text := "Agent " + child.Name + ", for the task tool: " + child.Description
		f.Sections = append(f.Sections, feature.Section{Name: "agents/" + child.Name, Text: feature.Fixed(text), Tool: taskTool})
	}
	const description = "Hand a task to one of the agents that the system text lists, and get its final answer. " +
		"It sees nothing of this conversation, so put all that it needs in the prompt. It can do no more than you can."
	f.Tools = []*gate.Tool{gate.BuiltIn(taskTool, description, gate.Traits{}, func(_ *rule.Set, args taskArgs) (gate.Plan, error) {
		i := slices.Index(names, args.Agent)
		switch {
		case i < 0:
			return gate.Plan{}, fmt.Errorf("there is no agent %.80q%s; the agents are %s", args.Agent, suggest.Hint(args.Agent, names), strings.Join(names, ", "))
		case strings.TrimSpace(args.Prompt) == "":
			return gate.Plan{}, errors.New("the prompt is empty")
		}
		return gate.Plan{Run: func(ctx context.Context) abi.ToolResult {
			answer, err := delegate(ctx, children[i], args.Prompt)
			if err != nil {
				return abi.ToolResult{Content: strings.TrimSpace(fmt.Sprintf("Agent %s did not finish: %v\n\n%s", args.Agent, err, answer)), IsError: true}
			}
			return abi.ToolResult{Content: answer}
		}}, nil
	})}
	return f
}

// delegate runs one turn of a sub-agent, in a session of its own that is bound
// by this one's rules, hooks, budget, approvers and cancellation.
func (s *Session) delegate(ctx context.Context, a *Agent, task string) (_ string, err error) {
	if err := a.Recipe.Model.Ready(); err != nil {
		return "", err
	}
	call := gate.Current(ctx)
	child := s.runtime.newSession(a, s.Workspace, SessionOptions{
		Approvers: s.opts.Approvers, Asker: s.opts.Asker, OnLog: s.opts.OnLog, OnProgress: s.opts.OnProgress, OnFileChange: s.opts.OnFileChange,
		Restriction: s.opts.Restriction,
	})
	child.parent = s
	log, err := s.runtime.Journal.Create(journal.Readers{
		Fold: func(e event.Event) {
			child.apply(e)
			if cost := fold.Cost(e.Data); cost != (event.AgentSpend{}) {
				cost.Session = e.Session
				_ = s.Log.Append(cost) // the parent's next append reports a failure
			}
		},
		Publish: s.Log.Forward,
	})
	if err != nil {
		return "", err
	}
	child.assemble(log)
	if err := s.Log.Sync(event.AgentStart{Call: call.ID, Agent: a.Name, Session: child.ID()}); err != nil {
		return "", errors.Join(err, log.Close())
	}
	start := s.State.Start()
	start.Agent, start.Parent, start.Setup = a.Name, s.ID(), child.setup()
	opening := []event.Data{start}
	if chosen := s.State.Controls().Model; chosen != "" && child.Model.Name == s.Model.Name && child.Model.BaseURL == s.Model.BaseURL {
		opening = append(opening, event.ModelSwitch{Model: chosen})
	}
	if err := child.open(ctx, opening...); err != nil {
		return "", err
	}
	s.children.Store(child, nil)
	defer s.children.Delete(child)
	defer func() { err = errors.Join(err, child.Close()) }() // after a panic too
	child.inheritTools(call.Gate.Tools)
	outcome, err := child.Run(ctx, "", task)
	return outcome.Answer, err
}
