package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	// longestLine bounds a call's arguments, and each line of its output.
	longestLine = 160
	// excerptLines bounds what is shown of one result.
	excerptLines = 6
)

// call is a call that has no result yet.
type call struct {
	event.ToolCall
	depth int
	shown bool
	// change is told with the result.
	change *event.WorkspaceChange
}

// Args says briefly what a call acts on. It may cut the arguments short, so it
// is not for asking approval.
func Args(tool string, raw json.RawMessage) string {
	var args struct {
		Command, Pattern, Path, Method, URL, Name, Agent, Prompt string
		Allowed                                                  []string `json:"allowed_tools"`
		Plan, Status, Text                                       string
		Questions, Items                                         []json.RawMessage
		Unconfined                                               bool
		Ports                                                    []int
	}
	_ = json.Unmarshal(raw, &args) // arguments of any other shape are shown as they are
	var text string
	switch tool {
	case "shell":
		text = args.Command
		if len(args.Ports) > 0 {
			text = "(port " + strings.Trim(fmt.Sprint(args.Ports), "[]") + ") " + text
		}
		if args.Unconfined {
			text = "(unconfined) " + text
		}
	case "read", "write", "edit", "list":
		text = args.Path
	case "grep", "glob":
		text = args.Pattern
		if args.Path != "" {
			text += " in " + args.Path
		}
	case "skill":
		text = args.Name
	case "task":
		text = args.Agent + ": " + firstWords(args.Prompt)
	case "program":
		text = strings.TrimSuffix(cmp.Or(args.Path, "a script")+" with "+strings.Join(args.Allowed, ", "), " with ")
	case "ask_user_question":
		text = Count(len(args.Questions), "question")
	case "remember":
		text = args.Text
	case "report_goal":
		text = args.Status
	case "todo":
		if args.Items != nil {
			text = Count(len(args.Items), "item")
		}
	case "submit_plan":
		text = Count(strings.Count(strings.TrimSpace(args.Plan), "\n")+1, "line")
	case "http", "fetch":
		text = strings.TrimSpace(args.Method + " " + args.URL)
	}
	var compact bytes.Buffer
	if text == "" && json.Compact(&compact, raw) == nil && compact.String() != "{}" {
		text = compact.String()
	}
	return clip.Chars(text, longestLine)
}

func (s *Story) called(d event.ToolCall) []Row {
	c := call{ToolCall: d}
	if parent, nested := s.calls[d.Parent]; nested {
		c.depth = parent.depth + 1
	} else if d.Caller != "" {
		c.depth = 1
	}
	if s.calls == nil {
		s.calls = map[string]call{}
	}
	s.calls[d.ID] = c
	// A guest's own read is worth a row only if somebody objects to it.
	if d.Unmetered || s.View == Decisions {
		return nil
	}
	return s.heading(d.ID, Active)
}

// heading returns a call's own row.
func (s *Story) heading(id string, tone Tone) []Row {
	c := s.calls[id]
	c.shown = true
	s.calls[id], s.latest = c, id
	text := Args(c.Tool, c.Args)
	if c.Caller != "" {
		text = strings.TrimSpace(text + " (by " + c.Caller + ")")
	}
	return []Row{{Depth: c.depth, Mark: MarkCall, Tone: tone, Title: clip.Chars(cmp.Or(c.Tool, "(no name)"), longestLine), Text: text}}
}

// under puts rows under their call. Calls overlap, so where others have come
// between, it first says which call is meant.
func (s *Story) under(id string, rows []Row) []Row {
	c := s.calls[id]
	for i := range rows {
		rows[i].Depth = c.depth
	}
	switch {
	case len(rows) == 0 || s.latest == id:
		return rows
	case !c.shown && c.ID != "":
		return append(s.heading(id, Active), rows...)
	}
	s.latest = id
	again := Row{Depth: c.depth, Mark: MarkInfo, Tone: Quiet, Text: strings.TrimSpace("from " + c.Tool + " " + Args(c.Tool, c.Args))}
	return append([]Row{again}, rows...)
}

func verdict(f event.Finding) Row {
	row := Row{Mark: MarkVerdict, Tone: Warn, Text: f.String()}
	switch {
	case f.Audit:
	case f.Verdict == event.Deny:
		row.Tone = Bad
	case plain(f):
		row.Tone = Good
	}
	return row
}

func plain(f event.Finding) bool {
	return f.Verdict == event.Allow && !f.Rewrote && !f.Failed && !f.Audit
}

