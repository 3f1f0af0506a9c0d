package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/checkpoint"
)

// restriction limits the arguments that a client may give a command.
type restriction struct {
	// allowed is the one argument that is accepted, if any.
	allowed string
	reason  string
}

// A client gets only the commands that are marked safe, and these with few arguments.
var restrictions = map[string]restriction{
	"model":       {reason: "the recipe names the model; start a session with another of the recipes in GET /v1/catalog"},
	"permissions": {allowed: "read-only", reason: "a client can only tighten, with /permissions read-only; the operator's recipe decides what is allowed"},
}

// answer acts on a message that came during t, which is nil between turns.
func (h *holder) answer(ctx context.Context, t *turn, m store.Message) {
	var reply store.Reply
	switch {
	case m.Command != "":
		reply = h.command(ctx, t, m.Command)
	case m.History.Action != "":
		reply = h.history(ctx, t, m.History)
	case !m.Close:
		reply = replyTo(host.CommandResult{}, h.steer(ctx, t, m.Steer))
	}
	if err := h.Store.Reply(context.WithoutCancel(ctx), h.id, m.ID, reply); err != nil {
		h.Log.Warn("a reply is lost", "session", h.id, "error", err)
	}
}

// waits reports whether a message cannot overlap with a turn.
func (h *holder) waits(m store.Message) bool {
	c, _ := h.findCommand(m.Command)
	return c.Waits || m.History.Action.Waits()
}

func (h *holder) steer(ctx context.Context, t *turn, text string) error {
	if t == nil {
		return host.ErrIdle
	}
	select {
	case <-t.prompted:
	case <-t.done:
	}
	return h.session.Steer(ctx, text)
}

func (h *holder) command(ctx context.Context, t *turn, line string) store.Reply {
	c, args := h.findCommand(line)
	limit, restricted := restrictions[c.Name]
	switch {
	case c.Switches:
		return store.Reply{
			Refusal: store.Forbidden,
			Text:    "/" + c.Name + " is not offered here; POST /v1/sessions starts a session, and GET /v1/sessions lists yours, which take turns at any time",
		}
	case restricted && args != "" && args != limit.allowed:
		return store.Reply{Refusal: store.Forbidden, Text: limit.reason}
	case c.Waits && t != nil:
		return store.Reply{Refusal: store.Untimely, Text: "a turn is running; send /" + c.Name + " when it has ended"}
	case c.Name == "help":
		return store.Reply{Text: h.help()}
	case !c.Safe && !restricted:
		return store.Reply{Refusal: store.Invalid, Text: fmt.Sprintf("there is no command %.80s; /help lists them", strings.Fields(line)[0])}
	}
	return replyTo(h.session.Command(ctx, line))
}

// findCommand returns the command that a line names, or the zero value, and its arguments.
func (h *holder) findCommand(line string) (_ host.Command, args string) {
	name, args, _ := strings.Cut(strings.Join(strings.Fields(line), " "), " ")
	for _, c := range h.commands {
		if strings.EqualFold("/"+c.Name, name) {
			return c, args
		}
	}
	return host.Command{}, args
}

// help lists the commands as a client may use them.
func (h *holder) help() string {
	var lines []string
	for _, c := range h.commands {
		limit, restricted := restrictions[c.Name]
		if restricted {
			c.Usage = strings.TrimSuffix("["+limit.allowed+"]", "[]")
		}
		if c.Safe || restricted {
			lines = append(lines, strings.TrimSpace("/"+c.Name+" "+c.Usage))
		}
	}
	return strings.Join(lines, "\n")
}

func replyTo(result host.CommandResult, err error) store.Reply {
	switch {
	case err == nil:
		return store.Reply{Text: result.Text, Prompt: result.Prompt}
	case errors.Is(err, host.ErrIdle):
		return store.Reply{Refusal: store.Untimely, Text: "no turn is running; send the text as a turn"}
	case errors.Is(err, host.ErrNothingToUndo):
		return store.Reply{Refusal: store.Untimely, Text: err.Error()}
	case errors.Is(err, checkpoint.ErrMissing):
		return store.Reply{
			Refusal: store.Untimely,
			Text:    "nothing was done, since the checkpoints are not on the machine that has the session now: another worker ran the turn, or they have expired; the workspace/change events have each command's diff",
		}
	case errors.Is(err, host.ErrBlocked):
		return store.Reply{Refusal: store.Forbidden, Text: err.Error()}
	}
	return store.Reply{Refusal: store.Invalid, Text: err.Error()}
}

func (h *holder) approve(ctx context.Context, r host.ApprovalRequest) (event.Approval, error) {
	if r.Escapes && !h.approveEscapes {
		if r.Unclear { // a rejection would put back what a person may have written
			return event.Approval{Outcome: event.Unavailable}, nil
		}
		return event.Approval{
			Outcome: event.Rejected, By: "the server",
			Reason: "a client cannot approve leaving the sandbox or the workspace, connecting to localhost or an IP address, or touching a guarded file; " +
				"stay within them, or ask the operator for a rule or for approve_escapes",
		}, nil
	}
	// A rule that names a host also opens the private addresses behind that name.
	var rules []string
	if r.Command != "" && h.approveEscapes {
		rules = r.Rules
	}
	answer, err := await(ctx, h, store.Approval{
		Waiting: store.NewWaiting(r.CallID, r.Agent, h.Catalog.Limits.AnswerTimeout),
		Tool:    r.Tool, Args: r.Args, Original: r.Original, Effects: r.Effects, Findings: r.Findings,
		Files: r.Files, Unclear: r.Unclear, Command: r.Command, Rules: rules,
	})
	if answer == nil {
		return event.Approval{Outcome: event.Unavailable}, err
	}
	if answer.ForSession {
		for _, rule := range rules {
			if err := h.session.Allow(ctx, rule, false); err != nil {
				return event.Approval{}, err
			}
		}
	}
	return answer.Approval, nil
}

func (h *holder) ask(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	timeout := h.Catalog.Limits.AnswerTimeout
	answer, err := await(ctx, h, store.Questions{Waiting: store.NewWaiting(r.CallID, r.Agent, timeout), Plan: r.Plan, Questions: r.Questions})
	if err != nil {
		return nil, err
	} else if answer == nil {
		return nil, fmt.Errorf("nobody answered within %s", timeout)
	}
	return answer.Answers, nil
}

// await shows a request to the client, and returns the answer, or nil if none comes in time.
func await[R store.Request](ctx context.Context, h *holder, request R) (*store.Answer, error) {
	woken, stop := h.Store.Hub.Watch(store.Topic{Kind: store.Work, Session: h.id})
	defer stop()
	wait, detached := request.Wait(), context.WithoutCancel(ctx)
	if err := store.Ask(detached, h.Store, h.id, request); err != nil {
		return nil, err
	}
	h.Counts.Waiting.Add(1)
	defer h.Counts.Waiting.Add(-1)
	expired := time.After(time.Until(wait.Expires))
	for over := false; !over; {
		over = true
		select {
		case <-woken:
			over, _ = h.Store.Answered(ctx, h.id, wait.ID) // after a failure, the next wake-up or the timeout reads it
		case <-expired:
		case <-ctx.Done():
		case <-h.draining: // a drain does not wait for a person
			if t := h.turn.Load(); t != nil {
				t.cancel(host.ErrHandover)
			}
		}
	}
	return h.Store.Withdraw(detached, h.id, wait.ID)
}
