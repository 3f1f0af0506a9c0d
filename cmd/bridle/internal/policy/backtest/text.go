package backtest

import (
	"context"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/surface"
)

// The journal has each text only as the hooks left it. So a backtest can show that
// a candidate blocks or rewrites more. It can show less only if a hook was removed.

// subject names a text as a hook/decision event does.
type subject struct {
	event abi.Event
	name  string
}

// input returns the source and the text of an event that met the hooks on its way
// to the model. Queued input met them as it was queued.
func (s *session) input(data event.Data) (source surface.Source, text string, ok bool) {
	switch data := data.(type) {
	case event.InputQueued:
		if data.Source != "" {
			return surface.Source{Kind: surface.FromApplication, Name: data.Source}, data.Text, true
		}
		return surface.Source{Kind: surface.FromPerson}, data.Text, true
	case event.GoalSet:
		return surface.Source{Kind: surface.FromPerson}, data.Text, true
	case event.SkillLoad:
		return surface.Source{Kind: surface.FromFeature, Name: skillPrefix + data.Name}, data.Text, true
	case event.UserMessage:
		source, _ = surface.SourceOf(s.start, data)
		return source, data.Text, data.Queued == 0
	case event.ContextMessage:
		source, _ = surface.SourceOf(s.start, data)
		repeated := data.Queued != 0 || strings.HasPrefix(data.Source, skillPrefix)
		return source, data.Text, !repeated && source.Kind != surface.FromBridle && source.Name != ""
	}
	return source, "", false
}

// skillPrefix starts the source of a skill's body.
const skillPrefix = "skill:"

// screen takes the input that an event holds, if any, through the candidate's hooks.
func (s *session) screen(ctx context.Context, e event.Event) error {
	source, text, ok := s.input(e.Data)
	if !ok {
		return nil
	}
	return s.screenText(ctx, e, source, text)
}

func (s *session) screenText(ctx context.Context, e event.Event, source surface.Source, text string) error {
	about := subject{abi.PreContext, source.Name}
	if source.Name == "" {
		about.event = abi.PrePrompt
	}
	out, err := s.dry.Screen(ctx, source, text)
	if by, changed := s.newFinding(e, about, text, out); changed && err == nil {
		s.textChanged(e, about.event, about.name, by)
	}
	return err
}

// result takes the result of a call that ran, and still would, through the candidate's hooks.
func (s *session) result(ctx context.Context, e event.Event, result event.ToolResult) error {
	c, about := s.calls[result.ID], subject{abi.PreToolResult, result.ID}
	delete(s.calls, result.ID)
	defer delete(s.pastFindings, about)
	if c == nil || result.Status != event.Ran || result.Digest != "" {
		return nil
	}
	call := gate.Call{Tool: c.Tool, Args: c.made, Caller: c.Caller}
	out, err := s.dry.Finish(ctx, call, c.after, abi.ToolResult{Content: result.Content, IsError: result.IsError})
	withheld := strictest(s.pastFindings[about], enforced).Verdict == event.Deny
	if by, changed := s.newFinding(e, about, result.Content, out); changed && !withheld && err == nil {
		s.textChanged(e, about.event, history.Describe(c.ToolCall), by)
	}
	return err
}

// newFinding returns the finding of a hook that would do more to a text than was done.
func (s *session) newFinding(e event.Event, about subject, text string, out hook.Outcome) (event.Finding, bool) {
	s.count(e, &s.family.texts)
	if out.Block != nil {
		return *out.Block, true
	}
	// A hook that meets its own output, such as one that adds a line, may rewrite it again.
	i := slices.IndexFunc(out.Findings, func(f event.Finding) bool {
		return rewrote(f) && !slices.ContainsFunc(s.pastFindings[about], func(then event.Finding) bool {
			return rewrote(then) && s.successor(then.Name) == s.guest(f.Name)
		})
	})
	if i < 0 || out.Text == text {
		return event.Finding{}, false
	}
	return out.Findings[i], true
}

func (s *session) textChanged(e event.Event, at abi.Event, what string, by event.Finding) {
	cause := history.CauseOf(by, at)
	cause.Before = history.Allow
	s.changed(e, what, by.Reason, cause)
}

// replayHookDecision notes what hooks did at the time, and lists what would no longer be done.
func (s *session) replayHookDecision(ctx context.Context, e event.Event, d event.HookDecision) error {
	if d.Event == abi.PermissionRequest { // it counts with the call, or the change, that follows
		if block := strictest(d.Findings, enforced); block.Verdict == event.Deny {
			s.blockedQuestions[d.Subject] = &block
		}
		return nil
	}
	about, what := subject{d.Event, d.Subject}, d.Subject
	s.pastFindings[about] = append(s.pastFindings[about], d.Findings...)
	if c := s.calls[d.Subject]; c != nil {
		what = history.Describe(c.ToolCall)
	}
	for _, f := range d.Findings {
		if f.Audit || f.Verdict != event.Deny && !f.Rewrote {
			continue
		}
		lifted := !s.stillApplies(f) && s.successor(f.Name) == nil
		if d.Event == abi.PreTurnEnd && !s.foreign() { // an answer is kept even if it was refused
			out, err := s.dry.Fire(ctx, abi.Hook{Event: abi.PreTurnEnd, Text: s.answer})
			if err != nil {
				return err
			}
			lifted = !s.stillApplies(f) && out.Block == nil
		}
		if lifted {
			cause := history.CauseOf(f, d.Event)
			cause.Lifted, cause.Before, cause.Outcome = true, cause.Outcome, history.Allow
			s.changed(e, what, f.Reason, cause)
		}
	}
	return nil
}
