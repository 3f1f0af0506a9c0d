package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func memoryOf(t *testing.T, w *ht.World, tenant, principal string) *host.Memory {
	t.Helper()
	m, err := w.Memory(host.SessionOptions{Workspace: w.Workspace, Tenant: tenant, Principal: principal})
	must(t, err)
	return m
}

// memorize adds an active record, and returns its ID.
func memorize(t *testing.T, m *host.Memory, text string) string {
	t.Helper()
	r, err := m.Propose(t.Context(), text)
	must(t, err)
	must(t, m.Activate(t.Context(), r.ID, "checked"))
	return r.ID
}

func remembered(t *testing.T, m *host.Memory) string {
	t.Helper()
	records, err := m.List(t.Context())
	must(t, err)
	var lines []string
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s by %s: %s", r.State, r.By, r.Text))
	}
	return strings.Join(lines, " | ")
}

func memoryAudit(t *testing.T, m *host.Memory) (text string) {
	t.Helper()
	entries, err := m.Audit(t.Context())
	must(t, err)
	for _, e := range entries {
		text += fmt.Sprintf("%s %s by=%s in=%s %s\n", e.Action, e.ID, e.By, e.Session, e.Evidence)
	}
	return text
}

func TestAMemoryFromProposalToForgetting(t *testing.T) {
	var heard []string
	hear := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		heard = append(heard, strings.TrimSpace(fmt.Sprint(ev.Event, " ", ev.Source, " ", ev.Text)))
		return abi.Continue(), nil
	}
	w := ht.New(t, ht.Setup{
		Model: agreeable(t), Recipe: ht.Guest("ear"),
		Components: components{"ear": {Hooks: map[abi.Event]host.Hook{abi.PreMemoryWrite: hear, abi.MemoryRecall: hear}}},
	})
	first := w.Run("about invoices")
	if _, err := os.Stat(filepath.Join(w.Options.DataDir, "journal", "memory.db")); err == nil {
		t.Error("a turn with no memories made the store")
	}
	ht.Contains(t, callTool(t, first, "remember", `{"text":"Invoices are in euros"}`).Content, "Proposed as candidate")
	s := w.Session(host.SessionOptions{})
	equal(t, "a candidate's recall", contextOfTurn(t, w, s, "about invoices"), "")

	id, shown := firstField(command(t, s, "/memory").Text)
	ht.Contains(t, shown, "candidate", "Invoices are in euros", "/memory activate ID")
	command(t, s, "/memory activate "+id+" the ledger says so")
	equal(t, "another subject", contextOfTurn(t, w, s, "about lunch"), "")
	equal(t, "the recall", contextOfTurn(t, w, s, "the invoice?"), "bridle:memory/"+id+": Invoices are in euros")
	equal(t, "what the model already sees", contextOfTurn(t, w, s, "the invoice?"), "")

	next, _ := firstField(command(t, s, "/memory supersede "+id+" Invoices are in francs").Text)
	ht.Contains(t, contextOfTurn(t, w, s, "the invoice?"), id+": [Withdrawn", next+": Invoices are in francs")
	equal(t, "the hooks", strings.Join(heard, "; "),
		"pre_memory_write call by application Invoices are in euros; memory_recall "+id+"; pre_memory_write person Invoices are in francs; memory_recall "+next)
	m := memoryOf(t, w, "", "")
	ht.Contains(t, memoryAudit(t, m), "proposed "+id+" by=call by application in="+first.ID(), "the ledger says so", "recalled "+next+" by= in="+s.ID())
	if err := m.Activate(t.Context(), id, "again"); !errors.Is(err, host.ErrConflict) {
		t.Errorf("activating a superseded record: %v", err)
	}

	command(t, s, "/memory forget "+next)
	ht.Contains(t, contextOfTurn(t, w, resume(t, w, s), "about lunch"), next+": [Withdrawn")
	ht.Contains(t, command(t, w.Run("about invoices"), "/memory").Text, "Nothing is remembered")
	ht.Lacks(t, w.Sent(), "euros", "francs")
}

func firstField(text string) (field, rest string) {
	field, rest, _ = strings.Cut(text, " ")
	return field, rest
}

