package acp

import (
	"context"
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
