// Package report sums up what the gate and the hooks decided in past sessions,
// and what hooks in audit mode would have decided.
package report

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

// Report is the sum of some sessions.
type Report struct {
	history.Coverage
	Calls Counts `json:"calls"`
	// Approvals count how the asks ended.
	Approvals Approvals `json:"approvals"`
	Writes    Writes    `json:"writes"`
	// Connections counts those of Calls that are connections of commands and MCP servers.
	Connections Counts `json:"connections"`
	// Enforced is what rules, presets and hooks did, and Audit what hooks in audit
	// mode would have done. Several of them may count the same call.
	Enforced []history.Group `json:"enforced"`
	Audit    []history.Group `json:"audit"`
	// Days are in UTC and in order, and leave out those with no call.
	Days       []Row `json:"days"`
	Tools      []Row `json:"tools"`
	Workspaces []Row `json:"workspaces"`
	// Hosts are where the connections were to go.
	Hosts []Row `json:"hosts"`
}

// Counts count calls by their outcome.
type Counts struct {
	Allow   int `json:"allow"`
	Rewrite int `json:"rewrite"`
	Ask     int `json:"ask"`
	Deny    int `json:"deny"`
}

// Total returns the number of calls.
func (c Counts) Total() int { return c.Allow + c.Rewrite + c.Ask + c.Deny }

func (c Counts) plus(o Counts) Counts {
	return Counts{c.Allow + o.Allow, c.Rewrite + o.Rewrite, c.Ask + o.Ask, c.Deny + o.Deny}
}

func one(o history.Outcome) Counts {
	switch o {
	case history.Rewrite:
		return Counts{Rewrite: 1}
	case history.Ask:
		return Counts{Ask: 1}
	case history.Deny:
		return Counts{Deny: 1}
	}
	return Counts{Allow: 1}
}

// Writes counts the files that calls changed without announcing them, by their verdict.
type Writes struct {
	Allow int `json:"allow"`
	Ask   int `json:"ask"`
	Deny  int `json:"deny"`
	// PutBack counts those that were restored, whatever their verdict.
	PutBack int `json:"put_back"`
	// Unlisted counts the further files that the journal does not name.
	Unlisted int `json:"unlisted"`
	// Approvals count how the asks ended. One ask is about all the files of a change.
	Approvals Approvals `json:"approvals"`
}

// Total returns the number of listed files.
func (w Writes) Total() int { return w.Allow + w.Ask + w.Deny }

func (w *Writes) add(more Writes) {
	w.Allow += more.Allow
	w.Ask += more.Ask
	w.Deny += more.Deny
	w.PutBack += more.PutBack
	w.Unlisted += more.Unlisted
	w.Approvals.add(more.Approvals)
}

// Approvals count asks by how they ended.
type Approvals map[event.Outcome]int

func (a Approvals) add(more Approvals) {
	for outcome, n := range more {
		a[outcome] += n
	}
}

// Row counts the calls of one day, tool, workspace or host.
type Row struct {
	Name string `json:"name"`
	Counts
}

type rows map[string]Counts

func (r rows) add(name string, c Counts) { r[name] = r[name].plus(c) }

func (r rows) merge(more rows) {
	for name, c := range more {
		r.add(name, c)
	}
}

func (r rows) byName() []Row {
	list := []Row{}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		list = append(list, Row{name, r[name]})
	}
	return list
}

func (r rows) bySize() []Row {
	list := r.byName()
	slices.SortStableFunc(list, func(a, b Row) int { return b.Total() - a.Total() })
	return list
}

// tally is a report in the making.
type tally struct {
	approvals                      Approvals
	writes                         Writes
	enforced, audit                history.Groups
	days, tools, workspaces, hosts rows
}

func newTally() tally {
	return tally{Approvals{}, Writes{Approvals: Approvals{}}, history.Groups{}, history.Groups{}, rows{}, rows{}, rows{}, rows{}}
}

// Make reads the sessions, and sums them up.
func Make(ctx context.Context, past history.History) (Report, error) {
	total := newTally()
	coverage, err := past.Each(ctx, func() history.Reader {
		return &reader{filter: past.Filter, calls: map[callKey]event.ToolCall{}, tally: newTally(), total: &total}
	})
	r := Report{
		Coverage: coverage, Approvals: total.approvals, Writes: total.writes, Enforced: total.enforced.Sorted(), Audit: total.audit.Sorted(),
		Days: total.days.byName(), Tools: total.tools.bySize(), Workspaces: total.workspaces.bySize(), Hosts: total.hosts.bySize(),
	}
	for _, day := range r.Days {
		r.Calls = r.Calls.plus(day.Counts)
	}
	for _, host := range r.Hosts {
		r.Connections = r.Connections.plus(host.Counts)
	}
	return r, err
}

type callKey struct{ session, id string }

// reader counts one session and its sub-agents.
type reader struct {
	filter    history.Filter
	workspace string
	// calls are those that have no result yet.
	calls map[callKey]event.ToolCall
	tally
	total *tally
}