func TestASessionsOwnerWinsOverTheRecipes(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: "[memory]\ntenant = 'acme'\nprincipal = 'dev'\nscope = 'billing'"})
	ids := map[string]string{}
	for _, tenant := range []string{"acme", "other"} {
		for _, principal := range []string{"dev", "ops"} {
			ids[tenant+" "+principal] = memorize(t, memoryOf(t, w, tenant, principal), "fact of "+tenant+" "+principal)
		}
	}
	for named, want := range map[[2]string]string{{}: "acme dev", {"other", "ops"}: "other ops", {"", "ops"}: "acme ops", {"other", ""}: "other dev"} {
		s, err := w.NewSession(t.Context(), host.SessionOptions{Workspace: t.TempDir(), Tenant: named[0], Principal: named[1]})
		must(t, err)
		equal(t, "the recall", contextOfTurn(t, w, s, "facts"), "bridle:memory/"+ids[want]+": fact of "+want)
		if err := s.Memory().Forget(t.Context(), ids["other ops"]); want != "other ops" && !errors.Is(err, host.ErrNotFound) {
			t.Errorf("%s forgets another's record: %v", want, err)
		}
		ids["other ops"] = memorize(t, memoryOf(t, w, "other", "ops"), "fact of other ops")
	}

	s := w.Session(host.SessionOptions{Tenant: "acme", Principal: "ops"})
	for principal, want := range map[string]string{"ops": "active by application: fact of acme ops", "dev": ""} {
		must(t, s.Close())
		var err error
		s, err = w.Resume(t.Context(), s.ID(), host.SessionOptions{Tenant: "acme", Principal: principal})
		must(t, err)
		equal(t, "the memory as resumed by "+principal, remembered(t, s.Memory()), want)
	}
}

func TestEachWorkspaceIsAScopeByDefault(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t)})
	memorize(t, memoryOf(t, w, "", ""), "a fact")
	elsewhere, err := w.NewSession(t.Context(), host.SessionOptions{Workspace: t.TempDir()})
	must(t, err)
	equal(t, "elsewhere", contextOfTurn(t, w, elsewhere, "facts"), "")
	ht.Contains(t, contextOfTurn(t, w, w.Session(host.SessionOptions{}), "facts"), "a fact")
}

func TestAnIsolatedSessionHasAMemoryOfItsOwn(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t), Recipe: "[context]\nisolated = true\n[memory]\nscope = 'billing'"})
	memorize(t, memoryOf(t, w, "", ""), "a shared fact")
	s := w.Session(host.SessionOptions{})
	id := memorize(t, s.Memory(), "a private fact")
	equal(t, "its own", contextOfTurn(t, w, resume(t, w, s), "facts"), "bridle:memory/"+id+": a private fact")
	equal(t, "another's", contextOfTurn(t, w, w.Session(host.SessionOptions{}), "facts"), "")
	equal(t, "the shared memory", remembered(t, memoryOf(t, w, "", "")), "active by application: a shared fact")
}

func TestASubAgentCannotChooseItsMemory(t *testing.T) {
	const own, learnt = "active by application: the task is mine", " | candidate by model: learnt"
	for name, c := range map[string]struct {
		parent, child string
		recalls       bool
	}{
		"another owner":   {"", "[memory]\ntenant = 'other'\nprincipal = 'ops'\nscope = 'x'", true},
		"isolated":        {"", "[context]\nisolated = true", false},
		"off":             {"", "[memory]\nenabled = false", false},
		"isolated parent": {"[context]\nisolated = true\n", "[context]\nisolated = false", false},
		"parent off":      {"[memory]\nenabled = false\n", "[memory]\nenabled = true", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := ht.New(t, ht.Setup{
				Recipe: c.parent + subAgent, Beside: texts{"sub.toml": c.child},
				Replies: replies{delegation, ht.Use("remember", `{"text":"learnt"}`), ht.Say("found"), ht.Say("done")},
			})
			m := memoryOf(t, w, "acme", "dev")
			memorize(t, m, "the task is mine")
			turn(t, w.Session(host.SessionOptions{Tenant: "acme", Principal: "dev"}), "go")
			equal(t, "the child's recall", strings.Contains(string(w.Model.Bodies()[1]), "is mine"), c.recalls)
			equal(t, "the memory", remembered(t, m), map[bool]string{true: own + learnt, false: own}[c.recalls])
			equal(t, "the warnings", strings.Count(fmt.Sprint(w.Warnings()), "has its parent's memory"), map[bool]int{true: 3}[c.recalls])
		})
	}
}

