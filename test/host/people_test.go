package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func command(t *testing.T, s *host.Session, line string) host.CommandResult {
	t.Helper()
	result, err := s.Command(t.Context(), line)
	must(t, err)
	return result
}

func turn(t *testing.T, s *host.Session, prompt string) host.Result {
	t.Helper()
	result, err := s.Run(t.Context(), prompt)
	must(t, err)
	return result
}

func resume(t *testing.T, w *ht.World, s *host.Session) *host.Session {
	t.Helper()
	w.Reopen()
	s, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{})
	must(t, err)
	return s
}

func TestWhatAnApproverIsShown(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\nask = ['write(b)']" + ht.Guest("hook", mayRewrite), Files: texts{"b": "old\r\n"},
		Components: components{"hook": ht.On(abi.PreToolUse, func(ctx context.Context, ev abi.Hook) (abi.Decision, error) {
			if string(ev.Args) == writing("a") {
				return redirect("b")(ctx, ev)
			} else if strings.Contains(string(ev.Args), "hook-asks") {
				return abi.Ask("sure?"), nil
			}
			return abi.Continue(), nil
		})},
	})
	var asked host.ApprovalRequest
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		asked = r
		return event.Approval{Outcome: event.Rejected}, nil
	}}})

	callTool(t, s, "write", writing("a"))
	equal(t, "the original", string(asked.Original), writing("a"))
	equal(t, "the change", *asked.Change, host.FileChange{Path: filepath.Join(w.Workspace, "b"), Before: "old\n", After: "text"})
	equal(t, "rules for a rule's ask", len(asked.Rules), 0)

	outside := filepath.Dir(w.Workspace)
	for _, c := range [][3]string{
		{"write", writing("../hook-asks"), "[]"},
		{"write", writing("../[c]"), `[write(` + outside + `/\[c\])]`},
		{"shell", `{"command":"cd .. && git commit -m 'a b'","unconfined":true}`, "[unconfined(cd ..) unconfined(git commit -m 'a b')]"},
		{"shell", `{"command":"rm '*'","unconfined":true}`, "[]"},
		{"shell", `{"command":"rm $X","unconfined":true}`, "[]"},
	} {
		callTool(t, s, c[0], c[1])
		equal(t, "the rules for "+c[1], fmt.Sprint(asked.Rules), c[2])
	}
}

func TestAnAddedRuleLastsAndOverridesNothing(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Recipe: "[permissions]\nask = ['write(asked)']\ndeny = ['write(denied)']"})
	w.Options.Discover = w.Workspace
	ht.WriteFiles(t, w.Options.DataDir, texts{"harness.toml": "# mine\r\n"})
	w.Reopen()
	s := w.Session(host.SessionOptions{})
	written := func(s *host.Session) (paths []string) {
		for _, path := range []string{"../session", "../saved", "../other", "asked", "denied"} {
			if callTool(t, s, "write", writing(path)).Status == event.Ran {
				paths = append(paths, path)
			}
		}
		return paths
	}
	for _, rule := range []string{"write(../session)", "write(asked)", "write(denied)"} {
		command(t, s, "/permissions allow "+rule)
	}
	must(t, s.Allow(t.Context(), "write(../saved)", true))
	for _, bad := range []string{"wirte", "write("} {
		if s.Allow(t.Context(), bad, true) == nil {
			t.Errorf("the rule %q was taken", bad)
		}
	}
	equal(t, "the writes", fmt.Sprint(written(s)), "[../session ../saved]")
	s = resume(t, w, s)
	equal(t, "the writes after a resume", fmt.Sprint(written(s)), "[../session ../saved]")
	equal(t, "another session's writes", fmt.Sprint(written(w.Session(host.SessionOptions{}))), "[../saved]")
	ht.Contains(t, command(t, s, "/permissions").Text, "workspace-write", "write(../session)", "this session")
	saved, err := os.ReadFile(filepath.Join(w.Options.DataDir, "harness.toml"))
	must(t, err)
	equal(t, "the user's recipe", string(saved), "# mine\r\n\r\n[permissions]\r\nallow = [\"write(../saved)\"]\r\n")
}

