//go:build fleet && unix

package fleet_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/text/textfile"
)

// noSweep is a lease so long that nothing in a test can be the sweep's doing.
const noSweep = "--lease=1h"

func (s *scripted) wantOutline(session servertest.Session, want string) {
	s.t.Helper()
	if got := outline(s.verified(session)); got != want {
		s.t.Errorf("the journal has\n%s\nwant\n%s", got, want)
	}
}

func idIn(t *testing.T, text string) string {
	return servertest.Decode[struct{ ID string }](t, text).ID
}

func TestAFrozenLeaderIsReplacedWithin30Seconds(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	server, leader := s.start("serve"), s.start("worker")
	s.ready()
	session := server.NewSession("{}")
	turn := session.Start("do a hold")
	stale := s.awaitHeld()
	s.until("River has a leader", func() bool { return s.count(`SELECT count(*) FROM river_leader`) == 1 })
	leader.signal(syscall.SIGSTOP)
	frozen, next := time.Now(), s.start("worker")

	fresh := s.awaitHeld()
	if t.Log("resumed after", time.Since(frozen)); time.Since(frozen) > 30*time.Second {
		t.Error("that is too late")
	}
	// The first worker wakes to a reply with a call, while the second has written only its request.
	close(stale)
	leader.signal(syscall.SIGCONT)
	s.until("the first worker gives up", func() bool { return strings.Contains(leader.said(), "lease") })
	close(fresh)
	session.Wait(turn, event.Completed)
	s.wantOutline(session, "( ran completed)")
	if n := s.starts()["a-1"]; n != 1 {
		t.Errorf("the call started %d times", n)
	}
	s.ready()
	ht.Contains(t, next.Must(200, "GET /metrics", ""), "bridle_takeovers_total 1\n", `bridle_turns_total{reason="completed"} 1`)
}

func TestPeopleReachTheWorkerAfterATakeover(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	one, other, first := s.start("serve"), s.start("serve"), s.start("worker", "--lease=3s")
	s.ready()
	session, cancelled := one.NewSession("{}"), one.NewSession("{}")
	elsewhere, stream := servertest.Session{Client: other.Client, ID: session.ID}, session.Follow(0)
	turn, doomed := session.Start("do a approve approve question"), cancelled.Start("do b hold")
	stale := idIn(t, stream.Until("approval"))
	s.awaitHeld()
	first.signal(syscall.SIGKILL)
	s.start("worker")

	// These two are sent while the sessions have no worker.
	other.Must(202, cancelled.At("POST /cancel"), "")
	elsewhere.Must(204, session.At("POST /steer"), `{"text":"Mind the gap."}`)
	cancelled.Wait(doomed, event.Cancelled)

	approval := idIn(t, stream.Until("approval"))
	elsewhere.Must(404, session.At("POST /approvals/"+stale), `{"outcome":"allowed-once"}`)
	began := time.Now()
	elsewhere.Must(204, session.At("POST /approvals/"+approval), `{"outcome":"allowed-once"}`)
	elsewhere.Must(204, session.At("POST /questions/"+idIn(t, stream.Until("question"))), `{"answers":[{"id":"q","text":"the blue one"}]}`)
	ht.Contains(t, elsewhere.Wait(turn, event.Completed).Text, "Mind the gap.")
	if time.Since(began) > 10*time.Second {
		t.Error("the wake-ups came by the poll")
	}
	ht.Contains(t, session.Journal(), "the blue one")
	s.wantOutline(session, "( not-started ran ran completed)")

	turn = session.Start("do c hold")
	s.until("the turn runs", func() bool { return strings.Contains(session.Journal(), "do c hold") })
	elsewhere.Must(202, session.At("POST /cancel"), "")
	session.Wait(turn, event.Cancelled)
}

func TestALostWakeUpIsMadeUpFor(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	server := s.start("serve")
	s.start("worker", noSweep)
	s.ready()
	session := server.NewSession("{}")
	turn := session.Start("do a approve")
	session.Follow(0).Until("approval")
	// This is all that a server leaves which dies right after its commit.
	s.exec(`UPDATE bridle_server_waits SET answer = '{"approval":{"outcome":"allowed-once"}}'`)
	session.Wait(turn, event.Completed)
	s.wantOutline(session, "( ran completed)")
}

func TestAnApprovalOutlastsARestartOfPostgres(t *testing.T) {
	s := newScripted(t)
	server, worker := s.start("serve"), s.start("worker")
	s.ready()
	session := server.NewSession("{}")
	turn := session.Start("do a approve")
	approval := idIn(t, session.Follow(0).Until("approval"))
	s.db.Stop()
	server.Must(503, "GET /health", "")
	worker.Must(503, "GET /health", "")
	s.db.Start()
	s.until("the approval is taken", func() bool {
		status, _ := session.Try(session.At("POST /approvals/"+approval), `{"outcome":"allowed-once"}`)
		return status == 204
	})
	s.until("the turn is completed", func() bool {
		_, text := session.Try(session.At("GET /turns/"+turn+"?wait=5"), "")
		return strings.Contains(text, `"completed"`)
	})
	s.wantOutline(session, "( ran completed)")
}