func (s *Story) decided(d event.GateDecision) []Row {
	if c := s.calls[d.ID]; c.IsConnection() {
		return s.decidedConnection(c, d)
	}
	var rows []Row
	changed := slices.IndexFunc(d.Findings, func(f event.Finding) bool { return f.Rewrote && !f.Audit })
	for i, f := range d.Findings {
		if !plain(f) || s.View == Decisions {
			rows = append(rows, verdict(f))
		}
		if i == changed && d.Args != nil {
			rows = append(rows, one(MarkVerdict, Warn, "now %s %s", d.Tool, Args(d.Tool, d.Args))...)
		}
	}
	if d.Approval != nil {
		rows = append(rows, approval(*d.Approval, "approved", "not run: "))
	}
	if s.View == Decisions && len(rows) == 0 {
		rows = one(MarkVerdict, Good, "allowed")
	}
	return s.under(d.ID, rows)
}

// approval tells an answer. Yes is the word for a yes, and unanswered goes before the reason why there was no answer.
func approval(a event.Approval, yes, unanswered string) Row {
	row := Row{Mark: MarkVerdict, Tone: Bad, Text: unanswered + "nobody is there to approve it"}
	switch a.Outcome {
	case event.AllowedOnce:
		row.Tone, row.Text = Good, yes
	case event.Rejected:
		row.Text = "rejected"
	case event.ApprovalCancelled:
		row.Text = unanswered + "the question was cancelled"
	case event.Unavailable:
		if a.Reason != "" {
			row.Text = cmp.Or(strings.TrimSuffix(unanswered, ": "), "not approved")
		}
	}
	if a.By != "" {
		row.Text += " by " + a.By
	}
	if a.Reason != "" {
		row.Text += ": " + a.Reason
	}
	return row
}

func (s *Story) returned(d event.ToolResult) []Row {
	defer delete(s.calls, d.ID)
	c, known := s.calls[d.ID]
	if c.IsConnection() {
		return s.closedConnection(c, d)
	}
	traffic := s.sumUp(d.ID)
	if s.View == Decisions || c.Unmetered {
		return s.under(d.ID, traffic)
	}
	if !known {
		// It never reached the gate, or did so in an earlier process.
		s.called(event.ToolCall{ID: d.ID, Tool: d.Tool, Caller: d.Caller, Unmetered: true})
	}
	var rows, changed []Row
	failed := one(MarkVerdict, Bad, "failed")
	if c.change != nil {
		d.Content, changed = WithoutNotes(d.Content, *c.change), s.changeRows(*c.change)
		if gate.PutBack(*c.change) != "" {
			failed = nil // the command itself may have gone well
		}
	}
	d.Content = s.WithoutRefusals(d.Content)
	switch {
	case d.Status == event.NotStarted:
		rows = one(MarkVerdict, Warn, "not started")
	case d.Status == event.OutcomeUnknown:
		rows = one(MarkVerdict, Warn, "outcome unknown: Bridle stopped while this ran, and will not run it again")
	case d.Status != event.Ran:
	case d.IsError:
		rows = append(excerpt(d, excerptLines), failed...)
	case s.View == Full:
		rows = excerpt(d, excerptLines)
	case d.Tool == "shell":
		rows = excerpt(d, 2)
	case d.Tool == "todo":
		rows = excerpt(d, 2*excerptLines)
	}
	return s.under(d.ID, slices.Concat(traffic, rows, changed))
}

// excerpt shows n lines of a result: a command's last, and any other's first.
func excerpt(d event.ToolResult, n int) []Row {
	rows := Rows(MarkOutput, Quiet, d.Content)
	if left := len(rows) - n; left > 1 {
		cut := one(MarkOutput, Quiet, "… %s", Count(left, "more line"))
		if d.Tool == "shell" {
			rows = append(cut, rows[left:]...)
		} else {
			rows = append(rows[:n], cut...)
		}
	}
	for i := range rows {
		rows[i].Text = clip.Chars(rows[i].Text, longestLine)
	}
	return rows
}

func (s *Story) hookRows(d event.HookDecision) (rows []Row) {
	what := map[abi.Event]string{
		abi.PrePrompt: "prompt", abi.PreToolResult: "result", abi.PreTurnEnd: "end of turn", abi.PreContext: "context from " + d.Subject,
	}[d.Event]
	if d.Subject == changes.DiffSource {
		what = "the diff as shown here"
	}
	for _, f := range d.Findings {
		row := verdict(f)
		row.Text = cmp.Or(what, string(d.Event)) + ": " + row.Text
		rows = append(rows, row)
	}
	if c := s.calls[d.Subject]; c.IsConnection() && len(rows) > 0 {
		return s.remarkOnce(c, string(d.Event), rows[0].Tone, ConnectionOf(c.Args).Host+": "+rows[0].Text)
	}
	if _, ofCall := s.calls[d.Subject]; ofCall {
		return s.under(d.Subject, rows)
	}
	for i := range rows {
		rows[i].Mark, s.latest = MarkWarning, ""
	}
	return rows
}