func TestAPresetSwitchAppliesAtOnceAndSurvivesResume(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[permissions]\nask = ['write(a)']", Replies: replies{ht.Use("write", writing("a")), ht.Say("ok")}})
	var s *host.Session
	s = w.Session(host.SessionOptions{Approvers: []host.Approver{func(ctx context.Context, _ host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, s.SetPreset(ctx, "read-only")
	}}})
	turn(t, s, "go")
	equal(t, "a write that was approved during the switch", w.File("a"), "")
	ht.Lacks(t, w.Sent(), `"name":"edit"`)

	s = resume(t, w, s)
	equal(t, "a write after the resume", callTool(t, s, "write", writing("b")).Status, event.Refused)
	w.Options.Overrides.Preset = "workspace-write"
	s = resume(t, w, s)
	equal(t, "a write under the flag", callTool(t, s, "write", writing("b")).Status, event.Ran)
	equal(t, "the switches", fmt.Sprint(ht.All[event.PermissionPreset](w, s)), "[{read-only} {workspace-write}]")
}

func TestHooksCanBlockAPersonsChanges(t *testing.T) {
	var heard []string
	refuse := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		heard = append(heard, strings.TrimSpace(fmt.Sprintln(ev.Event, ev.Source, ev.Text)))
		return abi.Block("locked"), nil
	}
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("lock"), Components: components{"lock": {Hooks: map[abi.Event]host.Hook{abi.PreRunControl: refuse, abi.PrePlan: refuse}}},
	})
	s := w.Session(host.SessionOptions{})
	for _, line := range []string{"/permissions danger-full-access", "/permissions allow http", "/model big", "/goal win", "/plan it"} {
		if result, err := s.Command(t.Context(), line); !errors.Is(err, host.ErrBlocked) || result.Prompt != "" {
			t.Errorf("%s gave %+v, %v", line, result, err)
		}
	}
	equal(t, "the status", s.Status(), w.Status())
	equal(t, "the events", strings.Join(heard, "|"),
		"pre_run_control preset danger-full-access|pre_run_control allow http|pre_run_control model big|pre_run_control goal win|pre_plan")
}

const questions = `{"questions":[{"id":"db","question":"Which?","options":["pg","lite"],"multi_select":true},{"id":"why","question":"Why?"},{"id":"when","question":"When?"}]}`

func TestAQuestionPausesOnlyItsOwnCall(t *testing.T) {
	looked := make(chan struct{})
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("look"),
		Components: components{"look": toolOf("look", true, func(context.Context, json.RawMessage) (string, error) {
			close(looked)
			return "", nil
		})},
		Replies: replies{ht.Use("ask_user_question", questions, "look", `{}`), ht.Say("ok")},
	})
	turn(t, w.Session(host.SessionOptions{Asker: func(_ context.Context, r host.QuestionRequest) ([]host.Answer, error) {
		<-looked
		return []host.Answer{{ID: "why", Text: "for speed"}, {ID: "db", Selected: r.Questions[0].Options}}, nil
	}}), "go")
	ht.Contains(t, w.Sent(), `db: the user chose [\"pg\" \"lite\"]\nwhy: the user wrote: for speed\nwhen: the user declined`)

	ht.Contains(t, callTool(t, w.Session(host.SessionOptions{}), "ask_user_question", questions).Content, "nobody is there")
	stray := func(context.Context, host.QuestionRequest) ([]host.Answer, error) {
		return []host.Answer{{ID: "db", Selected: []string{"other"}}}, nil
	}
	ht.Contains(t, callTool(t, w.Session(host.SessionOptions{Asker: stray}), "ask_user_question", questions).Content, "does not fit")
}

func TestACancelledQuestionIsNoLeaveToGoOn(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: replies{ht.Use("ask_user_question", questions), ht.Say("ok")}})
	ctx, cancel := context.WithCancel(t.Context())
	s := w.Session(host.SessionOptions{Asker: func(context.Context, host.QuestionRequest) ([]host.Answer, error) {
		cancel()
		return nil, context.Canceled
	}})
	result, _ := s.Run(ctx, "go")
	equal(t, "how the turn ended", result.Reason, event.Cancelled)
	turn(t, s, "wait")
	ht.Contains(t, w.Sent(), "cancelled before the user answered")
	ht.Lacks(t, w.Sent(), "best judgment")
}

