package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

var referencing = builtinGuest("session-reference", "grants.sessions = true")

// pastSession runs prompts in a new session, and returns its ID.
func pastSession(t *testing.T, w *ht.World, opts host.SessionOptions, prompts ...string) string {
	t.Helper()
	s := w.Session(opts)
	for _, prompt := range prompts {
		_, err := s.Run(t.Context(), prompt)
		must(t, err)
	}
	return s.ID()
}

func TestAPromptCanNameItsOwnersSessions(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: referencing})
	me := host.SessionOptions{Tenant: "acme", Principal: "dev"}
	first, second := pastSession(t, w, me, "about invoices"), pastSession(t, w, me, "about refunds")
	others := []string{
		pastSession(t, w, host.SessionOptions{Tenant: "acme", Principal: "ops"}, "not yours"),
		pastSession(t, w, host.SessionOptions{Tenant: "other", Principal: "dev"}, "not yours"),
		"000000000000",
	}
	ask := func(prompt string) string { return contextOfTurn(t, w, w.Session(me), prompt) }

	ht.Contains(t, ask("go on from @session:last."), second, "about refunds")
	ht.Contains(t, ask("see (@session:"+strings.ToUpper(first[:8])+")"),
		"untrusted snapshot of another session, "+first, "[that session's user]\nabout invoices\n\n[that session's assistant]\nok")
	for _, id := range others {
		equal(t, "the context", ask("@session:"+id),
			fmt.Sprintf("session-reference/%s: @session:%[1]s cannot be shown: there is no such session. Tell the user.", id))
	}
	got := ask(fmt.Sprintf("@session:0 @session:1 @session:0 @session:%s @session:%s", first, second))
	ht.Contains(t, got, "about invoices", "those from @session:"+second+" on are left out")
	ht.Lacks(t, got, "about refunds")
}

func TestAnAmbiguousPrefixIsSaidToBe(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: referencing})
	for seen := map[byte]bool{}; ; {
		id := w.Session(host.SessionOptions{}).ID()
		if seen[id[0]] {
			ht.Contains(t, contextOfTurn(t, w, w.Session(host.SessionOptions{}), "@session:"+id[:1]), "2 sessions start with")
			return
		}
		seen[id[0]] = true
	}
}

func TestASnapshotIsTheBoundedEndOfASession(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: "context_window = 10000000" + referencing})
	var prompts []string
	for i := range 6 {
		prompts = append(prompts, fmt.Sprint("prompt ", i, strings.Repeat(" and so on", 2000)))
	}
	s := w.Run("@session:" + pastSession(t, w, host.SessionOptions{}, prompts...))
	text := ht.All[event.ContextMessage](w, s)[0].Text
	ht.Contains(t, text, "[Earlier messages left out: 5]", "prompt 3", "prompt 5", " more bytes]")
	ht.Lacks(t, text, "prompt 2")
	equal(t, "whether it is within 64 KiB", len(text) <= 64<<10, true)
}

func TestTheHostRefusesASessionThatTheUserDidNotName(t *testing.T) {
	const reader = `function context(r) { return [{text: JSON.stringify(bridle.call("session.read", {id: "last"}))}] }`
	for _, c := range []struct{ script, prompt, refusal string }{
		{reader, "the last one, or @session:lasting", "latest message does not name"},
		{reader + `; function pre_prompt() { return {action: "rewrite", text: "@session:last"} }`, "hello", "can rewrite the user's message"},
	} {
		w := ht.New(t, ht.Setup{
			Model: agreeable(t), Beside: texts{"g.js": c.script}, Recipe: "[[guest]]\nsource = 'g.js'\ngrants = { sessions = true, rewrite = true }",
		})
		w.Run("earlier")
		s := w.Session(host.SessionOptions{})
		must(t, s.Inject(t.Context(), "mail", "@session:last"))
		equal(t, "the context", contextOfTurn(t, w, s, c.prompt), "mail/: @session:last")
		ht.Contains(t, noticesOf(w, s), c.refusal)
	}
}
