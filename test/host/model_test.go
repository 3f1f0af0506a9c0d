package host_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// reopen starts the host anew, with the recipe's api set.
func reopen(t *testing.T, w *ht.World, api string) {
	t.Helper()
	ht.WriteFiles(t, filepath.Dir(w.Options.Recipe), map[string]string{"base.toml": "context.instructions = false\nmodel.api = '" + api + "'"})
	w.Reopen()
}

func TestReasoningIsCarriedUntilTheAPIChanges(t *testing.T) {
	step := ht.Use("read", `{"path":"a"}`)
	step.Reasoning = "I should look"
	w := ht.Prepare(t, ht.Setup{
		Recipe: "reasoning_effort = 'high'\nmax_output_tokens = 99\nbody = { top_p = 0.5, reasoning = { summary = 'auto' } }",
		Files:  map[string]string{"a": "the fact"}, Replies: []modeltest.Reply{step, ht.Say("one"), ht.Say("two")},
	})
	reopen(t, w, "responses")
	s := w.Run("go")
	ht.Contains(t, w.Sent(), `"store":false,"include":["reasoning.encrypted_content"],"max_output_tokens":99,"reasoning":{"effort":"high","summary":"auto"},"top_p":0.5`,
		modeltest.Encrypted(step.Reasoning), `"function_call_output"`, "the fact")
	if headers := ht.All[event.RequestHeader](w, s); len(headers) != 1 {
		t.Errorf("the header was journaled %d times", len(headers))
	}

	reopen(t, w, "chat")
	s, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{})
	must(t, err)
	_, err = s.Run(t.Context(), "again")
	must(t, err)
	ht.Contains(t, w.Sent(), `"max_tokens":99`, `"reasoning_effort":"high"`, `"tool_calls"`, "the fact")
	ht.Lacks(t, w.Sent(), step.Reasoning, "encrypted_content")
}

func TestAModelsHeadersReachItsServerAndNothingElse(t *testing.T) {
	testenv.Need(t, "bash")
	const secret = "value-for-the-gateway"
	t.Setenv("GATEWAY_PASS", secret)
	t.Setenv("PLAIN", "for-anyone")
	w := ht.New(t, ht.Setup{
		Recipe: "headers = { x-gateway = 'Pass ${GATEWAY_PASS}' }\n[permissions]\npreset = 'danger-full-access'",
		Replies: []modeltest.Reply{
			{Status: http.StatusServiceUnavailable, Body: "no room for " + secret, Header: http.Header{"Retry-After": {"0"}}},
			ht.Use("shell", `{"command":"echo $PLAIN $GATEWAY_PASS"}`), ht.Say("ok"),
		},
	})
	journal := w.Journal(w.Run("go"))
	ht.Contains(t, journal, "no room for [key]", "for-anyone")
	ht.Lacks(t, journal, secret)
	for _, header := range w.Model.Headers() {
		ht.Contains(t, header.Get("X-Gateway"), "Pass "+secret)
	}
}