func TestPlanModeHoldsUntilThePlanIsAccepted(t *testing.T) {
	var outcomes []string
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\npreset = 'danger-full-access'\nallow = ['write', 'unconfined']\n" + subAgent + ht.Guest("ear"),
		Beside: texts{"sub.toml": "permissions.preset = 'danger-full-access'"},
		Components: components{"ear": ht.On(abi.PostPlan, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			outcomes = append(outcomes, ev.Text+" "+ev.Reason)
			return abi.Continue(), nil
		})},
		Replies: replies{
			ht.Use("write", writing("early"), "shell", `{"command":"touch early","unconfined":true}`),
			delegation, ht.Use("write", writing("early"), "submit_plan", `{"plan":"mine"}`), ht.Say("could not"),
			ht.Use("submit_plan", `{"plan":"first"}`, "write", writing("early")),
			ht.Use("submit_plan", `{"plan":"second"}`, "write", writing("late")), ht.Say("done"),
		},
	})
	s := w.Session(host.SessionOptions{Asker: func(_ context.Context, r host.QuestionRequest) ([]host.Answer, error) {
		if r.Plan == "first" {
			return []host.Answer{{ID: r.Questions[0].ID, Text: "add tests"}}, nil
		}
		return []host.Answer{{ID: r.Questions[0].ID, Selected: r.Questions[0].Options[:1]}}, nil
	}})
	turn(t, s, command(t, s, "/plan build it").Prompt)

	if _, err := os.Stat(filepath.Join(w.Workspace, "early")); err == nil || w.File("late") == "" {
		t.Errorf("the early write gave %v, and the late one %q", err, w.File("late"))
	}
	ht.Contains(t, string(w.Model.Bodies()[0]), "Plan mode is on", "build it")
	ht.Contains(t, w.Sent(), "plan mode", "add tests", `"name":"edit"`)
	equal(t, "the outcomes", fmt.Sprint(outcomes), "[first rejected second accepted]")

	command(t, s, "/plan")
	s = resume(t, w, s)
	ht.Contains(t, callTool(t, s, "submit_plan", `{"plan":"x"}`).Content, "nobody is there")
	equal(t, "plan mode", s.Status().Planning, true)
}

func TestAGoalLastsUntilItIsReportedOrTheBudgetEnds(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[budget]\nsteps = 5", Replies: slices.Concat(
		slices.Repeat(replies{ht.Say(strings.Repeat("not yet ", 1000))}, 5),
		replies{ht.Say("the summary"), ht.Use("report_goal", `{"status":"met","note":"green"}`), ht.Say("done"), ht.Say("hello")},
	)})
	s := w.Session(host.SessionOptions{})
	result, _ := s.Run(t.Context(), command(t, s, "/goal all tests pass").Prompt)
	equal(t, "how the first turn ended", result.Reason, event.OutOfBudget)

	command(t, s, "/compact")
	s = resume(t, w, s)
	equal(t, "the second turn's steps", turn(t, s, "go on").Steps, 2)
	equal(t, "how often the goal is stated", strings.Count(w.Sent(), "all tests pass"), 1)
	equal(t, "the report", ht.All[event.GoalEnd](w, s)[0], event.GoalEnd{Status: "met", Note: "green"})
	equal(t, "the third turn's steps", turn(t, s, "hi").Steps, 1)
	ht.Lacks(t, w.Sent(), "/goal", "cleared the goal", `"name":"report_goal","description"`)
}

func TestCommands(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Replies: replies{ht.Say("one"), ht.Say("two")}})
	w.Options.Commands = []host.Command{{Name: "ping", Description: "Answer", Run: func(_ context.Context, _ *host.Session, args string) (host.CommandResult, error) {
		return host.CommandResult{Text: "pong " + args}, nil
	}}}
	w.Reopen()
	s := w.Run("the first prompt")
	for line, want := range map[string]string{
		"/help": "/ping", " /ping a\nb ": "pong a\nb", "/model other": "other", "/context": "system text", "/feedback too slow": "Recorded",
	} {
		ht.Contains(t, command(t, s, line).Text, want)
	}
	if _, err := s.Command(t.Context(), "/hlep"); !errors.Is(err, host.ErrUnknownCommand) || !strings.Contains(err.Error(), `"/help"`) {
		t.Errorf("got %v", err)
	}
	equal(t, "whether a path is a command", host.IsCommand("/usr/bin/env fails"), false)

	fresh := command(t, s, "/new").Session
	must(t, s.Close())
	ht.Contains(t, command(t, fresh, "/resume").Text, s.ID(), "the first prompt")
	s = command(t, fresh, "/resume "+s.ID()[:5]).Session
	turn(t, s, "the second prompt")
	ht.Contains(t, w.Sent(), `"model":"other"`, "the first prompt")
	ht.Lacks(t, w.Sent(), "too slow", "ping", "/hlep")
	equal(t, "the feedback", ht.All[event.FeedbackRecord](w, s)[0].Text, "too slow")

	w.Options.Commands[0].Name = "help"
	if _, err := host.Open(t.Context(), w.Options); err == nil {
		t.Error("a command took the place of /help")
	}
}

