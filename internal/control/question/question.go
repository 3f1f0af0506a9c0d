// Package question puts the model's questions to a person.
package question

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

// Question is as package host describes it.
type Question struct {
	ID          string   `json:"id"`
	Question    string   `json:"question" minLength:"1"`
	Options     []string `json:"options,omitempty" maxItems:"20"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// Answer answers the question with the same ID.
type Answer struct {
	ID       string
	Selected []string
	Text     string
}

// Person is whoever answers a session's questions.
type Person struct {
	// Answer is nil if nobody is there. If plan is set, the one question is about that.
	Answer func(ctx context.Context, plan string, questions []Question) ([]Answer, error)
	Log    *journal.Log
}

var (
	errNobody    = errors.New("nobody is there to answer")
	errWithdrawn = errors.New("the question was cancelled before the user answered")
)

// Feature has the tool with which the model asks.
func Feature(person Person) feature.Feature {
	const description = "Ask the user, when a choice is theirs and you cannot find it out. They can always answer in their own words."
	// It counts as reading, so that the reads beside it do not wait for the person.
	return feature.Feature{Tools: []*gate.Tool{gate.BuiltIn("ask_user_question", description, gate.Traits{ReadOnly: true}, person.plan)}}
}

type arguments struct {
	Questions []Question `json:"questions" minItems:"1" maxItems:"8"`
}

func (p Person) plan(_ *rule.Set, args arguments) (gate.Plan, error) {
	for i, q := range args.Questions {
		if slices.ContainsFunc(args.Questions[:i], func(other Question) bool { return other.ID == q.ID }) {
			return gate.Plan{}, fmt.Errorf("two questions have the id %.40q", q.ID)
		}
	}
	return gate.TextPlan(func(ctx context.Context) (string, error) {
		answers, err := p.Ask(ctx, "", args.Questions)
		if errors.Is(err, errWithdrawn) {
			return "", err
		} else if err != nil {
			return "", fmt.Errorf("%w; go on with your best judgment, and say what you assumed", err)
		}
		var lines []string
		for _, a := range answers {
			lines = append(lines, a.ID+": "+a.ForModel())
		}
		return strings.Join(lines, "\n"), nil
	}), nil
}

// ForModel returns the answer as the model reads it.
func (a Answer) ForModel() string {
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

// Ask returns one valid answer for each question, in order.
func (p Person) Ask(ctx context.Context, plan string, questions []Question) ([]Answer, error) {
	if p.Answer == nil {
		return nil, errNobody
	}
	// Whoever is asked should already see the events that led here.
	if err := p.Log.Sync(); err != nil {
		return nil, err
	}
	given, err := safecall.Call(ctx, func() ([]Answer, error) { return p.Answer(ctx, plan, questions) })
	if ctx.Err() != nil {
		return nil, errWithdrawn
	} else if err != nil {
		return nil, fmt.Errorf("the user could not be asked: %w", err)
	}
	answers := make([]Answer, len(questions))
	for i, q := range questions {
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
