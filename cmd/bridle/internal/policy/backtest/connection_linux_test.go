package backtest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestConnectionsAndPortsAreJudgedAsTheyWere(t *testing.T) {
	testenv.Need(t, "curl")
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	var hosts [3]string
	for i := range hosts {
		server := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(server.Close)
		hosts[i] = server.Listener.Addr().String()
	}
	allowed, asked, denied := hosts[0], hosts[1], hosts[2]
	// The rule for every host is for guests. It would allow the second host if a backtest forgot who connects.
	own := fmt.Sprintf("[permissions]\nallow = ['http(%s)', 'http(*)']\n", allowed)
	policy := fmt.Sprintf("shell.network = 'rules'\npermissions.allow = ['http(%s)', 'http(%s)']\n", allowed, asked)
	w := ht.Prepare(t, ht.Setup{Recipe: own, Replies: []modeltest.Reply{
		ht.Use("shell", fmt.Sprintf(`{"command":"curl -s --noproxy '' http://%s/a http://%s/b http://%[2]s/c http://%s/d"}`, allowed, asked, denied)),
		ht.Use("shell", `{"command":"true","background":true,"ports":[38471]}`),
		ht.Say("Done."),
	}})
	p := past{World: w, dir: filepath.Dir(w.Options.Recipe)}
	w.Options.Policies = []string{p.write(t, "policy.toml", policy)}
	w.Reopen()
	questions := 0
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		questions++
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	_, err := s.Run(t.Context(), "go")
	must(t, err)
	must(t, s.Close())
	if questions != 1 {
		t.Fatalf("there were %d questions, so no answer was remembered", questions)
	}
	places, err := dirs.Under(w.Options.DataDir)
	must(t, err)
	store, err := journal.Open(t.Context(), places.Journal)
	must(t, err)
	defer store.Close()

	try := func(recipeText, policyText string) []string {
		var from recipe.Sources
		if recipeText != "" {
			from.Named = p.write(t, "next.toml", recipeText)
		}
		if policyText != "" {
			from.Policies = []string{p.write(t, "next-policy.toml", policyText)}
		}
		sources, err := history.Stored(t.Context(), store, time.Time{})
		must(t, err)
		result, err := backtest.Run(t.Context(), load(t, w.Options.DataDir, from), history.History{Sources: sources})
		must(t, err)
		changes := lines(result)
		for i := range changes {
			changes[i] = strings.NewReplacer("http http://"+allowed, "", "http http://"+asked, "", "http http://"+denied, "").Replace(changes[i])
		}
		return changes
	}
	expect(t, "its own recipe", try(own, ""))
	expect(t, "its own policy", try("", policy))
	expect(t, "both", try(own, policy))
	expect(t, "a rule on ports", try("", policy+"permissions.deny = ['port']"), "allow>deny rule port: [shell true]")
	expect(t, "a policy with no limit", try("", "version = 1"), "deny>ask lifted rule shell.network: [/d]")
	closed := []string{"allow>deny rule shell.network: [/a]", "ask>deny rule shell.network: [/b] [/c]"}
	expect(t, "a policy with no network", try("", "shell.network = false"), closed...)
	expect(t, "a recipe with no network", try("shell.network = false\n"+own, ""), closed...)
	expect(t, "the whole network", try("shell.network = true", "version = 1"),
		"ask>allow rule shell.network: [/b] [/c]", "deny>allow lifted rule shell.network: [/d]")
}
