package policycmd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

func (a commands) policyExplainCommand() *cobra.Command {
	var observed []string
	var caller string
	cmd := &cobra.Command{
		Use:   "explain TOOL ARGS_JSON",
		Short: "Show one call's way through the gate, step by step, without running it",
		Long: `Judge a call as a new session in this folder would, under the same recipes,
policies and flags. The OS sandbox is taken to work. Nothing is run or journaled.`,
		Example: `  bridle policy explain shell '{"command":"git push origin main"}'
  bridle policy explain shell '{"command":"go mod tidy"}' --observed go.mod
  bridle policy explain http '{"method":"GET","url":"https://example.com/a"}' --caller shell`,
		Args:              app.Takes("the tool's name", `the arguments, such as '{"path":"go.mod"}'`),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.explain(cmd.Context(), gate.Call{Tool: args[0], Args: []byte(args[1]), Caller: caller}, observed)
		},
	}
	a.JSONFlag(cmd, "one JSON object")
	cmd.Flags().StringArrayVar(&observed, "observed", nil, "also judge a change that the call makes to `PATH` without announcing it (repeatable)")
	cmd.Flags().StringVar(&caller, "caller", "", "judge an http call as the connection of `WHO`: shell for a command, or mcp:NAME")
	return cmd
}

type explanation struct {
	Tool     string          `json:"tool"`
	Verdict  event.Verdict   `json:"verdict"`
	Findings []event.Finding `json:"findings,omitempty"`
	Steps    []explainedStep `json:"steps"`
	// Observed is empty if the call is denied.
	Observed []explainedWrite `json:"observed,omitempty"`
}

type explainedWrite struct {
	dry.Observed
	// Rules are all that match, whether or not they decide.
	Rules []event.Rule `json:"rules,omitempty"`
}

type explainedStep struct {
	Number  int             `json:"step"`
	Hook    string          `json:"hook,omitempty"`
	Args    json.RawMessage `json:"args"`
	Effects []abi.Effect    `json:"effects,omitempty"`
	// Rules are all that match, whether or not they decide.
	Rules   []event.Rule   `json:"rules,omitempty"`
	Finding *event.Finding `json:"finding,omitempty"`
}

func (a commands) explain(ctx context.Context, call gate.Call, observed []string) error {
	if err := dry.CheckObserved(observed); err != nil {
		return exit.Usagef("--observed: %v", err)
	}
	if !json.Valid(call.Args) {
		return exit.Usagef(`the arguments are not JSON; put them in single quotes, as in '{"command":"ls"}'`)
	}
	s, err := a.FindSite()
	if err != nil {
		return err
	}
	r, err := a.LoadRules(s)
	if err != nil {
		return err
	}
	if _, err := os.Stat(policyFile); err == nil && len(a.Policies) == 0 {
		a.Stderr.Warn(fmt.Sprintf("to have the %s of this folder take part, add --policy %[1]s", policyFile))
	}
	return a.WithAgent(ctx, s, r, func(loaded *agent.Agent) error {
		if err := loaded.CheckTool(call.Tool); err != nil {
			return exit.AsUsage(err)
		}
		e, rules := explanation{Tool: call.Tool, Steps: []explainedStep{}}, loaded.Rules(s.Workspace, r.Preset, nil)
		session := dry.Open(loaded, dry.Options{
			Rules: rules,
			OnLog: func(guest, text string) { a.Stderr.Note("%s: %s", guest, text) },
			OnStep: func(step gate.Step) {
				told := explainedStep{Number: step.Number, Hook: step.Hook, Args: step.Args, Effects: step.Effects, Finding: step.Finding}
				if step.Hook == "" {
					told.Rules = app.ListRules(rules.Matching(call.Tool, step.Effects))
				}
				e.Steps = append(e.Steps, told)
			},
		})
		if len(observed) > 0 && session.Tool(call.Tool).ReadOnly {
			return exit.Usagef("--observed: %s changes no files; try a tool that does, such as shell", call.Tool)
		}
		call, err := session.Call(call.Tool, call.Args, call.Caller)
		if err != nil {
			return exit.AsUsage(err)
		}
		d, err := session.Judge(ctx, call)
		e.Verdict, e.Findings = d.Verdict, d.Findings
		switch {
		case err != nil:
			return err
		case len(e.Steps) == 0 && call.Command == "":
			return exit.Usagef("the call is refused at step 1: %s", d.Findings[0])
		case d.Verdict != event.Deny:
			e.Observed, err = explainWrites(ctx, session, d, observed)
			if err != nil {
				return err
			}
		case len(observed) > 0:
			a.Stderr.Note("the call is denied, so it changes no files")
		}
		if a.JSON {
			return render.JSON(a.Stdout, e)
		}
		if len(e.Steps) > 0 { // a connection may never come to the rules
			e.printSteps(a.Stdout)
		}
		e.printVerdict(a.Stdout)
		e.printObserved(a.Stdout)
		return nil
	})
}

