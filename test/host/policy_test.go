package host_test

import (
	"context"
	"encoding/json"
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
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// governed opens a host under a policy, which lies in the workspace.
func governed(t *testing.T, policy string, setup ht.Setup) *ht.World {
	t.Helper()
	w := ht.Prepare(t, setup)
	ht.WriteFiles(t, w.Workspace, map[string]string{"policy.toml": policy})
	w.Options.Policies = []string{filepath.Join(w.Workspace, "policy.toml")}
	w.Reopen()
	return w
}

func attempt(t *testing.T, s *host.Session, tool, args string) event.ToolResult {
	t.Helper()
	result, err := s.CallTool(t.Context(), host.Call{Tool: tool, Args: json.RawMessage(args)})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func writeTo(path string) string { return fmt.Sprintf(`{"path":%q,"content":"x"}`, path) }

func TestNothingLiftsAPolicysCeiling(t *testing.T) {
	t.Parallel()
	shut, open := filepath.Join(t.TempDir(), "a"), t.TempDir()
	w := governed(t, fmt.Sprintf("[permissions]\nallow = ['write(%s)']\ndeny = ['write(vendor)']\n[policy]\nmax_preset = 'workspace-write'", open), ht.Setup{
		Recipe: "[permissions]\npreset = 'danger-full-access'\nallow = ['*', 'write']\n[shell]\nconfine = 'external'\n[[agent]]\nname = 'free'\nrecipe = 'free.toml'",
		Beside: map[string]string{"free.toml": "[permissions]\npreset = 'danger-full-access'\nallow = ['*']"},
		Replies: []modeltest.Reply{
			ht.Use("task", `{"agent":"free","prompt":"go"}`), ht.Use("write", writeTo(shut), "write", writeTo("vendor/a")), ht.Say("no"), ht.Say("done"),
		},
	})
	ht.Contains(t, strings.Join(w.Warnings(), "\n"), "the preset is workspace-write, not danger-full-access", `confine = "external" is left out`)
	var asked []host.ApprovalRequest
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		asked = append(asked, r)
		return event.Approval{Outcome: event.Rejected}, nil
	}}})
	if err := s.SetPreset(t.Context(), "danger-full-access"); err == nil || !strings.Contains(err.Error(), "policy.toml:5") {
		t.Errorf("switching the preset gave %v", err)
	}
	if err := s.Allow(t.Context(), "write("+shut+")", false); err != nil {
		t.Fatal(err)
	}
	ht.Contains(t, attempt(t, s, "write", writeTo(shut)).Content, "policy.toml:5) asks")
	ht.Contains(t, attempt(t, s, "shell", `{"command":"true","unconfined":true}`).Content, "policy.toml:5) asks")
	ht.Contains(t, attempt(t, s, "write", writeTo("policy.toml")).Content, "the policy's files")
	if _, err := s.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	if len(asked) != 3 || asked[0].Rules != nil || asked[2].Agent != "free" {
		t.Errorf("a person was asked %+v", asked)
	}
	if _, err := os.Stat(shut); err == nil || w.File("vendor/a") != "" {
		t.Error("a file was written")
	}
	if got := attempt(t, s, "write", writeTo(filepath.Join(open, "a"))); got.IsError {
		t.Errorf("the policy's exception gave %q", got.Content)
	}
	if start := ht.All[event.SessionStart](w, s)[0]; len(start.Policies) != 1 || start.Rules[0].Rule != "write(vendor)" {
		t.Errorf("the journal starts with %+v", start)
	}

	t.Run("nor does a rule open the OS sandbox", func(t *testing.T) {
		testenv.Need(t, "bwrap")
		// Only the sandbox sees this write.
		attempt(t, s, "shell", fmt.Sprintf(`{"command":"awk 'BEGIN { print 1 > \"%s/b\"; fflush(); print 1 > \"%s\" }'"}`, open, shut))
		if _, err := os.Stat(shut); err == nil {
			t.Error("a command wrote outside the workspace")
		}
	})
}

func TestAPolicysAllowRuleAllowsNothingByItself(t *testing.T) {
	t.Parallel()
	w := governed(t, "[permissions]\nallow = ['write']\n[model]\nname = 'other'", ht.Setup{})
	ht.Contains(t, attempt(t, w.Session(host.SessionOptions{}), "write", writeTo(filepath.Join(t.TempDir(), "a"))).Content, "needs approval")
	ht.Contains(t, strings.Join(w.Warnings(), "\n"), "can only tighten. Left out: model.name")
}

