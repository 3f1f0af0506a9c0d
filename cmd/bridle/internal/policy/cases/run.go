package cases

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Report is what came of some cases.
type Report struct {
	Results []Result `json:"cases"`
	Failed  int      `json:"failed"`
	// Unreached are the rules that no call matched, and Silent the hooks that
	// never did more than continue.
	Unreached []event.Rule `json:"unreached_rules"`
	Silent    []string     `json:"silent_hooks"`
}

// Result is what came of one case. It passed if it has no faults.
type Result struct {
	Name   string  `json:"name"`
	Origin string  `json:"origin"`
	Faults []Fault `json:"faults,omitempty"`
	// Log holds what the guests logged, if the case failed.
	Log []string `json:"log,omitempty"`

	took time.Duration
}

// runner runs cases, and notes what they reach.
type runner struct {
	agent *agent.Agent
	rules map[rule.Rule]bool
	hooks map[string]bool
}

// Run runs each case in a new session, in a workspace of its own.
func Run(ctx context.Context, a *agent.Agent, cases []Case) (Report, error) {
	r := runner{a, map[rule.Rule]bool{}, map[string]bool{}}
	report := Report{Results: []Result{}, Unreached: []event.Rule{}, Silent: []string{}}
	for _, c := range cases {
		result, err := r.run(ctx, c)
		if err != nil {
			return report, err
		}
		report.Results = append(report.Results, result)
		if len(result.Faults) > 0 {
			report.Failed++
		}
	}
	for _, each := range slices.Concat(a.Recipe.Policies.Rules(event.Allow, event.Ask, event.Deny), a.Recipe.Rules) {
		if !r.rules[each] {
			report.Unreached = append(report.Unreached, event.Rule{Verdict: each.Verdict, Rule: each.String(), Origin: each.Origin})
		}
	}
	for _, g := range a.Guests {
		if len(g.Manifest.Hooks) > 0 && !r.hooks[g.Name] && !g.IsDefault() {
			report.Silent = append(report.Silent, g.Name)
		}
	}
	return report, nil
}

func (r runner) run(ctx context.Context, c Case) (result Result, _ error) {
	began := time.Now()
	result = Result{Name: c.Name, Origin: c.at.String()}
	for _, allowed := range c.allow { // a case that allows nothing by mistake would prove less than it says
		if _, err := r.agent.CheckRule(allowed, nil); err != nil {
			return result, err
		}
	}
	dir, err := os.MkdirTemp("", "bridle-case-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	w, err := makeWorkspace(dir, c.Files)
	if err != nil {
		return result, c.at.Key("files").Errorf("%w", err)
	}
	rules, tool := r.agent.Rules(w, cmp.Or(c.preset, r.agent.Recipe.Preset), nil, c.allow...), ""
	s := dry.Open(r.agent, dry.Options{
		Rules: rules,
		OnLog: func(guest, text string) { result.Log = append(result.Log, guest+": "+text) },
		OnStep: func(step gate.Step) {
			for _, each := range rules.Matching(tool, step.Effects) {
				r.rules[each] = true
			}
		},
	})
	if _, err := s.Fire(ctx, abi.Hook{Event: abi.SessionStart}); err != nil {
		return result, err
	}
	for i, step := range c.Steps {
		tool = step.Tool // for OnStep
		if tool != "" {
			if err := r.agent.CheckTool(tool); err != nil {
				return result, step.at.Key("tool").Errorf("%w", err)
			}
		}
		if len(step.Observed) > 0 && s.Tool(tool).ReadOnly {
			return result, step.at.Key("observed").Errorf("%s changes no files; give a tool that does, such as shell", tool)
		}
		if i == 0 || step.Event == string(abi.PrePrompt) {
			if err := s.BeginTurn(); err != nil {
				return result, err
			}
		}
		got, err := step.take(ctx, s)
		if err != nil {
			return result, err
		}
		for _, o := range got.observed {
			for _, each := range rules.Matching(tool, []abi.Effect{{Kind: abi.Write, Path: dry.NewWrite(o.Path).Path}}) {
				r.rules[each] = true
			}
		}
		for _, f := range got.allFindings() {
			r.hooks[f.Name] = r.hooks[f.Name] || f.By == event.ByHook && !f.Failed
		}
		if fault := step.compare(got); len(fault.Differences) > 0 {
			result.Faults = append(result.Faults, fault)
		}
	}
	result.took = time.Since(began)
	if len(result.Faults) == 0 {
		result.Log = nil
	}
	return result, nil
}

func makeWorkspace(dir string, files map[string]string) (workspace.Workspace, error) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return workspace.Workspace{}, err
		}
	}
	return workspace.At(dir, dir)
}

// take takes a step's event to the gate or to the hooks.
func (step Step) take(ctx context.Context, s *dry.Session) (outcome, error) {
	if step.Event != string(abi.PreToolUse) {
		out, err := s.Fire(ctx, abi.Hook{
			Event: abi.Event(step.Event), Tool: step.Tool, Args: step.Args, Text: step.Text, Source: step.Source, IsError: step.IsError,
		})
		got := outcome{verdict: event.Allow, findings: out.Findings, args: step.Args, text: out.Text}
		if out.Block != nil {
			got.verdict = event.Deny
		}
		return got, err
	}
	call, err := s.Call(step.Tool, step.Args, step.Caller)
	if err != nil {
		return outcome{}, step.at.Errorf("%w", err)
	}
	d, err := s.Judge(ctx, call)
	got := outcome{verdict: d.Verdict, findings: d.Findings, args: call.Args}
	if d.Args != nil {
		got.args = d.Args
	}
	if err != nil || d.Verdict == event.Deny {
		return got, err
	}
	got.observed, err = s.Observe(ctx, d, step.Observed)
	for _, o := range got.observed {
		got.verdict = max(got.verdict, o.Verdict)
	}
	if err != nil || step.Result == nil {
		return got, err
	}
	out, err := s.Finish(ctx, call, d, abi.ToolResult{Content: *step.Result, IsError: step.IsError})
	got.findings, got.text = append(got.findings, out.Findings...), out.Text
	return got, err
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Suite   struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Cases    []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Log     string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the report in the XML that CI systems read.
func (r Report) JUnit(name string) ([]byte, error) {
	var doc junitSuites
	doc.Suite.Name, doc.Suite.Tests, doc.Suite.Failures = name, len(r.Results), r.Failed
	for _, result := range r.Results {
		file := result.Origin[:strings.LastIndexByte(result.Origin, ':')]
		c := junitCase{Name: result.Name, Class: file, Seconds: fmt.Sprintf("%.3f", result.took.Seconds()), Log: strings.Join(result.Log, "\n")}
		var lines []string
		for _, fault := range result.Faults {
			lines = append(lines, fault.Lines()...)
		}
		if len(lines) > 0 {
			c.Failure = &junitFailure{lines[0], strings.Join(lines, "\n")}
		}
		doc.Suite.Cases = append(doc.Suite.Cases, c)
	}
	text, err := xml.MarshalIndent(doc, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}
