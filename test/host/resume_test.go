package host_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

func resumed(t *testing.T, w *ht.World, id string) *host.Session {
	t.Helper()
	w.Reopen()
	s, err := w.Resume(t.Context(), id, host.SessionOptions{})
	must(t, err)
	return s
}

func TestAnUntrustedRecipeKeepsAHostFromOpening(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Files: texts{"harness.toml": "context.isolated = true"}})
	w.Options.Recipe, w.Options.Discover = "", w.Workspace
	if _, err := host.Open(t.Context(), w.Options); !errors.Is(err, host.ErrUntrusted) || !errors.Is(err, host.ErrRecipe) {
		t.Errorf("got %v", err)
	}
	w.Options.Untrusted = true
	w.Reopen()
	ht.Contains(t, w.Warnings()[0], "Left out: context.isolated")
}

func TestOnlyFlagsAboutASessionLoosenIt(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: []modeltest.Reply{ht.Say("ok")}})
	s := w.Run("go")
	must(t, s.SetPreset(t.Context(), "read-only"))

	w.Options.Overrides.Preset, w.Options.Standing = "danger-full-access", true
	equal(t, "the preset under a server's flags", resumed(t, w, s.ID()).Status().Preset, "read-only")

	w.Options.Standing = false
	w.Reopen()
	result, err := w.Session(host.SessionOptions{}).Command(t.Context(), "/resume last")
	must(t, err)
	equal(t, "the preset after /resume", result.Session.Status().Preset, "read-only")
	equal(t, "the preset that a flag has chosen", resumed(t, w, s.ID()).Status().Preset, "danger-full-access")
}

func TestAForkHasWhatItsOriginalHasNow(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: []modeltest.Reply{ht.Say("one"), ht.Say("two")}})
	id := w.Run("go").ID()
	w.Options.Overrides.Deny = []string{"read(*.key)"}
	s := resumed(t, w, id)
	_, err := s.Run(t.Context(), "go on")
	must(t, errors.Join(err, s.SetPreset(t.Context(), "read-only"), s.SetPlanning(t.Context(), true)))
	w.Options.Overrides.Deny = nil

	early := resumed(t, w, (&resumeWorld{World: w, t: t}).fork(id, 0))
	result, err := early.Command(t.Context(), "/permissions")
	must(t, err)
	ht.Contains(t, result.Text, "The preset is read-only", "Plan mode is on", "read(*.key)")
}

func TestAServerTakesAwayWhatItsFlagsGave(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{})
	w.Options.Overrides.Preset, w.Options.Standing = "danger-full-access", true
	w.Reopen()
	id := w.Session(host.SessionOptions{}).ID()
	w.Options.Overrides.Preset = ""
	equal(t, "the preset", resumed(t, w, id).Status().Preset, "workspace-write")
}

func TestATenantsHiddenPathsAreNotJournaledOrForgotten(t *testing.T) {
	w := ht.New(t, ht.Setup{})
	opts := host.SessionOptions{Tenant: "acme", Hidden: []string{filepath.Join(filepath.Dir(w.Workspace), "rival")}}
	s := w.Session(opts)
	must(t, s.Close())
	if _, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{Tenant: "acme"}); !errors.Is(err, host.ErrWider) {
		t.Errorf("got %v", err)
	}
	s, err := w.Resume(t.Context(), s.ID(), opts)
	must(t, err)
	ht.Lacks(t, w.Journal(s), "rival")
}

// stored writes a session that has only its first event.
func stored(t *testing.T, w *ht.World, setup event.Setup) string {
	t.Helper()
	places, err := dirs.Under(w.Options.DataDir)
	must(t, err)
	store, err := journal.Open(t.Context(), places.Journal)
	must(t, err)
	defer store.Close()
	log, err := store.Create(journal.Readers{Fold: func(event.Event) {}, Publish: func(event.Event) {}})
	must(t, err)
	must(t, errors.Join(log.Sync(event.SessionStart{Workspace: w.Workspace, Dir: w.Workspace, Setup: setup}), log.Close()))
	return log.ID()
}

func TestASessionWithoutTermsKeepsItsSetup(t *testing.T) {
	guard := ht.On(abi.PreToolUse, func(context.Context, abi.Hook) (abi.Decision, error) { return abi.Continue(), nil })
	w := ht.New(t, ht.Setup{
		Recipe:     "[shell]\nconfine = 'external'\n[permissions]\nallow = ['http(example.com)']" + ht.Guest("guard"),
		Components: components{"guard": guard},
	})
	setup := event.Setup{
		Preset:   "read-only",
		Rules:    []event.Rule{{Verdict: event.Ask, Rule: "read(*.key)", Origin: "policy.toml:1"}},
		Guests:   []event.Guest{{Name: "guard", Source: "host:guard"}, {Name: "todo", Source: "builtin:todo"}},
		Policies: []event.File{{Name: "policy.toml", SHA256: "00"}},
	}
	s := resumed(t, w, stored(t, w, setup))
	equal(t, "the preset", s.Status().Preset, "read-only")
	ht.Contains(t, noticesOf(w, s), "no allow rule http(example.com)", "the ask rule read(*.key)", "the policy policy.toml", "the OS sandbox")

	setup.Guests[0] = event.Guest{Name: "frozen", Source: "frozen.js", SHA256: "00"}
	if _, err := w.Resume(t.Context(), stored(t, w, setup), host.SessionOptions{}); !errors.Is(err, host.ErrWider) {
		t.Errorf("without one of its guests, got %v", err)
	}
}

func TestNewerTermsAreRefused(t *testing.T) {
	w := ht.New(t, ht.Setup{})
	_, err := w.Resume(t.Context(), stored(t, w, event.Setup{Terms: &event.Terms{Version: event.TermsVersion + 1}}), host.SessionOptions{})
	if err == nil {
		t.Fatal("the session was resumed")
	}
	ht.Contains(t, err.Error(), "upgrade Bridle")
}
