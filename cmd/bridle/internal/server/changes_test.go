package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const noSandbox = "[shell]\nconfine = 'external'\n"

// script runs commands whose writes the gate cannot foresee.
func script(t *testing.T, commands string) modeltest.Reply {
	testenv.Need(t, "sh")
	file := filepath.Join(t.TempDir(), "script.sh")
	if err := os.WriteFile(file, []byte(commands), 0o666); err != nil {
		t.Fatal(err)
	}
	return ht.Use("shell", fmt.Sprintf(`{"command":%q}`, "sh "+file))
}

func TestDiffUndoRedoAndRewind(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		last, asked, release := held(t, ht.Say("ok"))
		site := start(ht.Setup{Replies: replies{ht.Use(write("one")...), ht.Say("ok"), ht.Use(write("two")...), last}}, "")
		s := site.NewSession("{}")
		ht.Contains(t, s.Must(200, s.At("GET /diff"), ""), `"files":[]`)
		refuses(s.Client, 409, s.At("POST /undo"), "{}", "no turn to undo")
		s.Run("first")

		turn := s.Start("second")
		<-asked
		refuses(s.Client, 409, s.At("POST /undo"), "{}", "a turn is running")
		ht.Contains(t, s.Must(200, s.At("GET /diff"), ""), `"path":"one"`, `"path":"two"`, `\n+x\n`)
		ht.Contains(t, s.Must(200, s.At("GET /prompts?after=1"), ""), `"items":[{"turn":2,"text":"second"}]`)
		release()
		s.Wait(turn, event.Completed)
		ht.Lacks(t, s.Must(200, s.At("GET /diff?turns=1"), ""), `"one"`)

		refuses(s.Client, 422, s.At("POST /undo"), `{"turns":-1}`, "turns")
		refuses(s.Client, 422, s.At("POST /rewind"), `{}`, "turn")
		refuses(s.Client, 409, s.At("POST /rewind"), `{"turn":3}`, "no turn 3")
		refuses(s.Client, 409, s.At("POST /redo"), "", "no undo to redo")
		for _, step := range []struct{ route, body, says, files string }{
			{"undo", `{"turns":2,"dry_run":true}`, `"turns":[1,2]`, "xx"},
			{"undo", `{}`, `"files":[{"path":"two","kind":"deleted"}]`, "x"},
			{"redo", ``, `"turns":[2]`, "xx"},
			{"rewind", `{"turn":1}`, `"turns":[1,2]`, ""},
			{"commands", `{"command":"/redo"}`, "Brought back 2 turns", "xx"},
		} {
			ht.Contains(t, s.Must(200, s.At("POST /"+step.route), step.body), step.says)
			if got := site.world.File("one") + site.world.File("two"); got != step.files {
				t.Errorf("after %s %s the files hold %q, want %q", step.route, step.body, got, step.files)
			}
		}
		ht.Contains(t, s.Journal(), "workspace/change", "turn/undo", "turn/redo")
	})
}

func TestChangesThatHaveBeenMadeWaitForApproval(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Recipe: noSandbox, Replies: replies{script(t, "echo new > yes.lock"), script(t, "echo new > no.lock"), ht.Say("ok")}}, "")
		s := site.NewSession(`{"ask":["shell","write(*.lock)"]}`)
		stream := s.Follow(0)
		turn := s.Start("go")
		for _, answer := range []string{"allowed-once", "rejected"} {
			before := servertest.Decode[store.Approval](t, stream.Until("approval"))
			s.Must(204, s.At("POST /approvals/"+before.ID), `{"outcome":"allowed-once"}`)
			after := servertest.Decode[store.Approval](t, stream.Until("approval"))
			if before.Files != nil || after.Call != before.Call || len(after.Files) != 1 {
				t.Fatalf("got %+v, and then %+v", before, after)
			}
			ht.Contains(t, s.Must(200, s.At("GET /approvals"), ""), `.lock","kind":"created"`, `+new`)
			s.Must(204, s.At("POST /approvals/"+after.ID), `{"outcome":"`+answer+`"}`)
			ht.Contains(t, stream.Until("workspace/change"), answer)
		}
		s.Wait(turn, event.Completed)
		if site.world.File("yes.lock") != "new\n" || site.world.File("no.lock") != "" {
			t.Error("the wrong change stayed")
		}
	})
}

func TestOnlyAClientsNoPutsBackWhatAPersonMayHaveWritten(t *testing.T) {
	testenv.Need(t, "sh")
	for name, c := range map[string]struct {
		file, after string
		reason      event.Reason
	}{
		"asked":   {"deps.lock", "old", event.Completed},
		"guarded": {"harness.toml", "# mine", event.Unfinished}, // about which a client is not asked
	} {
		t.Run(name, func(t *testing.T) {
			last, asked, release := held(t, ht.Say("ok"))
			job := ht.Use("shell", `{"command":"sleep 600","background":true}`)
			site := onSQLite(t)(ht.Setup{Recipe: noSandbox, Files: map[string]string{"deps.lock": "old", "harness.toml": ""}, Replies: replies{job, last}}, "")
			s := site.NewSession(`{"ask":["write(*.lock)"]}`)
			turn := s.Start("go")
			<-asked
			ht.WriteFiles(t, site.world.Workspace, map[string]string{c.file: "# mine"})
			release()
			if c.reason == event.Completed {
				waiting := s.Follow(0).Until("approval")
				ht.Contains(t, waiting, `"unclear":true`, "+# mine")
				s.Must(204, s.At("POST /approvals/"+idIn(t, waiting)), `{"outcome":"rejected"}`)
			}
			s.Wait(turn, c.reason)
			if got := site.world.File(c.file); got != c.after {
				t.Errorf("%s holds %q, want %q", c.file, got, c.after)
			}
		})
	}
}

func TestATenantSeesScreenedDiffsAndNoPathOfTheOperators(t *testing.T) {
	site := onSQLite(t)(ht.Setup{
		Recipe:  noSandbox + "[[guest]]\nsource = 'builtin:secrets'\ngrants.rewrite = true",
		Replies: replies{script(t, "echo 'github = "+githubToken+"' > plans; echo quetzal > site.key; echo x > deps.lock"), ht.Say("ok")},
	}, twoTenants)
	s := site.as("a", "dev").NewSession(`{"deny":["read(*.key)","write(*.lock)"]}`)
	s.Run("go")
	seen := s.Must(200, s.At("GET /diff"), "")
	ht.Contains(t, seen, "-the plans of a", `"path":"site.key","kind":"created","hidden":true`)
	seen += s.Must(200, s.At("POST /commands"), `{"command":"/diff"}`)
	undo := s.Must(200, s.At("POST /undo"), "{}")
	ht.Contains(t, undo, `"kept":`)
	seen += undo + s.Must(200, s.At("POST /redo"), "") + s.Must(200, s.At("POST /commands"), `{"command":"/undo"}`) + s.Journal()
	ht.Lacks(t, seen, githubToken, "quetzal", site.world.Options.DataDir)
}

// githubToken is in two parts, so that nothing shaped like a key is in the repository.
const githubToken = "ghp_" + "k3J9xQ2mV7pL4wZ8rT1yB6nC5dF0hG2sA9eU"