func explainWrites(ctx context.Context, session *dry.Session, d gate.Decision, paths []string) (writes []explainedWrite, _ error) {
	observed, err := session.Observe(ctx, d, paths)
	for _, o := range observed {
		effect := abi.Effect{Kind: abi.Write, Path: dry.NewWrite(o.Path).Path}
		writes = append(writes, explainedWrite{o, app.ListRules(session.Rules.Matching(string(abi.Write), []abi.Effect{effect}))})
	}
	return writes, err
}

func (e explanation) printObserved(out *render.Printer) {
	if len(e.Observed) == 0 {
		return
	}
	out.Heading("Observed writes, once the call has run")
	fates := map[event.Verdict]string{event.Allow: "stays", event.Ask: "stays only if a person approves it", event.Deny: "is put back"}
	for _, w := range e.Observed {
		fate := fates[w.Verdict]
		if w.Announced {
			fate = fates[event.Allow]
		}
		out.Line(app.VerdictTones[w.Verdict], "   %s %s", w.Path, fate)
		out.Table("     ", app.RuleTable(w.Rules)...)
		out.Line(render.Plain, "     %s", w.Why())
	}
}

func (e explanation) printSteps(out *render.Printer) {
	const indent = "   "
	showCall := func(step explainedStep) {
		out.Line(render.Plain, "%s%s %s", indent, e.Tool, step.Args)
		for _, effect := range step.Effects {
			out.Table(indent+"  ", render.Field(string(effect.Kind), rule.Describe(effect)))
		}
	}
	titles := map[int]string{2: "Rules, on the call as it was made", 3: "Hooks", 4: "Hooks again, on the rewritten call", 5: "Rules, on the final arguments"}
	before := e.Steps[0]
	out.Line(render.Strong, "1  Arguments and effects")
	showCall(before)
	for i, step := range e.Steps {
		if i == 0 || step.Number != before.Number {
			out.Line(render.Strong, "%d  %s", step.Number, titles[step.Number])
		}
		switch {
		case step.Number == 5 && bytes.Equal(step.Args, e.Steps[0].Args):
			out.Line(render.Quiet, "%sas in step 2, since nothing was rewritten", indent)
		case step.Finding == nil:
			out.Line(render.Quiet, "%shook %s continues", indent, step.Hook)
		default:
			out.Table(indent+"  ", app.RuleTable(step.Rules)...)
			out.Line(app.VerdictTones[step.Finding.Verdict], "%s%s", indent, step.Finding)
		}
		if !bytes.Equal(step.Args, before.Args) {
			showCall(step)
		}
		before = step
	}
	if e.Verdict == event.Ask {
		out.Line(render.Strong, "6  Approval")
		out.Line(render.Plain, "%sit runs only if a person approves it", indent)
	}
	fmt.Fprintln(out)
}

func (e explanation) printVerdict(out *render.Printer) {
	var by []string
	for _, f := range e.Findings {
		if f.Verdict == e.Verdict && !f.Audit && !slices.Contains(by, f.String()) {
			by = append(by, f.String())
		}
	}
	out.Table("", []render.Cell{app.VerdictTones[e.Verdict].Of(e.Verdict.String()), render.Plain.Of(strings.Join(by, "; "))})
}
