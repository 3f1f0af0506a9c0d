package agent

import (
	"cmp"
	"context"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/question"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/files"
)

// Approver decides on a call of a session, or of one of its sub-agents.
type Approver func(context.Context, *Session, gate.Question) (event.Approval, error)

// Asker puts the questions of a session, or of one of its sub-agents, to a person.
type Asker func(ctx context.Context, s *Session, plan string, questions []question.Question) ([]question.Answer, error)

// asker returns nil if nobody is there.
func (s *Session) asker() func(context.Context, string, []question.Question) ([]question.Answer, error) {
	if s.opts.Asker == nil {
		return nil
	}
	return func(ctx context.Context, plan string, questions []question.Question) ([]question.Answer, error) {
		return s.opts.Asker(ctx, s, plan, questions)
	}
}

// newGate returns a gate to the tools in the toolbox.
func (s *Session) newGate() gate.Gate {
	g := gate.Gate{Tools: s.toolbox.list(), Rules: s.Rules, Hooks: s.Hooks, Budget: s.Model.Budget.Call, Log: s.Log, OnProgress: s.opts.OnProgress}
	for _, approve := range slices.Concat(s.opts.Approvers, s.runtime.Approvers) {
		g.Approvers = append(g.Approvers, func(ctx context.Context, q gate.Question) (event.Approval, error) { return approve(ctx, s, q) })
	}
	if s.opts.OnFileChange != nil {
		g.OnEffect = func(call, tool string, args []byte) {
			if change := files.Preview(s.Workspace, tool, args); change != nil {
				s.opts.OnFileChange(s.ID(), call, *change)
			}
		}
	}
	return g
}

// survey returns the features and their tools as they are now. It waits for MCP servers to start.
func (s *Session) survey(ctx context.Context) *feature.Turn {
	turn := feature.NewTurn(ctx, s.features, s.newGate())
	warn := func(source, text string) {
		turn.Warnings = append(turn.Warnings, event.Notice{Source: source, Text: text})
	}
	if s.Servers.Any() {
		// Only now can a rule about a server's tool be found to be misspelt.
		if _, err := s.Recipe.CheckRules(s.agent.toolNames(turn.Gate.Tools)); err != nil {
			warn("recipe", err.Error())
		}
	}
	if w := s.Workspace; w.None {
		warn("workspace", w.Root+" is the home folder or above it, so there is no workspace: each read and write asks, "+
			"and commands see none of your files. Start Bridle in a project's folder.")
	}
	return turn
}

// NewTurn surveys the session, and journals what is new among the warnings.
func (s *Session) NewTurn(ctx context.Context) *feature.Turn {
	turn := s.survey(ctx)
	for _, warning := range turn.Warnings {
		s.warnOnce(warning)
	}
	return turn
}

func (s *Session) checkRule(ctx context.Context, r rule.Rule) error {
	_, err := s.agent.CheckRule(r, s.survey(ctx).Gate.Tools)
	return err
}

// CallTool takes an application's call through the gate. Within a call of the session's
// or of a sub-agent's, it uses that call's gate. If onProgress is set, it takes the
// place of the session's.
func (s *Session) CallTool(ctx context.Context, call gate.Call, onProgress func(string)) (result event.ToolResult, err error) {
	err = s.Do(ctx, func(ctx context.Context) error {
		var g gate.Gate
		if len(gate.Enclosing(ctx, s.Log)) > 0 {
			g = *gate.Current(ctx).Gate
		} else {
			bounded, cancel := s.Model.Budget.Deadline(ctx)
			defer cancel()
			ctx, g = bounded, *s.NewTurn(bounded).Gate
		}
		if onProgress != nil {
			g.OnProgress = func(_, text string) { onProgress(text) }
		}
		results, err := g.Do(ctx, call)
		if err := cmp.Or(err, g.Log.Sync()); err != nil {
			return err
		}
		result = results[0]
		return nil
	})
	return result, err
}

// Escapes reports whether effects go beyond the workspace or the OS sandbox
// without the rules' leave, or touch what a built-in rule guards.
func (s *Session) Escapes(effects []abi.Effect) bool {
	rules := s.Rules()
	guarded := rule.NewSet(s.Workspace, rules.Preset, rules.External, s.agent.Protections(s.Workspace, rules.Preset))
	return slices.ContainsFunc(effects, func(e abi.Effect) bool {
		_, guards := guarded.Match(e)
		return guards || rule.Leaves(e) && rules.JudgeEffect(e).Verdict != event.Allow
	})
}
