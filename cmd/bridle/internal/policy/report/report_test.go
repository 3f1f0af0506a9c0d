package report

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
)

var newYear = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// session is one that has its events on the given day of the year.
func session(day int, workspace string, events ...event.Data) history.Source {
	return history.Source{Walk: func(_ context.Context, yield func(event.Event) error) error {
		for i, data := range append([]event.Data{event.SessionStart{Workspace: workspace}}, events...) {
			if err := yield(event.Event{Session: fmt.Sprint("s", day), Seq: int64(i + 1), Time: newYear.AddDate(0, 0, day), Data: data}); err != nil {
				return err
			}
		}
		return nil
	}}
}

func TestEachDecisionCountsOnceAndAuditApart(t *testing.T) {
	asks := event.Finding{Verdict: event.Ask, By: event.ByRule, Name: "shell"}
	blocks := event.Finding{Verdict: event.Deny, By: event.ByHook, Name: "guard"}
	trial := event.Finding{Verdict: event.Deny, By: event.ByHook, Name: "trial", Audit: true}
	r, err := Make(t.Context(), history.History{Filter: history.Filter{Since: newYear}, Sources: []history.Source{
		session(-1, "/a", event.GateDecision{Verdict: event.Allow}),
		session(0, "/a", event.GateDecision{Verdict: event.Allow, Findings: []event.Finding{trial}},
			event.GateDecision{Verdict: event.Ask, Findings: []event.Finding{asks, asks}, Approval: &event.Approval{Outcome: event.Rejected}}),
		session(200, "/b", event.HookDecision{Event: abi.PermissionRequest, Findings: []event.Finding{blocks}},
			event.GateDecision{Verdict: event.Deny, Findings: []event.Finding{asks, blocks}}),
	}})
	parts := []string{fmt.Sprintf("%v %d %v %v %s", err, r.Sessions, r.Calls, r.Approvals.Answers(), r.Period())}
	for _, g := range append(r.Enforced, r.Audit...) {
		parts = append(parts, fmt.Sprintf("%s %d/%d", g.Who(), g.Count, g.Sessions))
	}
	got := strings.Join(parts, "; ")
	if want := "<nil> 2 {1 0 1 1} [{refused 1}] 2026-01-01 to 2026-07-20; rule shell 2/2; hook guard 1/1; hook trial 1/1"; got != want || len(r.Audit) != 1 {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if chart := timelines(r.Days)[0]; len(chart.Columns) > 60 || len(chart.Columns[0].Segments) != 2 || len(chart.Columns[len(chart.Columns)-1].Segments) != 1 {
		t.Errorf("the chart is %+v", chart)
	}
}

func TestConnectionsAreCountedByHost(t *testing.T) {
	request := func(verdict event.Verdict, url string, process bool) event.Data {
		return event.GateDecision{Tool: "http", Verdict: verdict, Effects: []abi.Effect{{Kind: abi.HTTP, URL: url, Process: process}}}
	}
	r, err := Make(t.Context(), history.History{Sources: []history.Source{session(0, "/a",
		request(event.Allow, "https://a.test", true), request(event.Deny, "https://a.test/x", true),
		request(event.Ask, "tcp://localhost:5432", true), request(event.Allow, "https://guest.test", false),
	)}})
	if got, want := fmt.Sprint(err, r.Calls, r.Connections, r.Hosts), "<nil> {2 0 1 1} {1 0 1 1} [{a.test {1 0 0 1}} {localhost:5432 {0 0 1 0}}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	var page strings.Builder
	if err := r.HTML(&page); err != nil || !strings.Contains(page.String(), "localhost:5432") {
		t.Errorf("the page lacks the hosts: %v", err)
	}
}

func TestObservedWritesCountAsDecisions(t *testing.T) {
	change := event.WorkspaceChange{
		ID: "c", More: 4, Approval: &event.Approval{Outcome: event.Rejected},
		Files: []event.ChangedFile{
			{Path: "a", Verdict: event.Deny, PutBack: true},
			{Path: "b", Verdict: event.Ask, PutBack: true},
			{Path: "c"},
			{Path: "d", Announced: true},
		},
		Findings: []event.Finding{
			{Verdict: event.Deny, By: event.ByHook, Name: "frozen"},
			{Verdict: event.Ask, By: event.ByRule, Name: "write(b)"},
			{Verdict: event.Deny, By: event.ByHook, Name: "trial", Audit: true},
		},
	}
	call := event.ToolCall{ID: "c", Tool: "shell", Args: []byte(`{"command":"make"}`)}
	r, err := Make(t.Context(), history.History{Filter: history.Filter{Since: newYear}, Sources: []history.Source{
		session(-1, "/a", call, change), session(0, "/a", call, change), session(1, "/a", call, change),
	}})
	parts := []string{fmt.Sprintf("%v %+v", err, r.Writes)}
	for _, g := range append(r.Enforced, r.Audit...) {
		parts = append(parts, fmt.Sprintf("%s %d %s [%s]", g.Who(), g.Count, g.Noun(), g.Examples[0].What))
	}
	const want = `<nil> {Allow:2 Ask:2 Deny:2 PutBack:4 Unlisted:8 Approvals:map[rejected:2]}
hook frozen 2 workspace change [a, by shell make]
rule write(b) 2 workspace change [b, by shell make]
hook trial 2 workspace change [a, b, c, by shell make]`
	if got := strings.Join(parts, "\n"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	var page strings.Builder
	if err := r.HTML(&page); err != nil || !strings.Contains(page.String(), "Put back</dt><dd>4</dd>") || !strings.Contains(page.String(), "2&nbsp;refused") {
		t.Errorf("got %v, and the page\n%s", err, &page)
	}
}

func TestJournalTextStaysText(t *testing.T) {
	const text = `</style></code>"><marquee onstart=x>` + "\u202e"
	r, err := Make(t.Context(), history.History{Sources: []history.Source{session(0, text,
		event.ToolCall{Tool: text},
		event.GateDecision{Tool: text, Verdict: event.Deny, Findings: []event.Finding{{Verdict: event.Deny, By: text, Name: text, Origin: text, Reason: text}}},
		event.HookDecision{Event: text, Subject: text, Findings: []event.Finding{{Verdict: event.Deny, Audit: true}}},
	)}})
	r.Unread = []history.Unread{{Name: text, Error: text}}
	var out strings.Builder
	if err != nil || r.HTML(&out) != nil {
		t.Fatal(err, r.HTML(&out))
	}
	page := out.String()
	if bad := regexp.MustCompile(`<marquee|\x{202e}|<script|\b(src|href|style)=|url\(|ZgotmplZ`).FindString(page); bad != "" || !strings.Contains(page, "&lt;marquee") {
		t.Errorf("the page has %q:\n%s", bad, page)
	}
	sum := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.*?)</style>`).FindStringSubmatch(page)[1]))
	if !strings.Contains(html.UnescapeString(page), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])) {
		t.Error("the page's policy would block its own style")
	}
}