func TestADrainHandsOverAtAStep(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	server, first := s.start("serve"), s.start("worker", noSweep)
	s.ready()
	session := server.NewSession("{}")
	turn := session.Start("do a hold run")
	reply := s.awaitHeld()
	second := s.start("worker", noSweep)
	s.ready()
	first.Must(200, "GET /health", "")
	first.Must(404, "GET /v1/sessions", "")
	first.signal(syscall.SIGTERM)
	s.until("the drain begins", func() bool { return strings.Contains(first.said(), "draining") })
	first.Must(503, "GET /health", "")
	close(reply)
	first.drained()
	session.Wait(turn, event.Completed)
	s.wantOutline(session, "( ran ran completed)")
	ht.Contains(t, second.Must(200, "GET /metrics", ""), "bridle_steps_total 2\n", "bridle_takeovers_total 0\n")
	second.Token = "another"
	second.Must(401, "GET /metrics", "")
}

func TestADrainHasALimit(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	ht.WriteFiles(t, s.dir, map[string]string{"server.toml": "limits.drain = '100ms'"})
	server, first := s.start("serve"), s.start("worker", noSweep, "--config=server.toml")
	s.ready()
	session := server.NewSession("{}")
	turn := session.Start("do a hold")
	s.awaitHeld()
	first.signal(syscall.SIGTERM)
	first.drained()
	s.start("worker", noSweep)
	close(s.awaitHeld())
	session.Wait(turn, event.Completed)
}

// With one place, a worker lets go of a session as soon as its turn has ended.
func TestATurnThatComesAsAJobEndsIsRun(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	server := s.start("serve")
	s.start("worker", noSweep, "--sessions=1")
	s.start("worker", noSweep, "--sessions=1")
	s.ready()
	session := server.NewSession("{}")
	first := session.Start("do a hold")
	reply := s.awaitHeld()
	// This lock stops the worker after its last look for work, with the lease still live.
	lock, err := s.db.BeginTx(t.Context(), nil)
	s.check(err)
	_, err = lock.ExecContext(t.Context(), `SELECT FROM bridle_leases FOR KEY SHARE`)
	s.check(err)
	close(reply)
	session.Wait(first, event.Completed)
	s.until("the worker is letting go", func() bool {
		return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'DELETE%'`) == 1
	})
	second := session.Start("do b")
	s.until("the second job has found the session held", func() bool { return s.count(`SELECT count(*) FROM river_job WHERE state = 'completed'`) == 1 })
	s.check(lock.Rollback())
	session.Wait(second, event.Completed)
	s.wantOutline(session, "( ran completed) ( completed)")
}

func TestATurnThatKeepsLosingItsWorkerFails(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	server := s.start("serve")
	s.ready()
	session := server.NewSession("{}")
	turn, next := session.Start("do a hold"), session.Start("do b run")
	for range 5 {
		worker := s.start("worker", "--lease=2s")
		s.awaitHeld()
		worker.signal(syscall.SIGKILL)
	}
	s.start("worker")
	ht.Contains(t, session.Wait(turn, event.Failed).Detail, "lost its worker 5 times")
	session.Wait(next, event.Completed)
	s.wantOutline(session, "( interrupted) ( ran completed)")
}

func TestWhatAWorkerRefuses(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	s.exec(`CREATE TABLE bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL); INSERT INTO bridle_versions VALUES ('fleet', 99)`)
	for line, says := range map[string]string{
		"BRIDLE_DATABASE_URL= bridle worker": "--database URL",
		"bridle worker --sessions 0":         "from 1 to 10000",
		"bridle worker --lease 5ms":          "at least 1s",
		"bridle worker --recipe recipe.toml": "upgrade Bridle",
	} {
		out, err := s.command("sh", "-c", line).CombinedOutput()
		if err == nil || !strings.Contains(string(out), says) {
			t.Errorf("%s: got %v, %s", line, err, out)
		}
	}
}

func TestThePagesFleetAndItsBackup(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "pg_dump")
	s := newScripted(t)
	page, err := os.ReadFile("../../../../../docs/reference/fleet.md")
	s.check(err)
	line := func(start string) string {
		return regexp.MustCompile(`(?m)^` + start + `[^#\n]*`).FindString(textfile.Decode(page))
	}
	run := func(start, url string) {
		cmd := s.command("sh", "-c", line(start))
		cmd.Env = append(cmd.Env, "BRIDLE_DATABASE_URL="+url)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	open := func(s *scripted) *process {
		ht.WriteFiles(t, s.dir, map[string]string{"server.toml": ""})
		server := s.start(append(strings.Fields(line("bridle serve"))[1:], "--listen=127.0.0.1:0")...)
		s.start(append(strings.Fields(line("bridle worker"))[1:], "--listen=127.0.0.1:0", "--lease=3s")...)
		s.ready()
		return server
	}
	session := open(s).NewSession("{}")
	turn := session.Start("do a run hold")
	s.awaitHeld()
	run("pg_dump", s.db.URL)
	for _, p := range s.started {
		p.signal(syscall.SIGKILL)
	}

	restored := &scripted{site: newSite(t, "", 4), held: s.held}
	restored.dir = s.dir
	run("pg_restore", restored.db.URL)
	session.Client = open(restored).Client
	close(s.awaitHeld())
	session.Wait(turn, event.Completed)
	restored.wantOutline(session, "( ran ran completed)")
	if starts, err := os.ReadFile(filepath.Join(s.dir, "starts")); string(starts) != "a-1\na-2\n" {
		t.Errorf("the commands' starts: %q, %v", starts, err)
	}
}
