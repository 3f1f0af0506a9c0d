package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// The options of a permission request.
const (
	allowOnce    = "allow-once"
	allowSession = "allow-session"
	allowSave    = "allow-save"
	reject       = "reject"
)

// approve is the session's approver. Only a choice among the options that allow is a yes.
func (s *session) approve(ctx context.Context, r host.ApprovalRequest) (event.Approval, error) {
	options := []sdk.PermissionOption{{OptionId: allowOnce, Kind: sdk.PermissionOptionKindAllowOnce, Name: "Allow once"}}
	if len(r.Rules) > 0 {
		allow := render.Line("Allow " + strings.Join(r.Rules, " and "))
		options = append(options,
			sdk.PermissionOption{OptionId: allowSession, Kind: sdk.PermissionOptionKindAllowAlways, Name: allow + " for this session"},
			sdk.PermissionOption{OptionId: allowSave, Kind: sdk.PermissionOptionKindAllowAlways, Name: allow + " in every workspace, and save it"})
	}
	options = append(options, sdk.PermissionOption{OptionId: reject, Kind: sdk.PermissionOptionKindRejectOnce, Name: "Reject"})

	call := event.ToolCall{ID: r.CallID, Tool: r.Tool, Args: r.Args, Caller: r.Caller}
	chosen, err := s.choose(ctx, s.thread.present(r.Session, call, diff(r.Change), approvalDetails(r)...), options)
	if err != nil {
		return event.Approval{}, err
	}
	switch chosen {
	case allowSession, allowSave:
		for _, rule := range r.Rules {
			if err := s.Allow(ctx, rule, chosen == allowSave); err != nil {
				return event.Approval{}, err
			}
		}
		fallthrough
	case allowOnce:
		return event.Approval{Outcome: event.AllowedOnce, By: "the user"}, nil
	case reject:
		return event.Approval{Outcome: event.Rejected, By: "the user"}, nil
	}
	return event.Approval{Outcome: event.ApprovalCancelled}, nil
}

// approvalDetails says who asks and what a hook changed, and gives in full what a title may cut short.
func approvalDetails(r host.ApprovalRequest) (content []sdk.ToolCallContent) {
	for _, f := range r.Findings {
		content = append(content, paragraph(literal(f.String())))
	}
	if r.Original != nil {
		content = append(content, paragraph("Before a hook rewrote it:\n"+arguments(r.Original)))
	}
	var edit struct {
		All bool `json:"replace_all"`
	}
	_ = json.Unmarshal(r.Args, &edit) // other tools have other arguments
	// A diff shows one passage, however often an edit replaces it.
	if r.Original != nil || r.Change == nil || edit.All {
		content = append(content, paragraph("What would run:\n"+arguments(r.Args)))
	}
	return content
}

// arguments shows JSON with nothing left out.
func arguments(args json.RawMessage) string {
	var line, indented bytes.Buffer
	if render.JSON(&line, args) != nil || json.Indent(&indented, line.Bytes(), "", "  ") != nil {
		return fence(render.Line(string(args)))
	}
	return fence(indented.String())
}

// choose returns the option that the user chose, or "" if the editor withdrew the question.
func (s *session) choose(ctx context.Context, call sdk.ToolCallUpdate, options []sdk.PermissionOption) (sdk.PermissionOptionId, error) {
	response, err := s.thread.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: sdk.SessionId(s.ID()), ToolCall: call, Options: options})
	selected := response.Outcome.Selected
	switch {
	case err != nil:
		return "", fmt.Errorf("the editor gave no answer: %w", err)
	case selected == nil:
		return "", nil
	case !slices.ContainsFunc(options, func(o sdk.PermissionOption) bool { return o.OptionId == selected.OptionId }):
		return "", fmt.Errorf("the editor chose %.80q, which was not offered", selected.OptionId)
	}
	return selected.OptionId, nil
}
