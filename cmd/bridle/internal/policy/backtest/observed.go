package backtest

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

// The journal has a verdict for each file, but findings only for a whole change. So
// who objected to a file is worked out here. In doubt, the record stands.

// changedFile is a file that a call changed without announcing it.
type changedFile struct {
	event.ChangedFile
	// writes are the candidate's view of its path, and of the earlier one if it was renamed.
	writes []*gate.Write
	// byRules is what the rules of the time say of those paths when they are asked again.
	byRules []event.Finding
	// suspects are the recorded findings that may have given the file its verdict,
	// and standing those of them that the candidate does not replace.
	suspects, standing []event.Finding
}

func (f *changedFile) internal() bool {
	return slices.ContainsFunc(f.writes, func(w *gate.Write) bool { return w.Internal })
}

func (f *changedFile) isNewLink() bool {
	return strings.Contains(f.Diff, "\nnew file mode 120000\n") || strings.Contains(f.Diff, "\nnew mode 120000\n")
}

// judgeChange takes the observed writes and the diffs of a change through the candidate.
func (s *session) judgeChange(ctx context.Context, e event.Event, change event.WorkspaceChange) error {
	block := s.blockedQuestions[change.ID]
	delete(s.blockedQuestions, change.ID)
	call, decision := s.originOf(change)
	if decision.Verdict == event.Deny {
		return nil // the call would not have run
	}
	objected := slices.ContainsFunc(change.Files, func(f event.ChangedFile) bool { return f.Verdict > event.Allow })
	if change.Reversed != "" && !objected { // it broke the repository, and was put back unjudged
		return s.screenDiffs(ctx, e, change)
	}
	files := s.observedFiles(change)
	s.findSuspects(files, filterFindings(change.Findings, func(f event.Finding) bool { return enforced(f) && (block == nil || f != *block) }))
	var writes []*gate.Write
	for _, f := range files {
		for _, w := range f.writes {
			// Which of a command's files it announces depends on the rules.
			if !decision.Announces(w.Path) {
				writes = append(writes, w)
			}
		}
	}
	slices.SortStableFunc(writes, func(a, b *gate.Write) int { return strings.Compare(a.Path, b.Path) })
	s.dry.JudgeWrites(ctx, decision, writes)
	for _, f := range files {
		s.reconcileFile(f, block)
	}
	if err := s.screenDiffs(ctx, e, change); err != nil {
		return err
	}
	// There is no question about a change that is put back whole, or found as the session closes.
	if !objected || change.Approval != nil || block != nil || change.Reversed == "" && !change.Unclear {
		s.dry.AskAbout(ctx, decision, writes, change.Unclear)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.family.filter.Counts(e.Time) {
		s.family.writes += len(files)
		s.family.unlisted += change.More
	}
	for _, f := range files {
		if cause, reason, changed := causeOfFileChange(f, writes); changed {
			cause.Event = history.ObservedWrite
			if change.Unclear {
				cause.Event = history.UnclearWrite
			}
			s.changed(e, history.DescribeWrite(f.name(), call, change.Unclear), reason, cause)
		}
	}
	return nil
}

// originOf returns the call that a change is about, and the candidate's decision on it.
// If the call has ended, only its arguments and a deny still count.
func (s *session) originOf(change event.WorkspaceChange) (event.ToolCall, gate.Decision) {
	ended := gate.Decision{GateDecision: event.GateDecision{ID: change.ID, Tool: change.Tool}, Final: json.RawMessage("{}")}
	c := s.running[change.ID]
	switch {
	case c == nil:
		return event.ToolCall{Tool: change.Tool}, ended
	case c.after.Verdict == event.Deny || s.calls[change.ID] != nil && !change.Unclear:
		return c.ToolCall, c.after
	}
	ended.Final = c.after.Final
	return c.ToolCall, ended
}

// noteEnd forgets a call that has its result, unless changes may yet be laid to it: it
// started a job, or was cut off by a crash.
func (s *session) noteEnd(result event.ToolResult) {
	c := s.running[result.ID]
	if c == nil || result.Status == event.OutcomeUnknown {
		return
	}
	var args struct{ Background bool }
	if c.Tool != "shell" || json.Unmarshal(c.final(c.before), &args) != nil || !args.Background {
		delete(s.running, result.ID)
	}
}

// screenDiffs takes the diffs of a change through the candidate's hooks.
func (s *session) screenDiffs(ctx context.Context, e event.Event, change event.WorkspaceChange) error {
	source := surface.Source{Kind: surface.FromFeature, Name: feature.SourcePrefix + "diff"}
	for _, f := range change.Files {
		if f.Diff == "" {
			continue
		}
		if err := s.screenText(ctx, e, source, f.Diff); err != nil {
			return err
		}
	}
	return nil
}

func (f *changedFile) name() string {
	if f.From != "" {
		return f.From + " → " + f.Path
	}
	return f.Path
}

// observedFiles returns the files of a change that its call did not announce.
func (s *session) observedFiles(change event.WorkspaceChange) (files []*changedFile) {
	for _, recorded := range change.Files {
		if recorded.Announced {
			continue
		}
		f := &changedFile{ChangedFile: recorded}
		f.Verdict = max(f.Verdict, event.Allow)
		for _, path := range []string{f.From, f.Path} {
			if path == "" {
				continue
			}
			w := dry.NewWrite(path)
			w.Harmless = f.Harmless
			f.writes = append(f.writes, w)
			f.byRules = append(f.byRules, s.recordedRules().JudgeEffect(abi.Effect{Kind: abi.Write, Path: w.Path}))
		}
		files = append(files, f)
	}
	return files
}

func includesJudge(findings []event.Finding, f event.Finding) bool {
	return slices.ContainsFunc(findings, func(other event.Finding) bool { return dry.SameJudge(f, other) })
}

// findSuspects shares out a change's recorded findings among its files. Those that
// stand and come before the hooks go to the writes at once, since they decide
// which writes the hooks hear of.
func (s *session) findSuspects(files []*changedFile, recorded []event.Finding) {
	// unplaced are the findings that the rules of the time do not tie to any file.
	unplaced := filterFindings(recorded, func(found event.Finding) bool {
		return !slices.ContainsFunc(files, func(f *changedFile) bool { return includesJudge(f.byRules, found) })
	})
	hostAsks := filterFindings(recorded, func(found event.Finding) bool { return found.By == event.ByHost && found.Verdict == event.Ask })
	for _, f := range files {
		if f.Verdict == event.Allow {
			continue
		}
		f.suspects = filterFindings(recorded, func(found event.Finding) bool { return found.Verdict == f.Verdict && includesJudge(f.byRules, found) })
		f.standing = filterFindings(f.suspects, s.stillApplies)
		asGrave := func(found event.Finding) bool { return found.Verdict == f.Verdict }
		switch {
		case len(f.suspects) > 0:
		case f.isNewLink(): // the paths through it were judged too, and the journal lacks them
			f.suspects = filterFindings(recorded, asGrave)
			f.standing = filterFindings(f.suspects, func(found event.Finding) bool { return s.stillApplies(found) || s.hasJudge(found) })
		default:
			f.suspects = filterFindings(unplaced, asGrave)
			f.standing = filterFindings(f.suspects, s.cannotBeRejudged)
		}
		first := filterFindings(f.standing, func(found event.Finding) bool { return found.By != event.ByHook })
		if f.internal() { // hooks may have heard of it only because the host asked
			first = append(first, hostAsks...)
		}
		for _, w := range f.writes {
			w.Findings = slices.Clone(first)
		}
	}
}

// cannotBeRejudged reports whether a finding carries over that the rules of the time do
// not give again. A rule's then rests on something that the journal lacks, so it
// ends only with the policy's rule or ceiling that gave it.
func (s *session) cannotBeRejudged(f event.Finding) bool {
	return s.stillApplies(f) || ofRules(f) && !builtIn(f) && (!s.ofPolicy(f.Origin) || s.hasJudge(f))
}

// hasJudge reports whether the candidate has the rule that gave a finding, or a successor to its hook.
func (s *session) hasJudge(f event.Finding) bool {
	if f.By == event.ByHook {
		return s.successor(f.Name) != nil
	}
	rules := slices.Concat(s.agent.Recipe.Policies.Rules(f.Verdict), s.agent.Recipe.Rules)
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Verdict == f.Verdict && r.String() == f.Name })
}

