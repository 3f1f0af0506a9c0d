package memory

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/bridle/bridle/internal/loop/feature"
)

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