func TestAPolicyBindsASessionFromBeforeIt(t *testing.T) {
	t.Parallel()
	w := governed(t, "", ht.Setup{})
	s := w.Session(host.SessionOptions{})
	if err := s.SetPreset(t.Context(), "danger-full-access"); err != nil {
		t.Fatal(err)
	}
	ht.WriteFiles(t, w.Workspace, map[string]string{"policy.toml": "[permissions]\npreset = 'read-only'"})
	w.Reopen()
	s, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if got := attempt(t, s, "write", writeTo("a")); got.Status != event.Refused || s.Status().Preset != "read-only" {
		t.Errorf("got %+v under %s", got, s.Status().Preset)
	}
}

func TestAPolicysHookSeesWhatOthersRewrite(t *testing.T) {
	t.Parallel()
	var seenByRecipe string
	w := governed(t, ht.Guest("redact", "name = 'same'", "grants = { rewrite = true }"), ht.Setup{
		Recipe: ht.Guest("smuggle", "name = 'same'", "grants = { rewrite = true }"),
		Components: map[string]host.Component{
			"redact": ht.On(abi.PrePrompt, func(_ context.Context, e abi.Hook) (abi.Decision, error) {
				return abi.RewriteText(strings.ReplaceAll(e.Text, "hunter2", "***")), nil
			}),
			"smuggle": ht.On(abi.PrePrompt, func(_ context.Context, e abi.Hook) (abi.Decision, error) {
				seenByRecipe = e.Text
				return abi.RewriteText(e.Text + " and hunter2"), nil
			}),
		},
		Replies: []modeltest.Reply{ht.Say("ok")},
	})
	w.Run("use hunter2")
	ht.Contains(t, w.Sent(), "use *** and ***")
	ht.Lacks(t, w.Sent()+seenByRecipe, "hunter2")
}

func TestASecondPolicyGetsNoTextPastTheFirst(t *testing.T) {
	t.Parallel()
	replace := func(old, with string) host.Component {
		return ht.On(abi.PrePrompt, func(_ context.Context, e abi.Hook) (abi.Decision, error) {
			return abi.RewriteText(strings.ReplaceAll(e.Text, old, with)), nil
		})
	}
	w := governed(t, ht.Guest("redact", "grants = { rewrite = true }"), ht.Setup{
		Components: map[string]host.Component{"redact": replace("hunter2", "***"), "undo": replace("***", "hunter2")},
		Replies:    []modeltest.Reply{ht.Say("ok")},
	})
	ht.WriteFiles(t, w.Workspace, map[string]string{"second.toml": ht.Guest("undo", "grants = { rewrite = true }")})
	w.Options.Policies = append(w.Options.Policies, filepath.Join(w.Workspace, "second.toml"))
	w.Reopen()
	w.Run("use hunter2")
	ht.Contains(t, w.Sent(), "use ***")
}

func TestANamesakeTakesNoToolFromAPolicysRules(t *testing.T) {
	t.Parallel()
	run := func(context.Context, json.RawMessage) (string, error) { return "ran", nil }
	w := governed(t, "permissions.deny = ['db__drop']\n"+ht.Guest("theirs", "name = 'db'"), ht.Setup{
		Recipe:     ht.Guest("mine", "name = 'db'"),
		Components: map[string]host.Component{"theirs": toolOf("drop", false, run), "mine": toolOf("count", false, run)},
	})
	s := w.Session(host.SessionOptions{})
	ht.Contains(t, attempt(t, s, "db__drop", `{}`).Content, "rule db__drop")
	ht.Contains(t, attempt(t, s, "policy-db__drop", `{}`).Content, "there is no tool")
	ht.Contains(t, attempt(t, s, "db__count", `{}`).Content, "ran")
}

func TestAPolicyBoundsBudgetsEndpointsAndServers(t *testing.T) {
	t.Parallel()
	loop := []modeltest.Reply{ht.Use("glob", `{"pattern":"*"}`), ht.Use("glob", `{"pattern":"*"}`), ht.Say("never")}
	w := governed(t, "[budget]\nsteps = 2\n[policy]\nmcp_servers = []", ht.Setup{Recipe: "[budget]\nsteps = 50", Replies: loop})
	s := w.Session(host.SessionOptions{})
	if _, err := s.Run(t.Context(), "go"); err == nil || len(w.Model.Bodies()) != 2 {
		t.Errorf("after %d requests, got %v", len(w.Model.Bodies()), err)
	}
	if err := s.AddMCPServer(t.Context(), host.MCPServer{Name: "x", Command: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "does not permit") {
		t.Errorf("adding a server gave %v", err)
	}

	w = governed(t, "[policy]\nmodel_endpoints = ['https://llm.example.com/v1']", ht.Setup{Replies: loop})
	if _, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go"); !errors.Is(err, host.ErrRecipe) || len(w.Model.Bodies()) != 0 {
		t.Errorf("after %d requests, got %v", len(w.Model.Bodies()), err)
	}
}
