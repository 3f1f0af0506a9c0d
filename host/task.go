package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

var taskSpec = abi.ToolSpec{
	Name: agent.TaskTool,
	Description: "Hand a task to one of the agents that the system text lists, and get its final answer. " +
		"It sees nothing of this conversation, so put all that it needs in the prompt. It can do no more than you can.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"agent":{"type":"string"},"prompt":{"type":"string"}},
		"required":["agent","prompt"],"additionalProperties":false}`),
}

// agentSections list the sub-agents for the system text.
func (s *Session) agentSections() (sections []prompt.Section) {
	for _, child := range s.agent.Children {
		sections = append(sections, prompt.Fixed("agents/"+child.Name, "Agent "+child.Name+", for the task tool: "+child.Description))
	}
	return sections
}

func (s *Session) taskTool() *gate.Tool {
	var names []string
	for _, child := range s.agent.Children {
		names = append(names, child.Name)
	}
	return gate.MustTool(taskSpec, gate.Traits{}, func(_ *rule.Set, args struct{ Agent, Prompt string }) (gate.Plan, error) {
		i := slices.Index(names, args.Agent)
		switch {
		case i < 0:
			return gate.Plan{}, fmt.Errorf("there is no agent %.80q%s; the agents are %s", args.Agent, suggest.Hint(args.Agent, names), strings.Join(names, ", "))
		case strings.TrimSpace(args.Prompt) == "":
			return gate.Plan{}, errors.New("the prompt is empty")
		}
		return gate.Plan{Run: func(ctx context.Context) abi.ToolResult {
			answer, err := s.delegate(ctx, s.agent.Children[i], args.Prompt)
			if err != nil {
				return abi.ToolResult{Content: strings.TrimSpace(fmt.Sprintf("Agent %s did not finish: %v\n\n%s", args.Agent, err, answer)), IsError: true}
			}
			return abi.ToolResult{Content: answer}
		}}, nil
	})
}

// delegate runs one turn of a sub-agent, in a session of its own that is bound
// by this one's rules, hooks, budget, approvers and cancellation.
func (s *Session) delegate(ctx context.Context, a *agent.Agent, task string) (_ string, err error) {
	if err := a.Recipe.Model.Ready(); err != nil {
		return "", err
	}
	call := gate.Current(ctx)
	child := s.host.newSession(a, s.workspace, SessionOptions{
		Approvers: s.opts.Approvers, Asker: s.opts.Asker, OnLog: s.opts.OnLog, OnProgress: s.opts.OnProgress, OnFileChange: s.opts.OnFileChange,
	})
	child.parent = s
	child.log, err = s.host.store.Create(journal.Readers{
		Fold: func(e event.Event) {
			child.apply(e)
			if cost := fold.Cost(e.Data); cost != (event.AgentSpend{}) {
				cost.Session = e.Session
				_ = s.log.Append(cost) // the parent's next append reports a failure
			}
		},
		Publish: s.log.Forward,
	})
	if err != nil {
		return "", err
	}
	if err := s.log.Sync(event.AgentStart{Call: call.ID, Agent: a.Name, Session: child.ID()}); err != nil {
		return "", errors.Join(err, child.log.Close())
	}
	start := s.state.Start()
	start.Agent, start.Parent, start.Setup = a.Name, s.ID(), child.setup()
	opening := []event.Data{start}
	if chosen := s.state.Controls().Model; chosen != "" && child.model.Name == s.model.Name && child.model.BaseURL == s.model.BaseURL {
		opening = append(opening, event.ModelSwitch{Model: chosen})
	}
	if err := child.open(ctx, opening...); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, child.Close()) }() // after a panic too
	child.toolbox.inherit(&s.toolbox, call.Gate.Tools)
	result, err := child.Run(ctx, task)
	return result.Text, err
}
