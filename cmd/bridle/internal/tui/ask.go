package tui

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// The options of an approval, in order.
const (
	allowOnce = iota
	allowForSession
	allowAndSave
)

const reasonHint = " (type a reason, if you like)"

// approve is the session's [host.Approver].
func (l *link) approve(ctx context.Context, r host.ApprovalRequest) (event.Approval, error) {
	const by = "the user"
	for {
		choices, err := l.showDialog(ctx, &dialog{look: warn, pages: []page{approvalPage(r)}})
		if err != nil {
			return event.Approval{Outcome: event.ApprovalCancelled}, nil
		}
		c := choices[0]
		if len(c.picked) == 0 {
			return event.Approval{Outcome: event.Rejected, By: by, Reason: c.text}, nil
		}
		for _, rule := range r.Rules {
			if c.picked[0] != allowOnce && err == nil {
				err = l.session.Load().Allow(ctx, rule, c.picked[0] == allowAndSave)
			}
		}
		if err == nil {
			return event.Approval{Outcome: event.AllowedOnce, By: by}, nil
		}
		l.send(failureMsg{err})
	}
}

func approvalPage(r host.ApprovalRequest) page {
	if r.Command != "" {
		return connectionPage(r)
	}
	title, yes, once, no, body := "Allow "+r.Tool, "Allow", "Allow once", "Refuse", approvalBody
	if len(r.Files) > 0 {
		title, yes, once, no, body = "Keep these changes by "+r.Tool, "Keep them", "Keep them", "Put them back", changesBody
	}
	if r.Unclear {
		title = "Keep these changes, which may be your own"
	}
	p := page{title: title, options: []string{allowOnce: once}, other: no + reasonHint}
	if r.Caller != "" {
		p.title += ", called by " + r.Caller
	}
	if r.Agent != "" {
		p.title += ", for the agent " + r.Agent
	}
	if render.CannotBeUndone(r.Findings) {
		p.title += ", though it cannot be undone"
	}
	p.title += "?"
	if rules := "the rule"; len(r.Rules) > 0 {
		if len(r.Rules) > 1 {
			rules = "all " + render.Count(len(r.Rules), "rule")
		}
		p.options = append(p.options, yes+", and add "+rules+" for this session", yes+", and save "+rules+" in your own recipe, for every workspace")
	}
	p.body = func(c canvas, mark span) []string { return body(c, mark, r) }
	return p
}

// connectionPage asks about a connection for which a running command or server waits.
func connectionPage(r host.ApprovalRequest) page {
	q := render.AskAboutConnection(r)
	p := page{title: q.Title, options: []string{allowOnce: q.Once}, other: "Refuse" + reasonHint}
	if r.Agent != "" {
		p.title += ", for the agent " + r.Agent
	}
	p.title += "?"
	if len(r.Rules) > 0 {
		p.options = append(p.options, q.Session, q.Always)
	}
	p.body = func(c canvas, mark span) []string {
		shown := map[string]string{"command": q.Command, "request": q.Request}
		maps.DeleteFunc(shown, func(_, text string) bool { return text == "" })
		lines := append([]string{c.clip(mark)}, drawArguments(c, mark, strong, shown)...)
		if q.Warning != "" {
			lines = append(lines, c.prose(gutter(mark), warn.of(q.Warning))...)
		}
		return append(lines, reasons(c, mark, r)...)
	}
	return p
}

// approvalBody shows all that the call would do. It leaves nothing out.
func approvalBody(c canvas, mark span, r host.ApprovalRequest) []string {
	blank := c.clip(mark)
	args := decodeArguments(r.Args)
	if r.Change != nil {
		for _, inDiff := range []string{"content", "old_text", "new_text"} {
			delete(args, inDiff)
		}
	}
	lines := append([]string{blank}, drawArguments(c, mark, strong, args)...)
	// A link, or a working folder, can make a path mean another than it says.
	seen := []string{"", args["path"]}
	for _, e := range r.Effects {
		if args["path"] != "" && !slices.Contains(seen, e.Path) {
			seen = append(seen, e.Path)
			lines = append(lines, drawArguments(c, mark, strong, map[string]string{"which is": e.Path})...)
		}
	}
	if r.Change != nil {
		lines = append(lines, diff(c, mark, r.Change.Before, r.Change.After)...)
	}
	if r.Original != nil {
		original, final := decodeArguments(r.Original), decodeArguments(r.Args)
		for name := range final {
			if _, had := original[name]; !had {
				original[name] = "(not given)"
			}
		}
		maps.DeleteFunc(original, func(name, value string) bool { return final[name] == value })
		lines = append(lines, blank, c.clip(mark, warn.of("Before a hook rewrote it:")))
		lines = append(lines, drawArguments(c, mark, quiet, original)...)
	}
	return append(lines, reasons(c, mark, r)...)
}

