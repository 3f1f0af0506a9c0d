package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
)

// commands are those that a client may run. Any other is refused, so that a
// new one reaches no client until it is listed here.
var commands = []struct{ Name, Usage string }{
	{"goal", "[TEXT | clear]"},
	{"plan", "[TASK | off]"},
	{"compact", ""},
	{"feedback", "TEXT"},
	{"permissions", "[read-only]"},
	{"context", ""},
	{"memory", "[add TEXT | activate ID | forget ID]"},
	{"model", ""},
}

// answer acts on a message that came during t, which is nil between turns.
func (h *holder) answer(ctx context.Context, t *turn, m store.Message) {
	var reply store.Reply
	if m.Command != "" {
		reply = h.command(ctx, t, m.Command)
	} else if !m.Close {
		reply = replyTo(host.CommandResult{}, h.steer(ctx, t, m.Steer))
	}
	if err := h.Store.Reply(context.WithoutCancel(ctx), h.id, m.ID, reply); err != nil {
		h.Log.Warn("a reply is lost", "session", h.id, "error", err)
	}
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
	name, args := splitCommand(line)
	forbid := func(why string) store.Reply { return store.Reply{Refusal: store.Forbidden, Text: why} }
	switch {
	case name == "new":
		return forbid("/new is not offered here; POST /v1/sessions starts a session")
	case name == "resume":
		return forbid("/resume is not offered here; GET /v1/sessions lists your sessions, and each takes turns at any time")
	case name == "model" && args != "":
		return forbid("the recipe names the model; start a session with another of the recipes in GET /v1/catalog")
	case name == "permissions" && args != "" && args != "read-only":
		return forbid("a client can only tighten, with /permissions read-only; the operator's recipe decides what is allowed")
	case name == "compact" && t != nil:
		return store.Reply{Refusal: store.Untimely, Text: "a turn is running; send /compact when it has ended"}
	}
	var usages []string
	for _, c := range commands {
		if c.Name == name {
			return replyTo(h.session.Command(ctx, line))
		}
		usages = append(usages, strings.TrimSpace("/"+c.Name+" "+c.Usage))
	}
	if name == "help" {
		return store.Reply{Text: strings.Join(usages, "\n")}
	}
	return store.Reply{Refusal: store.Invalid, Text: fmt.Sprintf("there is no command /%.80s; /help lists them", name)}
}

func splitCommand(line string) (name, args string) {
	name, args, _ = strings.Cut(strings.Join(strings.Fields(line), " "), " ")
	return strings.ToLower(strings.TrimPrefix(name, "/")), args
}

func compacts(m store.Message) bool {
	name, _ := splitCommand(m.Command)
	return name == "compact"
}

func replyTo(result host.CommandResult, err error) store.Reply {
	switch {
	case err == nil:
		return store.Reply{Text: result.Text, Prompt: result.Prompt}
	case errors.Is(err, host.ErrIdle):
		return store.Reply{Refusal: store.Untimely, Text: "no turn is running; send the text as a turn"}
	case errors.Is(err, host.ErrBlocked):
		return store.Reply{Refusal: store.Forbidden, Text: err.Error()}
	}
	return store.Reply{Refusal: store.Invalid, Text: err.Error()}
}
