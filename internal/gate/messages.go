package gate

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// What the model reads of a call that was cut short.
const (
	NotStarted = "Not run: the turn ended before this call began."
	// OutcomeUnknown closes a call that was running when the process died.
	OutcomeUnknown = "Outcome unknown: Bridle stopped while this call was running, and has not run it again. " +
		"Check what it did before you repeat it."
	stopped = "The turn was stopped while this call ran, so its output is lost. It may have done some or all of its work."
)

// Objections says who denied, or else who asks, and who rewrote, each with the
// reason. It leaves out hooks in audit mode.
func Objections(findings []event.Finding) string {
	strictest := event.Ask
	if slices.ContainsFunc(findings, func(f event.Finding) bool { return f.Verdict == event.Deny && !f.Audit }) {
		strictest = event.Deny
	}
	var parts []string
	for _, f := range findings {
		if !f.Audit && (f.Verdict == strictest || f.Rewrote) {
			parts = append(parts, f.String())
		}
	}
	return strings.Join(parts, "; ")
}

// refusal tells the model who refused its call, and what might work instead.
func (p *pending) refusal() string {
	text := "Not run: " + Objections(p.decision.Findings) + "."
	if p.decision.Verdict == event.Ask {
		return text + " " + unapproved(p.decision.Approval)
	}
	if slices.ContainsFunc(p.decision.Findings, func(f event.Finding) bool {
		return f.Verdict == event.Deny && (f.By == event.ByRule || f.By == event.ByPreset)
	}) {
		text += " " + sameForEveryTool
	}
	return text
}

const sameForEveryTool = "The same holds for every tool. Do the task without this, or tell the user what you need."

// unapproved tells the model what became of an ask that was not allowed.
func unapproved(approval *event.Approval) string {
	text := "It needs approval, and nobody is there to give it. Do without it, or tell the user what to allow."
	switch {
	case approval == nil:
		return text
	case approval.Outcome == event.Rejected:
		text = "The user refused it."
	case approval.Outcome == event.ApprovalCancelled:
		text = "The question was cancelled."
	}
	if approval.Reason != "" {
		text += " Reason: " + approval.Reason
	}
	return text
}

// Withheld is what a caller reads in place of a result that a hook blocked.
func Withheld(status event.Status, by event.Finding) string {
	if status == event.Ran {
		return "The call ran, but its result is withheld: " + by.String()
	}
	return "Not run, and the reason is withheld: " + by.String()
}

func crashed(fault error) string {
	return "The call failed on " + fault.Error() + ". It may have done some of its work. Check that, go another way, and tell the user."
}
