package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

const toolName = "remember"

// Session is a session's use of its memory.
type Session struct {
	feature.Parts
	Own Memory
	// Off says that the model is given no memories, and that neither it nor a guest
	// can propose one. People and the application still can.
	Off bool

	// offered holds the IDs of the latest matches.
	offered []string
}

// Feature recalls memories, and has the remember tool and /memory.
func (s *Session) Feature() feature.Feature {
	f := feature.Feature{Reserves: []string{toolName}, Commands: []feature.Command{{
		Name: "memory", Usage: "[add TEXT | activate ID | forget ID]", Description: "Review what is remembered", Safe: true, Run: s.command,
	}}}
	if !s.Off {
		const description = "Propose one lasting fact or preference for later sessions. The user reviews it first."
		f.Tools = []*gate.Tool{gate.BuiltIn(toolName, description, gate.Traits{}, s.planRemember)}
		f.Sources = []feature.Source{{Name: "memory", Provide: s.provide, Given: s.given}}
	}
	return f
}

// Actor returns who makes a change through the session.
func (s *Session) Actor(by string) Actor { return Actor{By: by, Session: s.Log.ID()} }

// judgingKey marks the context of a pre_memory_write hook.
type judgingKey struct{}

// CheckText asks the session's hooks about a new text.
func (s *Session) CheckText(ctx context.Context, by, text string) error {
	text, err := Clean(text)
	if err != nil {
		return err
	}
	if ctx.Value(judgingKey{}) != nil {
		return errors.New("a hook cannot propose a memory while it judges one")
	}
	return s.Consent(context.WithValue(ctx, judgingKey{}, true), abi.Hook{Event: abi.PreMemoryWrite, Source: by, Text: text})
}

func (s *Session) propose(ctx context.Context, by, text string) (Record, error) {
	if err := s.CheckText(ctx, by, text); err != nil {
		return Record{}, err
	}
	return s.Own.Propose(ctx, s.Actor(by), text)
}

type rememberArgs struct {
	Text string `json:"text"`
}

func (s *Session) planRemember(_ *rule.Set, args rememberArgs) (gate.Plan, error) {
	_, err := Clean(args.Text)
	return gate.TextPlan(func(ctx context.Context) (string, error) {
		by := "model"
		if caller := gate.Current(ctx).Caller; caller != "" {
			by = "call by " + caller
		}
		r, err := s.propose(ctx, by, args.Text)
		if r.State == Active {
			return "That is already remembered, as " + r.ID + ".", nil
		}
		return "Proposed as candidate " + r.ID + ". It is recalled only once the user activates it, with /memory or bridle memory.", err
	}), err
}

// ProposeFor serves a guest's memory.propose. A hook can ask nobody, so the
// rules must allow the remember tool outright.
func (s *Session) ProposeFor(ctx context.Context, name, text string) (id string, err error) {
	if s.Off {
		return "", guest.Refuse("the recipe has turned memory off")
	}
	if finding := s.Rules().JudgeAny(toolName, nil); finding.Verdict != event.Allow {
		return "", guest.Refuse(fmt.Sprintf("the rules do not allow %s: %s", toolName, finding))
	}
	r, err := s.propose(ctx, "guest "+name, text)
	if errors.Is(err, hook.ErrBlocked) {
		return "", guest.Refuse(err.Error())
	}
	return r.ID, err
}

// provide gives the best matches, and withdraws what is no longer active.
func (s *Session) provide(ctx context.Context, query string, shown []string) (items []abi.Item, err error) {
	lapsed, err := s.Own.Lapsed(ctx, shown)
	if err != nil {
		return nil, err
	}
	for _, id := range lapsed {
		items = append(items, abi.Item{ID: id})
	}
	limits := s.Recipe.Context.Providers
	matches, err := s.Own.Recall(ctx, query, min(limits.Items, limits.SourceItems))
	s.offered = nil
	for _, m := range matches {
		// A person vouched for each, so even the weakest match ranks in the upper half.
		items = append(items, abi.Item{ID: m.ID, Text: m.Text, Relevance: 0.5 + 0.4*m.Score/matches[0].Score})
		s.offered = append(s.offered, m.ID)
	}
	return items, err
}

// given audits the records before the model can see them.
func (s *Session) given(ctx context.Context, ids []string) error {
	if slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(s.offered, id) }) {
		ids = s.offered // a hook has rewritten an ID, so it could be any of them
	}
	if err := s.Own.Given(ctx, s.Log.ID(), ids); err != nil {
		return fmt.Errorf("audit the recalled memories: %w", err)
	}
	for _, id := range ids {
		if _, err := s.Hooks.Fire(ctx, abi.Hook{Event: abi.MemoryRecall, Source: id}); err != nil {
			return err
		}
	}
	return nil
}

const usage = "Type /memory activate ID [EVIDENCE], forget ID, add TEXT, or supersede ID TEXT"

func (s *Session) command(ctx context.Context, args string) (feature.Reply, error) {
	const reviewed = "reviewed with /memory"
	if err := OutsideAgent(); err != nil {
		return feature.Reply{}, err
	}
	person := s.Actor(Person)
	verb, rest := feature.FirstWord(args)
	id, text := feature.FirstWord(rest)
	switch {
	case args == "" || args == "list":
		records, err := s.Own.List(ctx)
		return feature.Reply{Text: describe(records)}, err
	case verb == "add" && rest != "":
		r, err := s.propose(ctx, Person, rest)
		if r.State == Active {
			return feature.Reply{Text: "That is already remembered, as " + r.ID + "."}, nil
		}
		return feature.Reply{Text: "It is a candidate. To have it recalled, type /memory activate " + r.ID}, err
	case verb == "activate" && id != "":
		return feature.Reply{Text: id + " is active, from the next turn on."}, s.Own.Activate(ctx, person, id, cmp.Or(text, reviewed))
	case verb == "supersede" && text != "":
		if err := s.CheckText(ctx, Person, text); err != nil {
			return feature.Reply{}, err
		}
		r, err := s.Own.Supersede(ctx, person, id, text, reviewed)
		return feature.Reply{Text: r.ID + " is active in the place of " + id + "."}, err
	case verb == "forget" && id != "" && text == "":
		return feature.Reply{Text: id + " is forgotten. The journals of the sessions that saw it keep its text."}, s.Own.Forget(ctx, person, id)
	}
	return feature.Reply{}, errors.New("/memory alone lists what is remembered. " + usage)
}

// describe ends with the candidates, which the person is to review. A text
// is shown whole and on one line, so that it can neither hide a part nor pass for two.
func describe(records []Record) string {
	var rows []string
	for _, state := range []string{Active, Candidate} {
		for _, r := range records {
			if r.State == state {
				rows = append(rows, r.ID+"\t"+r.State+"\t"+r.By+"\t"+strings.Join(strings.Fields(r.Text), " "))
			}
		}
	}
	if len(rows) == 0 {
		return "Nothing is remembered here yet. Ask the agent to remember something, or type /memory add TEXT."
	}
	return feature.Table(rows) + "\n" + usage
}