func TestANewSessionKeepsAResumedOnesPlaceAndRestriction(t *testing.T) {
	w := ht.New(t, ht.Setup{Files: texts{"a": "here"}})
	s := resume(t, w, w.Session(host.SessionOptions{Restriction: event.Restriction{Preset: "read-only"}}))
	fresh := command(t, s, "/new").Session
	equal(t, "the preset", fresh.Status().Preset, "read-only")
	ht.Contains(t, callTool(t, fresh, "read", `{"path":"a"}`).Content, "here")
}

func TestAMistypedCommandSaysWhatToType(t *testing.T) {
	s := ht.New(t, ht.Setup{}).Session(host.SessionOptions{})
	for line, want := range map[string]string{
		"/new fix the bug": "send the prompt after it", "/feedback": "your remark", "/permissions allow": "give the rule",
		"/permissions deny shell": "in a recipe", "/resume": "no other session", "/resume zz": "/resume lists them",
	} {
		if _, err := s.Command(t.Context(), line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestAChangeIsToldBeforeItIsMade(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['write(denied)']\n" + subAgent, Beside: texts{"sub.toml": ""}, Files: texts{"a": "old"},
		Replies: replies{ht.Use("write", writing("denied"), "read", `{"path":"a"}`), delegation, ht.Use("write", writing("a")), ht.Say("ok"), ht.Say("ok")},
	})
	var told []string
	turn(t, w.Session(host.SessionOptions{OnFileChange: func(_, _ string, c host.FileChange) {
		told = append(told, c.Before, c.After, w.File("a"))
	}}), "go")
	equal(t, "before, after, and the file meanwhile", fmt.Sprint(told), "[old text old]")
}

func TestRatings(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: replies{ht.Say("one"), ht.Say("two")}})
	mine := host.Rating{Score: 1, Note: "a private note"}
	s := w.Session(host.SessionOptions{OnEvent: func(e event.Event) {
		if e.Data.Type() == "assistant/message" && mine.Message == 0 {
			mine.Session, mine.Message = e.Session, e.Seq
		}
	}})
	turn(t, s, "go")
	conflicts := func(what string, err error) {
		t.Helper()
		equal(t, what+" conflicts", errors.Is(err, host.ErrConflict), true)
	}
	first, err := w.PutRating(t.Context(), mine)
	must(t, err)
	_, err = w.PutRating(t.Context(), mine)
	conflicts("a second new rating", err)

	first.Score = -1
	second, err := w.PutRating(t.Context(), first)
	must(t, err)
	_, err = w.PutRating(t.Context(), first)
	conflicts("a stale put", err)
	conflicts("a stale delete", w.DeleteRating(t.Context(), first))

	s = resume(t, w, s)
	turn(t, s, "again")
	ht.Lacks(t, w.Sent()+w.Journal(s), "private note")
	listed, err := w.Ratings(t.Context(), s.ID())
	if err != nil || !slices.Equal(listed, []host.Rating{second}) {
		t.Errorf("got %+v, %v; want %+v", listed, err, second)
	}

	must(t, w.DeleteRating(t.Context(), second))
	listed, _ = w.Ratings(t.Context(), s.ID())
	equal(t, "the ratings left", len(listed), 0)
	_, err = w.PutRating(t.Context(), mine)
	must(t, err)
	_, err = w.PutRating(t.Context(), first)
	conflicts("a put from before the delete", err)

	for _, bad := range []host.Rating{{Session: s.ID(), Message: 1}, {Session: "none", Message: mine.Message}, {Session: s.ID(), Message: mine.Message, Score: 5}} {
		if _, err := w.PutRating(t.Context(), bad); err == nil || errors.Is(err, host.ErrConflict) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}
