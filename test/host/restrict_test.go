package host_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

func TestARestrictionOutlastsAResumeAndBindsSubAgents(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[agent]]\nname = 'helper'\ndescription = 'Helps'\nrecipe = 'helper.toml'", Beside: map[string]string{"helper.toml": ""},
		Files: map[string]string{"kept": "the kept text"},
		Replies: []modeltest.Reply{
			ht.Use("task", `{"agent":"helper","prompt":"go"}`),
			ht.Use("read", `{"path":"kept"}`, "write", `{"path":"f","content":"x"}`), ht.Say("I could not"),
		},
	})
	if _, err := w.NewSession(t.Context(), host.SessionOptions{Workspace: w.Workspace, Restriction: event.Restriction{Budget: []string{"steps=201"}}}); !errors.Is(err, host.ErrRecipe) {
		t.Errorf("a higher budget: %v", err)
	}
	id := w.Session(host.SessionOptions{Restriction: event.Restriction{Preset: "read-only", Deny: []string{"read(kept)"}, Budget: []string{"steps=3"}}}).ID()
	w.Options.Overrides.Preset = "danger-full-access"
	w.Reopen()
	s, err := w.Resume(t.Context(), id, host.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.SetPreset(t.Context(), "workspace-write"); err == nil {
		t.Error("the preset was raised")
	}
	if result, err := s.Run(t.Context(), "go"); result.Reason != event.OutOfBudget || w.File("f") != "" {
		t.Errorf("got %+v, %v", result, err)
	}
	ht.Lacks(t, w.Sent(), "the kept text")
}

func TestARestrictionsAskRuleOpensNoPrivateAddress(t *testing.T) {
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") }))
	defer private.Close()
	w := ht.New(t, ht.Setup{
		Recipe:  "[[guest]]\nsource = 'builtin:fetch'\ngrants = { http = ['*'] }",
		Replies: []modeltest.Reply{ht.Use("fetch", `{"url":"`+private.URL+`"}`), ht.Say("ok")},
	})
	approve := func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{approve}, Restriction: event.Restriction{Ask: []string{"http(" + private.Listener.Addr().String() + ")"}}})
	if _, err := s.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	ht.Contains(t, w.Sent(), "private")
}