func (r *reader) Read(_ context.Context, e event.Event) error {
	switch data := e.Data.(type) {
	case event.SessionStart:
		r.workspace = data.Workspace
	case event.SessionFork:
		r.tally = newTally() // what went before counts with the original
	case event.ToolCall:
		r.calls[callKey{e.Session, data.ID}] = data
	case event.ToolResult:
		delete(r.calls, callKey{e.Session, data.ID})
	case event.GateDecision:
		if r.filter.Counts(e.Time) {
			r.decided(e, data)
		}
	case event.WorkspaceChange:
		if r.filter.Counts(e.Time) {
			r.changed(e, data)
		}
	case event.HookDecision: // a call's decision, or a change, repeats the findings of permission_request
		if r.filter.Counts(e.Time) {
			findings := slices.DeleteFunc(slices.Clone(data.Findings), func(f event.Finding) bool {
				return data.Event == abi.PermissionRequest && !f.Audit && f.Verdict == event.Deny
			})
			r.found(e, data.Event, findings, r.describe(e, data.Subject))
		}
	}
	return nil
}

func (r *reader) decided(e event.Event, d event.GateDecision) {
	call := one(history.OutcomeOf(d.Verdict, d.Args != nil))
	r.days.add(e.Time.Format(time.DateOnly), call)
	r.tools.add(d.Tool, call)
	r.workspaces.add(r.workspace, call)
	for _, effect := range d.Effects {
		if u, err := url.Parse(effect.URL); err == nil && effect.Process {
			r.hosts.add(u.Host, call)
		}
	}
	if d.Verdict == event.Ask {
		r.approvals[cmp.Or(d.Approval, &event.Approval{Outcome: event.Unavailable}).Outcome]++
	}
	r.found(e, abi.PreToolUse, d.Findings, r.describe(e, d.ID))
}

func (r *reader) changed(e event.Event, change event.WorkspaceChange) {
	for _, f := range change.Files {
		switch {
		case f.Announced:
			continue
		case f.Verdict == event.Deny:
			r.writes.Deny++
		case f.Verdict == event.Ask:
			r.writes.Ask++
		default:
			r.writes.Allow++
		}
		if f.PutBack {
			r.writes.PutBack++
		}
	}
	r.writes.Unlisted += change.More
	if change.Approval != nil {
		r.writes.Approvals[change.Approval.Outcome]++
	}
	r.found(e, history.WorkspaceChange, change.Findings, func(found event.Finding) string {
		paths := gate.Paths(change.Files, func(f event.ChangedFile) bool { return !f.Announced && f.Verdict == found.Verdict })
		if paths == "" || found.Audit { // which gives no file a verdict
			paths = gate.Paths(change.Files, func(f event.ChangedFile) bool { return !f.Announced })
		}
		return history.DescribeWrite(paths, r.calls[callKey{e.Session, change.ID}], change.Unclear)
	})
}

// describe names a subject, which may be a call's ID, in the same way for every finding.
func (r *reader) describe(e event.Event, subject string) func(event.Finding) string {
	return func(event.Finding) string {
		if call, ok := r.calls[callKey{e.Session, subject}]; ok {
			return history.Describe(call)
		}
		return subject
	}
}

// found counts each judge that did more than allow, once for an event.
func (r *reader) found(e event.Event, at abi.Event, findings []event.Finding, what func(event.Finding) string) {
	var seen []history.Cause
	for _, f := range findings {
		cause, groups := history.CauseOf(f, at), r.enforced
		if cause.Outcome == history.Allow && !f.Failed || slices.Contains(seen, cause) {
			continue
		}
		seen = append(seen, cause)
		if f.Audit {
			groups = r.audit
		}
		groups.Add(cause, history.ExampleAt(e, what(f), f.Reason))
	}
}

func (r *reader) Keep() {
	r.total.approvals.add(r.approvals)
	r.total.writes.add(r.writes)
	r.total.enforced.Merge(r.enforced)
	r.total.audit.Merge(r.audit)
	r.total.days.merge(r.days)
	r.total.tools.merge(r.tools)
	r.total.workspaces.merge(r.workspaces)
	r.total.hosts.merge(r.hosts)
}

// Answer is one way in which asks ended.
type Answer struct {
	Name  string
	Count int
}

// Answers lists the approvals that there were, in words.
func (a Approvals) Answers() []Answer {
	return slices.DeleteFunc([]Answer{
		{"approved", a[event.AllowedOnce]},
		{"refused", a[event.Rejected]},
		{"cancelled", a[event.ApprovalCancelled]},
		{"unanswered", a[event.Unavailable]},
	}, func(answer Answer) bool { return answer.Count == 0 })
}

// Period names the first and the last day with a call, or is empty.
func (r Report) Period() string {
	switch n := len(r.Days); n {
	case 0:
		return ""
	case 1:
		return r.Days[0].Name
	default:
		return r.Days[0].Name + " to " + r.Days[n-1].Name
	}
}
