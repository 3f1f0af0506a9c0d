package backtest

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
)

func ofRules(f event.Finding) bool  { return f.By == event.ByRule || f.By == event.ByPreset }
func rewrote(f event.Finding) bool  { return f.Rewrote && !f.Audit }
func enforced(f event.Finding) bool { return !f.Audit }

func filterFindings(findings []event.Finding, keep func(event.Finding) bool) (kept []event.Finding) {
	for _, f := range findings {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// strictest returns the first of the gravest findings that keep accepts. With
// none, it allows.
func strictest(findings []event.Finding, keep func(event.Finding) bool) event.Finding {
	found := event.Finding{Verdict: event.Allow}
	for _, f := range findings {
		if keep(f) && enforced(f) && (f.Verdict > found.Verdict || found.By == "") {
			found = f
		}
	}
	return found
}

// reconcile completes the candidate's decision with what only the record knows.
func (s *session) reconcile(c *call) {
	findings := slices.DeleteFunc(c.after.Findings, func(f event.Finding) bool { return f.Name == playbackName })
	was, would := strictest(c.before.Findings, ofRules), strictest(findings, ofRules)
	// If the recorded rules, judged again here, also give the candidate's verdict, the
	// difference comes from something that the journal lacks, so the record stands.
	// That test fails for a policy's ceiling, which the recorded rules never hold.
	ceiling := was.By == event.ByPreset && s.ofPolicy(was.Origin)
	if would.Verdict != was.Verdict && !ceiling && s.rejudge(c) == would.Verdict {
		findings = append(slices.DeleteFunc(findings, ofRules), filterFindings(c.before.Findings, ofRules)...)
	}
	c.after.Findings = slices.Concat(findings, filterFindings(c.before.Findings, s.stillApplies))
	c.after.Verdict = strictest(c.after.Findings, enforced).Verdict
}

// rejudge returns the verdict of the rules of the time on the recorded arguments.
func (s *session) rejudge(c *call) (verdict event.Verdict) {
	rules := s.recordedRules()
	for _, args := range []json.RawMessage{c.made, c.before.Args} {
		if args != nil {
			effects, _ := s.effects(c, rules, args) // a command that does not parse has none
			verdict = max(verdict, rules.Judge(c.Tool, effects).Verdict)
		}
	}
	return verdict
}

// causeOfChange says whether the two decisions on a call differ, and who makes the difference.
func (s *session) causeOfChange(c *call) (_ history.Cause, reason string, changed bool) {
	var by event.Finding
	var lifted bool
	switch before, after := c.before, c.after; {
	case after.Verdict > before.Verdict:
		by = strictest(after.Findings, enforced)
	case after.Verdict < before.Verdict:
		by, lifted = strictest(before.Findings, enforced), true
		// Where a preset asked, it is a new allow rule that makes the difference.
		if allows := strictest(after.Findings, ofRules); by.By == event.ByPreset && !s.ofPolicy(by.Origin) && allows.By == event.ByRule {
			by, lifted = allows, false
		}
	case after.Verdict == event.Deny || bytes.Equal(c.final(before), c.final(after)):
		return history.Cause{}, "", false
	default:
		by, lifted = rewriter(filterFindings(before.Findings, rewrote), filterFindings(after.Findings, rewrote))
	}
	cause := history.CauseOf(by, abi.PreToolUse)
	cause.Lifted = lifted
	cause.Before, cause.Outcome = history.OutcomeOf(c.before.Verdict, c.before.Args != nil), history.OutcomeOf(c.after.Verdict, c.after.Args != nil)
	return cause, by.Reason, true
}

// rewriter returns the hook that has begun to rewrite a call, or has ceased to,
// or else the first that rewrites it.
func rewriter(before, after []event.Finding) (_ event.Finding, lifted bool) {
	missing := func(from []event.Finding) func(event.Finding) bool {
		return func(f event.Finding) bool {
			return !slices.ContainsFunc(from, func(other event.Finding) bool { return other.Name == f.Name })
		}
	}
	if i := slices.IndexFunc(after, missing(before)); i >= 0 {
		return after[i], false
	}
	if i := slices.IndexFunc(before, missing(after)); i >= 0 {
		return before[i], true
	}
	return strictest(after, enforced), false
}