func TestHooksStandOnBothSidesOfTheMemory(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Model: agreeable(t), Recipe: ht.Guest("hook", mayRewrite),
		Components: components{"hook": {Hooks: map[abi.Event]host.Hook{
			abi.PreMemoryWrite: always(abi.Block("not today")),
			abi.PreContext: func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
				if strings.Contains(ev.Text, "secret") {
					return abi.Block("no"), nil
				}
				return abi.RewriteText(strings.ToUpper(ev.Text)), nil
			},
		}}},
	})
	m, s := memoryOf(t, w, "", ""), w.Session(host.SessionOptions{})
	ht.Contains(t, callTool(t, s, "remember", `{"text":"a fact"}`).Content, "not today")
	equal(t, "the memory", remembered(t, m), "")
	id := memorize(t, m, "a plain fact")
	if _, err := s.Memory().Supersede(t.Context(), id, "another", "so"); !errors.Is(err, host.ErrBlocked) {
		t.Errorf("superseding: %v", err)
	}
	memorize(t, m, "a secret")
	equal(t, "what is withheld", contextOfTurn(t, w, s, "secret"), "")
	ht.Lacks(t, memoryAudit(t, m), "recalled")
	ht.Contains(t, contextOfTurn(t, w, s, "facts"), "A PLAIN FACT")
	ht.Contains(t, memoryAudit(t, m), "recalled "+id)
}

func TestAGuestCanOnlyPropose(t *testing.T) {
	const propose, granted = `{"op":"memory.propose","text":"a guest's fact"}`, "grants.memory = true"
	for _, c := range [][3]string{
		{"", "", "memory = true"},
		{"deny = ['remember']", granted, "do not allow remember"},
		{"ask = ['remember']", granted, "do not allow remember"},
		{"[memory]\nenabled = false", granted, "turned memory off"},
	} {
		w, ask := probing(t, c[0], c[1])
		ht.Contains(t, ask(propose), "error: ", c[2])
		equal(t, "the memory", remembered(t, memoryOf(t, w, "", "")), "")
	}
	w, ask := probing(t, "", granted)
	ht.Contains(t, ask(fmt.Sprintf(`{"op":"memory.activate","id":%s}`, ask(propose))), "unknown op")
	equal(t, "the memory", remembered(t, memoryOf(t, w, "", "")), "candidate by guest probe: a guest's fact")
}

func TestTheManualsGuestProposesAfterATurn(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/memory.md")
	must(t, err)
	_, source, _ := strings.Cut(string(page), "```js\n")
	source, _, _ = strings.Cut(source, "```")
	const more = `
		function session_end() { bridle.call("memory.propose", {text: "at the end"}) }
		function generate_end() { for (;;) bridle.call("memory.propose", {text: "in a loop"}) }
		function memory_recall() {}`
	const recursive = `function pre_memory_write() { try { bridle.call("memory.propose", {text: "nested"}) } catch (e) {} }`
	entry := func(name string) string { return "[[guest]]\nsource = '" + name + "'\ngrants.memory = true\n" }
	w := ht.New(t, ht.Setup{
		Recipe: entry("lessons.js") + entry("nested.js") + entry("trial.js") + "mode = 'audit'", Replies: replies{ht.Say("Done.\nLesson: run make db first")},
		Beside: texts{"lessons.js": source + more, "nested.js": recursive, "trial.js": `function turn_end() { bridle.call("memory.propose", {text: "on trial"}) }`},
	})
	s := w.Run("go")
	got := remembered(t, s.Memory())
	equal(t, "the memory", got, "candidate by guest lessons: in a loop | candidate by guest lessons: run make db first")
	ht.Contains(t, w.Journal(s), "20 memories")
	must(t, s.Close())
	ht.Contains(t, remembered(t, s.Memory()), "at the end")
}

func TestNoFileToolReachesTheStore(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[permissions]\npreset = 'danger-full-access'\nallow = ['read', 'write']"})
	s := w.Session(host.SessionOptions{})
	memorize(t, s.Memory(), "a hidden fact")
	store := filepath.Join(w.Options.DataDir, "journal", "memory.db")
	_, err := os.Stat(store)
	must(t, err)
	for _, call := range [][2]string{{"read", fmt.Sprintf(`{"path":%q}`, store)}, {"write", writing(store)}, {"write", writing(store + "-journal")}} {
		if got := callTool(t, s, call[0], call[1]); got.Status == event.Ran || !strings.Contains(got.Content, "Bridle's own data") {
			t.Errorf("%v: %+v", call, got)
		}
	}
}

func TestADamagedMemoryStopsNoTurn(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t)})
	ht.WriteFiles(t, w.Options.DataDir, texts{"journal/memory.db": strings.Repeat("damage", 99)})
	ht.Contains(t, noticesOf(w, w.Run("go")), "bridle:memory", "memory.db", "restore it from a backup")
}
