package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/plainjson"
)

const answeredBy = "MCP client"

// Each form has a field, so that accepting it untouched approves nothing.
const (
	callForm    = `{"type":"object","properties":{"allow":{"type":"boolean","title":"Allow this call, once"}},"required":["allow"]}`
	changesForm = `{"type":"object","properties":{"allow":{"type":"boolean","title":"Keep these changes"}},"required":["allow"]}`
	// The choices name the host.
	connectionForm = `{"type":"object","properties":{"connection":{"type":"string","title":"This connection","enum":%s}},"required":["connection"]}`
	// To put back what the user may have written takes a choice too.
	unclearForm = `{"type":"object","properties":{"changes":{"type":"string","title":"These changes","enum":["keep","put back"]}},"required":["changes"]}`
)

// elicit has the client put an ask to its user.
func (g *gateway) elicit(ctx context.Context, request host.ApprovalRequest) (event.Approval, error) {
	client := g.client.Load()
	if client == nil || !showsForms(client.InitializeParams()) {
		return event.Approval{Outcome: event.Unavailable}, nil
	}
	if request.Command != "" {
		return g.elicitConnection(ctx, client, request)
	}
	form := callForm
	if request.Unclear {
		form = unclearForm
	} else if len(request.Files) > 0 {
		form = changesForm
	}
	answer, err := client.Elicit(ctx, &sdk.ElicitParams{Message: question(request), RequestedSchema: json.RawMessage(form)})
	if err != nil {
		return event.Approval{}, err
	}
	return event.Approval{Outcome: outcome(answer, request.Unclear), By: answeredBy}, nil
}

// elicitConnection asks about a connection, and adds the rule for its host if the user chooses that.
func (g *gateway) elicitConnection(ctx context.Context, client *sdk.ServerSession, request host.ApprovalRequest) (event.Approval, error) {
	q := render.AskAboutConnection(request)
	lines := []string{q.Title + "?", q.Command, q.Request, q.Warning}
	for _, finding := range request.Findings {
		lines = append(lines, finding.String())
	}
	choices := []string{q.Once}
	if len(request.Rules) > 0 {
		choices = append(choices, render.Line(q.Session), render.Line(q.Always))
		lines = append(lines, "rule to add: "+strings.Join(request.Rules, ", "))
	}
	form := fmt.Appendf(nil, connectionForm, plainjson.Must(slices.Concat(choices, []string{"Refuse"})))
	answer, err := client.Elicit(ctx, &sdk.ElicitParams{Message: safeLines(lines), RequestedSchema: json.RawMessage(form)})
	if err != nil {
		return event.Approval{}, err
	}
	chosen := slices.IndexFunc(choices, func(choice string) bool { return answer.Content["connection"] == choice })
	switch {
	case answer.Action == "cancel":
		return event.Approval{Outcome: event.ApprovalCancelled}, nil
	case answer.Action != "accept" || chosen < 0:
		return event.Approval{Outcome: event.Rejected, By: answeredBy}, nil
	case choices[chosen] != q.Once:
		for _, rule := range request.Rules {
			if err := g.session.Allow(ctx, rule, chosen == len(choices)-1); err != nil {
				return event.Approval{}, err
			}
		}
	}
	return event.Approval{Outcome: event.AllowedOnce, By: answeredBy}, nil
}

func outcome(answer *sdk.ElicitResult, unclear bool) event.Outcome {
	accepted := answer.Action == "accept"
	switch {
	case accepted && !unclear && answer.Content["allow"] == true, accepted && unclear && answer.Content["changes"] == "keep":
		return event.AllowedOnce
	case accepted && unclear && answer.Content["changes"] == "put back":
		return event.Rejected
	case unclear, answer.Action == "cancel":
		return event.ApprovalCancelled
	}
	return event.Rejected
}

func showsForms(client *sdk.InitializeParams) bool {
	if client == nil || client.Capabilities == nil {
		return false
	}
	modes := client.Capabilities.Elicitation
	return modes != nil && (modes.Form != nil || modes.URL == nil) // to name no mode is to take forms
}

// question shows exactly what would run or has been changed, and who asks.
func question(request host.ApprovalRequest) string {
	lines := []string{fmt.Sprintf("Allow %s?", request.Tool), string(request.Args)}
	switch {
	case request.Unclear:
		lines = []string{"Keep these changes? They were seen beside a job or a server, or after a crash, so they may be yours."}
	case len(request.Files) > 0:
		lines[0] = fmt.Sprintf("Keep these changes? %s has run, and made them without announcing them. If you do not, they are put back.", request.Tool)
	}
	if request.Caller != "application" && !request.Unclear {
		lines = append(lines, "It is a call of "+cmp.Or(request.Caller, "the agent "+request.Agent)+".")
	}
	for _, finding := range request.Findings {
		if !finding.Audit && (finding.Verdict == event.Ask || finding.Rewrote || request.Unclear) {
			lines = append(lines, finding.String())
		}
	}
	return safeLines(append(lines, fileLines(request.Files)...))
}

// safeLines joins those that are not empty, and keeps each on one line.
func safeLines(lines []string) string {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	for i, line := range lines {
		lines[i] = render.Line(line)
	}
	return strings.Join(lines, "\n")
}

// fileLines names the first files, and then shows the start of their diffs.
func fileLines(files []event.ChangedFile) (lines []string) {
	const maxFiles, maxLines, maxWidth = 20, 80, 200
	var diffs []string
	for _, f := range files[:min(len(files), maxFiles)] {
		lines = append(lines, changes.Summary(f))
		for line := range strings.Lines(f.Diff) {
			diffs = append(diffs, "  "+clip.Chars(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "), maxWidth))
		}
	}
	if len(files) > maxFiles {
		lines = append(lines, "and "+render.Count(len(files)-maxFiles, "more file"))
	}
	if len(diffs) > maxLines {
		diffs = append(diffs[:maxLines], "and "+render.Count(len(diffs)-maxLines, "more line"))
	}
	return append(lines, diffs...)
}
