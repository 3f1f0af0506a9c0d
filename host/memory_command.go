package host

import (
	"context"
	"errors"
	"strings"

	"github.com/bridle/bridle/internal/context/memory"
)

const memoryUsage = "Type /memory activate ID [EVIDENCE], forget ID, add TEXT, or supersede ID TEXT"

func memoryCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	const reviewed = "reviewed with /memory"
	if err := memory.OutsideAgent(); err != nil {
		return say("", err)
	}
	m := s.memoryAs(memory.Person)
	verb, rest := firstWord(args)
	id, text := firstWord(rest)
	switch {
	case args == "" || args == "list":
		records, err := m.List(ctx)
		return say(describeMemory(records), err)
	case verb == "add" && rest != "":
		r, err := m.Propose(ctx, rest)
		if r.State == memory.Active {
			return say("That is already remembered, as "+r.ID+".", nil)
		}
		return say("It is a candidate. To have it recalled, type /memory activate "+r.ID, err)
	case verb == "activate" && id != "":
		if text == "" {
			text = reviewed
		}
		return say(id+" is active, from the next turn on.", m.Activate(ctx, id, text))
	case verb == "supersede" && text != "":
		r, err := m.Supersede(ctx, id, text, reviewed)
		return say(r.ID+" is active in the place of "+id+".", err)
	case verb == "forget" && id != "" && text == "":
		return say(id+" is forgotten. The journals of the sessions that saw it keep its text.", m.Forget(ctx, id))
	}
	return say("", errors.New("/memory alone lists what is remembered. "+memoryUsage))
}

// describeMemory ends with the candidates, which the person is to review. A text
// is shown whole and on one line, so that it can neither hide a part nor pass for two.
func describeMemory(records []MemoryRecord) string {
	var rows []string
	for _, state := range []string{memory.Active, memory.Candidate} {
		for _, r := range records {
			if r.State == state {
				rows = append(rows, r.ID+"\t"+r.State+"\t"+r.By+"\t"+strings.Join(strings.Fields(r.Text), " "))
			}
		}
	}
	if len(rows) == 0 {
		return "Nothing is remembered here yet. Ask the agent to remember something, or type /memory add TEXT."
	}
	return table(rows) + "\n" + memoryUsage
}