// changesBody shows changes that are already on the disk, and the call that may have made them.
func changesBody(c canvas, mark span, r host.ApprovalRequest) []string {
	blank := c.clip(mark)
	lines := c.prose(gutter(mark), plain.of(render.AboutChanges(r.Unclear)))
	if args := drawArguments(c, mark, plain, decodeArguments(r.Args)); r.Tool != "" && args != nil {
		lines = append(lines, blank)
		if r.Unclear {
			lines = append(lines, c.prose(gutter(mark), quiet.of("This call of "+r.Tool+" was running:"))...)
		}
		lines = append(lines, args...)
	}
	lines = append(lines, blank)
	for _, f := range r.Files {
		lines = append(lines, changedFile(c, mark, f)...)
	}
	return append(lines, reasons(c, mark, r)...)
}

// reasons says who asks, and which rules would stop that.
func reasons(c canvas, mark span, r host.ApprovalRequest) []string {
	lines := []string{c.clip(mark)}
	for _, f := range r.Findings {
		if f.Verdict != event.Allow || f.Rewrote || f.Failed {
			lines = append(lines, c.prose(gutter(mark), plain.of(f.String()))...)
		}
	}
	for _, rule := range r.Rules {
		lines = append(lines, drawArguments(c, mark, active, map[string]string{"rule to add": rule})...)
	}
	return lines
}

// decodeArguments returns each argument as text: a string as it is, and
// anything else as JSON.
func decodeArguments(raw json.RawMessage) map[string]string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil {
		return map[string]string{"arguments": string(raw)}
	}
	args := map[string]string{}
	for name, value := range fields {
		text := string(value)
		var indented bytes.Buffer
		if value[0] == '"' {
			_ = json.Unmarshal(value, &text) // it has been parsed once
		} else if len(value) > 60 && json.Indent(&indented, value, "", "  ") == nil {
			text = indented.String()
		}
		args[name] = text
	}
	return args
}

func drawArguments(c canvas, mark span, l look, args map[string]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		label := quiet.of(showInvisible(name) + ": ")
		indent := widthOf(cells(label))
		first := cells(mark, label)
		if indent > c.width/3 {
			lines = append(lines, c.verbatim(gutter(mark), label)...)
			indent, first = 2, cells(mark, plain.of("  "))
		}
		pad := plain.of(strings.Repeat(" ", indent-2))
		for line := range strings.SplitSeq(args[name], "\n") {
			lines = append(lines, c.verbatim(margin{first, cells(mark, pad, quiet.of("↪ "))}, l.of(showInvisible(line)))...)
			first = cells(mark, pad, plain.of("  "))
		}
	}
	return lines
}

// ask is the session's [host.Asker].
func (l *link) ask(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	d := &dialog{look: active, preface: r.Plan}
	for i, q := range r.Questions {
		p := page{title: "A question", options: q.Options, multi: q.MultiSelect, other: "Answer in your own words", echo: q.Question}
		if r.Plan != "" {
			p.title, p.other = "The plan is above.", "Say what to change"
		} else if len(r.Questions) > 1 {
			p.title = fmt.Sprintf("Question %d of %d", i+1, len(r.Questions))
		}
		if r.Agent != "" {
			p.title += ", from the agent " + r.Agent
		}
		p.body = func(c canvas, mark span) []string { return c.text(gutter(mark), strong, q.Question) }
		d.pages = append(d.pages, p)
	}
	choices, err := l.showDialog(ctx, d)
	var answers []host.Answer
	for i, c := range choices {
		answers = append(answers, host.Answer{ID: r.Questions[i].ID, Selected: d.pages[i].selected(c), Text: c.text})
	}
	return answers, err
}