func builtIn(f event.Finding) bool { return strings.HasPrefix(f.Origin, rule.BuiltIn) }

// reconcileFile completes the candidate's findings on a file with what only the record
// knows. block is the finding that stopped the question about the change, if one did.
func (s *session) reconcileFile(f *changedFile, block *event.Finding) {
	for i, w := range f.writes {
		// The same rule was in force and did not object, for a reason that the journal lacks.
		then := f.byRules[i]
		w.Findings = slices.DeleteFunc(w.Findings, func(found event.Finding) bool {
			same := found.Verdict == then.Verdict && found.By == then.By && found.Name == then.Name && builtIn(found) == builtIn(then)
			return same && found.Verdict > f.Verdict
		})
		w.Findings = append(w.Findings, f.standing...)
		if block != nil && w.Verdict() == event.Ask && s.stillApplies(*block) {
			w.Findings = append(w.Findings, *block)
		}
	}
	if block != nil && f.Verdict == event.Ask {
		f.Verdict, f.suspects = event.Deny, []event.Finding{*block}
	}
}

// causeOfFileChange says whether the two verdicts on a file differ, and who makes the
// difference. all are the writes of the whole change.
func causeOfFileChange(f *changedFile, all []*gate.Write) (_ history.Cause, reason string, changed bool) {
	var findings []event.Finding
	for _, w := range f.writes {
		findings = append(findings, w.Findings...)
	}
	by := strictest(findings, enforced)
	after := by.Verdict
	if after == f.Verdict || after < f.Verdict && len(f.suspects) == 0 {
		return history.Cause{}, "", false
	}
	if after < f.Verdict {
		// Of several suspects, the likeliest is one that no longer objects to anything here.
		silent := slices.IndexFunc(f.suspects, func(found event.Finding) bool {
			return !slices.ContainsFunc(all, func(w *gate.Write) bool { return includesJudge(w.Findings, found) })
		})
		by = f.suspects[max(silent, 0)]
		if by.By != event.ByHook && !strings.Contains(by.Reason, f.Path) {
			by.Reason = "" // it names only the first file that the rule covered
		}
	}
	cause := history.CauseOf(by, "")
	cause.Lifted = after < f.Verdict
	cause.Before, cause.Outcome = history.OutcomeOf(f.Verdict, false), history.OutcomeOf(after, false)
	return cause, by.Reason, true
}
