package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

// Asker puts the model's questions to a person, and returns their answers. A
// question that it leaves out is declined. Only the asking call waits for it, so
// it may be called while an approver, or another asker, is waiting.
type Asker func(context.Context, QuestionRequest) ([]Answer, error)

// QuestionRequest is one call's questions.
type QuestionRequest struct {
	Session string
	// Agent names the sub-agent whose session it is, if it is one.
	Agent  string
	CallID string
	// Plan, if set, is the plan in Markdown that the one question is about.
	Plan      string
	Questions []Question
}

// Question can be answered with its options, with free text, or with both.
type Question struct {
	ID          string   `json:"id"`
	Question    string   `json:"question"`
	Options     []string `json:"options,omitempty"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// Answer answers the question with the same ID.
type Answer struct {
	ID string `json:"id"`
	// Selected holds the options that were chosen: at most one, unless the
	// question is MultiSelect.
	Selected []string `json:"selected,omitempty"`
	Text     string   `json:"text,omitempty"`
}

var (
	errNobody    = errors.New("nobody is there to answer")
	errWithdrawn = errors.New("the question was cancelled before the user answered")
)

var questionSpec = abi.ToolSpec{
	Name:        agent.QuestionTool,
	Description: "Ask the user, when a choice is theirs and you cannot find it out. They can always answer in their own words.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"questions":{"type":"array","minItems":1,"maxItems":8,"items":{
		"type":"object","properties":{"id":{"type":"string"},"question":{"type":"string","minLength":1},
		"options":{"type":"array","maxItems":20,"items":{"type":"string"}},"multi_select":{"type":"boolean"}},
		"required":["id","question"],"additionalProperties":false}}},"required":["questions"],"additionalProperties":false}`),
}

// questionTool counts as reading, so that the reads beside it do not wait for the person.
var questionTool = gate.MustTool(questionSpec, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args struct{ Questions []Question }) (gate.Plan, error) {
	for i, q := range args.Questions {
		if slices.ContainsFunc(args.Questions[:i], func(other Question) bool { return other.ID == q.ID }) {
			return gate.Plan{}, fmt.Errorf("two questions have the id %.40q", q.ID)
		}
	}
	return sessionPlan(func(ctx context.Context, s *Session) (string, error) {
		answers, err := s.ask(ctx, QuestionRequest{Questions: args.Questions})
		if errors.Is(err, errWithdrawn) {
			return "", err
		} else if err != nil {
			return "", fmt.Errorf("%w; go on with your best judgment, and say what you assumed", err)
		}
		var lines []string
		for _, a := range answers {
			lines = append(lines, a.ID+": "+a.forModel())
		}
		return strings.Join(lines, "\n"), nil
	}), nil
})

// forModel returns the answer as the model reads it.
func (a Answer) forModel() string {
	var parts []string
	if len(a.Selected) > 0 {
		parts = append(parts, fmt.Sprintf("the user chose %q", a.Selected))
	}
	if a.Text != "" {
		parts = append(parts, "the user wrote: "+a.Text)
	}
	if len(parts) == 0 {
		return "the user declined to answer"
	}
	return strings.Join(parts, "; ")
}

// ask returns one valid answer for each question, in order.
func (s *Session) ask(ctx context.Context, request QuestionRequest) ([]Answer, error) {
	if s.opts.Asker == nil {
		return nil, errNobody
	}
	// Whoever is asked should already see the events that led here.
	if err := s.log.Sync(); err != nil {
		return nil, err
	}
	request.Session, request.Agent, request.CallID = s.ID(), s.agent.Name, gate.Current(ctx).ID
	given, err := safecall.Call(ctx, func() ([]Answer, error) { return s.opts.Asker(ctx, request) })
	if ctx.Err() != nil {
		return nil, errWithdrawn
	} else if err != nil {
		return nil, fmt.Errorf("the user could not be asked: %w", err)
	}
	answers := make([]Answer, len(request.Questions))
	for i, q := range request.Questions {
		answers[i].ID = q.ID
		if at := slices.IndexFunc(given, func(a Answer) bool { return a.ID == q.ID }); at >= 0 {
			answers[i] = given[at]
		}
		chosen := answers[i].Selected
		if len(chosen) > 1 && !q.MultiSelect || slices.ContainsFunc(chosen, func(o string) bool { return !slices.Contains(q.Options, o) }) {
			return nil, fmt.Errorf("the answer to %q does not fit its options", q.ID)
		}
	}
	return answers, nil
}
