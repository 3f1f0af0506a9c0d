package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	var view sdk.ToolCallUpdate
	call := event.ToolCall{ID: r.CallID, Tool: r.Tool, Args: r.Args, Caller: r.Caller}
	forSession, forGood := strings.Join(r.Rules, " and ")+" for this session", strings.Join(r.Rules, " and ")+" in every workspace, and save it"
	yes, session, always, no := "Allow once", "Allow "+forSession, "Allow "+forGood, "Reject"
	switch {
	case len(r.Files) > 0:
		yes, session, always, no = "Keep the changes", "Keep them, and allow "+forSession, "Keep them, and allow "+forGood, "Put them back"
		view = s.thread.presentChanges(r)
	case r.Command != "":
		q := render.AskAboutConnection(r)
		yes, session, always = q.Once, q.Session, q.Always
		call.Unmetered = true
		view = s.thread.present(r.Session, call, nil, connectionDetails(r, q)...)
	default:
		view = s.thread.present(r.Session, call, diff(r.Change), approvalDetails(r)...)
	}
	options := []sdk.PermissionOption{{OptionId: allowOnce, Kind: sdk.PermissionOptionKindAllowOnce, Name: yes}}
	if len(r.Rules) > 0 {
		options = append(options,
			sdk.PermissionOption{OptionId: allowSession, Kind: sdk.PermissionOptionKindAllowAlways, Name: render.Line(session)},
			sdk.PermissionOption{OptionId: allowSave, Kind: sdk.PermissionOptionKindAllowAlways, Name: render.Line(always)})
	}
	options = append(options, sdk.PermissionOption{OptionId: reject, Kind: sdk.PermissionOptionKindRejectOnce, Name: no})

	chosen, err := s.choose(ctx, view, options)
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
	if render.CannotBeUndone(r.Findings) {
		content = append(content, paragraph("**If you allow this call, it cannot be undone.**"))
	}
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

// connectionDetails names the command that waits for a connection, and the rule that would be added.
func connectionDetails(r host.ApprovalRequest, q render.ConnectionQuestion) []sdk.ToolCallContent {
	content := []sdk.ToolCallContent{paragraph(literal(q.Title + "?"))}
	if q.Command != "" {
		content = append(content, paragraph(fenced(q.Command)))
	}
	remarks := []string{q.Request, q.Warning}
	for _, f := range r.Findings {
		remarks = append(remarks, f.String())
	}
	for _, rule := range r.Rules {
		remarks = append(remarks, "rule to add: "+rule)
	}
	for _, text := range remarks {
		if text != "" {
			content = append(content, paragraph(literal(text)))
		}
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

// The tools that put something to the user.
const (
	questionTool = "ask_user_question"
	planTool     = "submit_plan"
)

// ask is the session's asker. An editor with no forms gets permission requests.
func (s *session) ask(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	if s.forms {
		return s.askInForm(ctx, r)
	}
	if slices.ContainsFunc(r.Questions, func(q host.Question) bool { return len(q.Options) == 0 || q.MultiSelect }) {
		return nil, errors.New("this editor can only show a choice of one among options")
	}
	var answers []host.Answer
	for _, q := range r.Questions {
		var options []sdk.PermissionOption
		for i, label := range labels(q) {
			option := sdk.PermissionOption{OptionId: sdk.PermissionOptionId(strconv.Itoa(i)), Kind: sdk.PermissionOptionKindAllowOnce, Name: label}
			if r.Plan != "" && i > 0 {
				option.Kind = sdk.PermissionOptionKindRejectOnce
			}
			options = append(options, option)
		}
		if r.Plan == "" {
			options = append(options, sdk.PermissionOption{OptionId: reject, Kind: sdk.PermissionOptionKindRejectOnce, Name: "Skip"})
		}
		call := s.presentQuestion(r)
		call.Title = sdk.PatchSet(render.Line(q.Question))
		chosen, err := s.choose(ctx, call, options)
		if err != nil || chosen == "" {
			return answers, err
		}
		if i, err := strconv.Atoi(string(chosen)); err == nil {
			answers = append(answers, host.Answer{ID: q.ID, Selected: q.Options[i : i+1]})
		}
	}
	return answers, nil
}

// presentQuestion shows the asking call, with its plan if it has one.
func (s *session) presentQuestion(r host.QuestionRequest) sdk.ToolCallUpdate {
	if r.Plan == "" {
		return s.thread.present(r.Session, event.ToolCall{ID: r.CallID, Tool: questionTool}, nil)
	}
	return s.thread.present(r.Session, event.ToolCall{ID: r.CallID, Tool: planTool}, []sdk.ToolCallContent{paragraph(render.Text(r.Plan))})
}

func labels(q host.Question) (labels []string) {
	for _, option := range q.Options {
		labels = append(labels, render.Line(option))
	}
	return labels
}

// fields names a question's two fields. Editors sort them by name.
func fields(i int) (choice, text string) {
	return fmt.Sprintf("q%d", i+1), fmt.Sprintf("q%d_text", i+1)
}

func (s *session) askInForm(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	message := "The agent has a question."
	if r.Plan != "" {
		message = render.Text(r.Plan)
	} else if r.Agent != "" {
		message = "The agent " + render.Line(r.Agent) + " has a question."
	}
	response, err := s.thread.conn.CreateElicitation(ctx, sdk.CreateElicitationRequest{Form: &sdk.CreateElicitationForm{
		Message: message, RequestedSchema: form(r.Questions),
		Session: &sdk.ElicitationSessionScope{SessionId: sdk.SessionId(s.ID()), ToolCallId: new(s.presentQuestion(r).ToolCallId)},
	}})
	if err != nil || response.Accept == nil {
		return nil, err
	}
	answers := make([]host.Answer, len(r.Questions))
	for i, q := range r.Questions {
		choice, text := fields(i)
		answers[i] = host.Answer{ID: q.ID, Text: strings.Join(fieldValues(response.Accept.Content[text]), " ")}
		for _, label := range fieldValues(response.Accept.Content[choice]) {
			at := slices.Index(labels(q), label)
			if at < 0 {
				return nil, fmt.Errorf("the editor chose %.80q, which was not offered", label)
			}
			answers[i].Selected = append(answers[i].Selected, q.Options[at])
		}
	}
	return answers, nil
}

// form has a field for each question's options, and one for the user's own words.
func form(questions []host.Question) sdk.ElicitationSchema {
	properties := map[string]sdk.ElicitationPropertySchema{}
	for i, q := range questions {
		choice, text := fields(i)
		title, ownWords := new(render.Line(q.Question)), new("Or in your own words")
		switch {
		case len(q.Options) == 0:
			ownWords = title
		case q.MultiSelect:
			properties[choice] = sdk.ElicitationPropertySchema{Array: &sdk.ElicitationPropertySchemaArray{
				Title: title, Items: sdk.MultiSelectItems{String: &sdk.MultiSelectItemsString{Enum: labels(q)}},
			}}
		default:
			properties[choice] = sdk.ElicitationPropertySchema{String: &sdk.ElicitationPropertySchemaString{Title: title, Enum: labels(q)}}
		}
		properties[text] = sdk.ElicitationPropertySchema{String: &sdk.ElicitationPropertySchemaString{Title: ownWords}}
	}
	return sdk.ElicitationSchema{Type: sdk.ElicitationSchemaTypeObject, Properties: properties}
}

// fieldValues returns what the user put in a field.
func fieldValues(value sdk.ElicitationContentValue) []string {
	switch {
	case value.StringArray != nil:
		return *value.StringArray
	case value.String != nil && *value.String != "":
		return []string{string(*value.String)}
	}
	return nil
}
