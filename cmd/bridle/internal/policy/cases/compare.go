package cases

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/dry"
)

// outcome is what came of a step.
type outcome struct {
	verdict  event.Verdict
	findings []event.Finding
	args     json.RawMessage
	text     string
	// observed is empty if the call was denied.
	observed []dry.Observed
}

// allFindings adds those on the observed writes.
func (o outcome) allFindings() []event.Finding {
	findings := slices.Clone(o.findings)
	for _, write := range o.observed {
		findings = append(findings, write.Findings...)
	}
	return findings
}

// Fault is a step that did not go as expected.
type Fault struct {
	Origin      string          `json:"origin"`
	Differences []Difference    `json:"differences"`
	Findings    []event.Finding `json:"findings,omitempty"`
	Observed    []dry.Observed  `json:"observed,omitempty"`
}

// Difference is one key of an expect that does not hold.
type Difference struct {
	Key  string `json:"key"`
	Want string `json:"want"`
	Got  string `json:"got"`
}

// Lines tells a fault, with a diff for what has several lines.
func (f Fault) Lines() (lines []string) {
	for _, d := range f.Differences {
		if !strings.Contains(d.Want+d.Got, "\n") {
			lines = append(lines, fmt.Sprintf("%s: %s: want %s, got %s", f.Origin, d.Key, cmp.Or(d.Want, "none"), cmp.Or(d.Got, "none")))
			continue
		}
		diff := strings.Split(strings.TrimSuffix(udiff.Unified("", "", d.Want+"\n", d.Got+"\n"), "\n"), "\n")
		lines = append(append(lines, fmt.Sprintf("%s: %s: - want, + got", f.Origin, d.Key)), diff[min(3, len(diff)):]...)
	}
	for _, found := range f.Findings {
		lines = append(lines, "  "+found.String())
	}
	for _, o := range f.Observed {
		lines = append(lines, "  "+o.Path+": "+o.Why())
	}
	return lines
}

func (step Step) compare(got outcome) Fault {
	fault := Fault{Origin: step.at.String(), Findings: got.findings, Observed: got.observed}
	check := func(key string, holds bool, want, got string) {
		if !holds {
			fault.Differences = append(fault.Differences, Difference{key, want, got})
		}
	}
	var names, reasons []string
	failed, malformed := false, false
	for _, f := range got.allFindings() {
		failed, malformed = failed || f.Failed, malformed || f.By == event.ByHost
		if f.Verdict >= got.verdict || f.Rewrote {
			names, reasons = append(names, cmp.Or(f.Name, string(f.By))), append(reasons, f.String())
		}
	}
	// A hook that crashes and a call with bad arguments are denied too, and a case
	// must not pass for that unless it says so.
	want := *cmp.Or(step.Expect, &Expect{})
	check("failed", failed == want.Failed, fmt.Sprint(want.Failed), fmt.Sprint(failed))
	check("args", !malformed || want.By == string(event.ByHost), "valid arguments", "a refusal by the host")
	check("observed", len(got.observed) == len(step.Observed), "a call that runs", "one that is denied")
	if step.Expect == nil {
		return fault
	}
	check("verdict", got.verdict.String() == want.Verdict, want.Verdict, got.verdict.String())
	for _, o := range got.observed {
		verdict := want.Observed[o.Path]
		check("observed "+o.Path, verdict == "" || verdict == o.Verdict.String(), verdict, o.Verdict.String())
	}
	audit := event.GateDecision{Verdict: got.verdict, Findings: got.allFindings()}.AuditVerdict()
	check("audit", want.Audit == "" || audit.String() == want.Audit, want.Audit, audit.String())
	check("by", want.By == "" || slices.Contains(names, want.By), want.By, strings.Join(names, ", "))
	reason := strings.Join(reasons, "; ")
	check("reason", strings.Contains(reason, want.Reason), fmt.Sprintf("one with %q", want.Reason), fmt.Sprintf("%q", reason))
	if want.Args != nil {
		check("args", indented(want.Args) == indented(got.args), indented(want.Args), indented(got.args))
	}
	if want.Text != nil {
		check("text", *want.Text == got.text, *want.Text, got.text)
	}
	for _, part := range want.Lacks {
		raw, _ := json.Marshal(part) // a string always can be
		quoted := indented(raw)
		present := strings.Contains(got.text, part) || strings.Contains(indented(got.args), quoted[1:len(quoted)-1])
		check("lacks", !present, fmt.Sprintf("no %q", part), "it")
	}
	return fault
}

// indented writes equal values alike, whatever their order of keys and spacing.
func indented(raw json.RawMessage) string {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return ""
	}
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}
