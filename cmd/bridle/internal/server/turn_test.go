package server_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/api"
	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

func TestTurnsRunOnceAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		first, _, release := held(t, ht.Say("one"))
		s := start(ht.Setup{Replies: replies{first, ht.Say("two"), ht.Say("three")}}, "").NewSession("{}")
		answers := make([]string, 8)
		var racing sync.WaitGroup
		for i := range answers {
			racing.Go(func() { _, answers[i] = s.Try(s.At("POST /turns"), `{"prompt":"a\u0000"}`, "Idempotency-Key", "k") })
		}
		racing.Wait()
		ids := []string{idIn(t, answers[0]), s.Start("b"), s.Start("b")}
		for _, answer := range answers {
			ht.Contains(t, answer, `"id":"`+ids[0]+`"`)
		}
		refuses(s.Client, 422, s.At("POST /turns"), `{"prompt":"other"}`, "use a new key", "Idempotency-Key", "k")
		release()
		for i, want := range []string{"one", "two", "three"} {
			if got := s.Wait(ids[i], event.Completed); got.Text != want {
				t.Errorf("turn %d: %+v", i, got)
			}
		}
		ht.Contains(t, s.Must(202, s.At("POST /turns"), `{"prompt":"a\u0000"}`, "Idempotency-Key", "k"), ids[0], `"text":"one"`)
		ht.Contains(t, s.Must(200, s.At("GET "), ""), `"turns":3,"pending":0`)

		page := servertest.Decode[api.Page[store.Turn]](t, s.Must(200, s.At("GET /turns?limit=2"), ""))
		rest := servertest.Decode[api.Page[store.Turn]](t, s.Must(200, s.At("GET /turns?limit=2&after="+page.Next), ""))
		if len(page.Items) != 2 || len(rest.Items) != 1 || rest.Items[0].ID != ids[2] || rest.Next != "" {
			t.Errorf("the pages are %+v and %+v", page, rest)
		}
	})
}

func TestAStreamResumesAndASlowReaderStallsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		s := start(ht.Setup{Replies: replies{ht.Say("one"), ht.Say("two")}}, "").NewSession("")
		stream := s.Follow(0)
		s.Start("a")
		stream.Until("user/message")
		stream.Close()
		stream = s.Follow(stream.Last)
		stream.Until("turn/end")
		turn := s.Start("b")
		ht.Contains(t, stream.Until("turn/end"), turn)
		for _, last := range []string{"x", "-1", "999"} {
			refuses(s.Client, 422, s.At("GET /events"), "", "leave it out", "Last-Event-ID", last)
		}
	})
	t.Run("slow", func(t *testing.T) {
		// More than the buffers of a connection hold.
		s := onSQLite(t)(ht.Setup{Replies: replies{ht.Say("one"), ht.Say("two")}}, "").NewSession("{}")
		slow := s.Follow(0)
		s.Run("a")
		for range 150 {
			s.Must(200, s.At("POST /commands"), `{"command":"/feedback `+strings.Repeat("x", 60_000)+`"}`)
		}
		last := s.Run("b").ID
		slow.Until("turn/end")
		ht.Contains(t, slow.Until("turn/end"), last)
	})
}

func TestSteerAndCancel(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		first, asked, release := held(t, ht.Say("one"))
		hang, hangs, _ := held(t, ht.Say("too late"))
		site := start(ht.Setup{Replies: replies{first, ht.Say("steered"), hang, ht.Say("last")}}, "")
		s := site.NewSession("{}")
		refuses(s.Client, 409, s.At("POST /steer"), `{"text":"x"}`, "send the text as a turn")
		turn := s.Start("a")
		<-asked
		s.Must(204, s.At("POST /steer"), `{"text":"go left"}`)
		refuses(s.Client, 409, s.At("POST /commands"), `{"command":"/compact"}`, "when it has ended")
		release()
		s.Wait(turn, event.Completed)
		ht.Contains(t, site.world.Sent(), "go left")

		hanging, never, last := s.Start("b"), s.Start("never sent"), s.Start("c")
		<-hangs
		s.Must(202, s.At("POST /turns/"+never+"/cancel"), "")
		s.Wait(never, event.Cancelled)
		s.Must(202, s.At("POST /turns/"+hanging+"/cancel"), "")
		s.Wait(hanging, event.Cancelled)
		s.Wait(last, event.Completed)
		ht.Lacks(t, s.Journal(), "never sent")
	})
}

func TestATurnBehindACompactionStaysQueuedAndIsCancelledAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		summary, summarising, release := held(t, ht.Say("a summary"))
		long := ht.Say(strings.Repeat("many words ", 2000))
		s := start(ht.Setup{Replies: replies{long, long, long, summary, ht.Say("afterwards")}}, "").NewSession("{}")
		for _, prompt := range []string{"a", "b", "c"} {
			s.Run(prompt)
		}
		var compacting sync.WaitGroup
		compacting.Go(func() { s.Try(s.At("POST /commands"), `{"command":"/compact"}`) })
		<-summarising
		cancelled, next := s.Start("never sent"), s.Start("d")
		// By this answer, the holder has seen the turns.
		s.Must(200, s.At("POST /commands"), `{"command":"/help"}`)
		s.Must(202, s.At("POST /turns/"+cancelled+"/cancel"), "")
		ht.Contains(t, s.Must(200, s.At("GET /turns/"+cancelled), ""), `"reason":"cancelled"`)
		release()
		compacting.Wait()
		ht.Contains(t, s.Wait(next, event.Completed).Text, "afterwards")
		ht.Contains(t, s.Journal(), "a summary")
	})
}

func TestACancelAtAnyMomentEndsTheTurn(t *testing.T) {
	model := modeltest.StartFunc(t, func(int, []byte) modeltest.Reply { return modeltest.Reply{Hang: true} })
	s := onSQLite(t)(ht.Setup{Model: model}, "").NewSession("{}")
	for range 20 {
		turn := s.Start("a")
		s.Must(202, s.At("POST /cancel"), "")
		s.Wait(turn, event.Cancelled)
	}
	if journal := s.Journal(); strings.Count(journal, "turn/start") != strings.Count(journal, "turn/end") {
		t.Errorf("a turn is still open:\n%s", journal)
	}
}

func TestADrainFinishesTheStepAndTheNextStartCarriesOn(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		first, asked, release := held(t, ht.Use("write", `{"path":"made","content":"x"}`))
		site := start(ht.Setup{Replies: replies{first, ht.Say("one"), ht.Say("two")}}, "")
		s := site.NewSession("{}")
		running, queued := s.Start("a"), s.Start("b")
		<-asked
		stopped, done := context.WithCancel(t.Context())
		go func() {
			defer done()
			site.stop()
		}()
		for status := 200; status == 200; {
			status, _ = s.Try("GET /health", "")
		}
		refuses(s.Client, 503, s.At("POST /turns"), `{"prompt":"c"}`, "stopping")
		release()
		if <-stopped.Done(); site.world.File("made") != "x" {
			t.Error("the step was not finished")
		}
		s.Client = site.start().Client
		if one, two := s.Wait(running, event.Completed), s.Wait(queued, event.Completed); one.Steps != 2 || two.Text != "two" {
			t.Errorf("got %+v and %+v", one, two)
		}
	})
}

func TestAPromptIsErasedOnceTheJournalHasIt(t *testing.T) {
	const secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	reply, asked, _ := held(t, ht.Say("one"))
	site := onSQLite(t)(ht.Setup{Recipe: "[[guest]]\nsource = 'builtin:secrets'\ngrants = { rewrite = true }", Replies: replies{reply}}, "limits.drain = '0s'")
	s := site.NewSession("{}")
	s.Start("use " + secret)
	<-asked
	s.Must(204, s.At("POST /steer"), `{"text":"or `+secret+`"}`)
	site.stop() // with the turn pending
	files, err := filepath.Glob(filepath.Join(site.world.Options.DataDir, "server.db*"))
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, name := range files {
		data, err := os.ReadFile(name)
		site.check(err)
		ht.Lacks(t, string(data), secret)
	}
}

func TestATurnFailsIfItsWorkspaceIsNoLongerOffered(t *testing.T) {
	site := onSQLite(t)(ht.Setup{}, "operator.workspaces.a = 'a'")
	s := site.NewSession(`{"workspace":"a"}`)
	site.stop()
	ht.WriteFiles(t, site.dir, map[string]string{"server.toml": "operator.workspaces.a = 'b'"})
	s.Client = site.start().Client
	ht.Contains(t, s.Wait(s.Start("a"), event.Failed).Detail, "now another folder")
	refuses(s.Client, 422, s.At("POST /commands"), `{"command":"/help"}`, "start a new one")
}

func TestLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		model := modeltest.StartFunc(t, func(int, []byte) modeltest.Reply { return modeltest.Reply{Hang: true} })
		site := start(ht.Setup{Model: model}, "[limits]\nbody = '1KiB'\nrunning_turns = 1\nqueued_turns = 1\nstreams = 1\nrequests_per_minute = 20\ndrain = '0s'")
		s, other := site.NewSession("{}"), site.NewSession("{}")
		sized := func(n int) string { return fmt.Sprintf(`{"prompt":"%s"}`, strings.Repeat("x", n-len(`{"prompt":""}`))) }
		refuses(s.Client, 413, s.At("POST /turns"), sized(1025), "at most 1.0 KiB")
		s.Must(202, s.At("POST /turns"), sized(1024))
		queued := s.Start("b", "Idempotency-Key", "k")
		refuses(s.Client, 429, s.At("POST /turns"), `{"prompt":"c"}`, "1 queued")
		if again := s.Start("b", "Idempotency-Key", "k"); again != queued {
			t.Errorf("a repeat is %s, not %s", again, queued)
		}
		refuses(s.Client, 429, other.At("POST /turns"), `{"prompt":"c"}`, "1 running turns")
		s.Follow(0)
		refuses(s.Client, 429, other.At("GET /events"), "", "1 streams")
		for status := 200; status == 200; {
			status, _ = s.Try("GET /v1/catalog", "")
		}
		refuses(s.Client, 429, "GET /v1/catalog", "", "20 requests a minute")

		tenant := site.as("acme", "dev").NewSession("{}")
		tenant.Start("no limit of another's holds here")
		tenant.Follow(0)
	})
}

func TestBadRequests(t *testing.T) {
	site := onSQLite(t)(ht.Setup{}, "")
	s := site.NewSession("{}")
	for _, c := range []struct {
		status            int
		where, body, says string
	}{
		{404, "GET /v2", "", "/openapi.json"},
		{405, "DELETE /v1/sessions", "", "GET, POST"},
		{400, "GET /v1/sessions/%00", "", "not text"},
		{400, "POST /v1/sessions", "{", "body: "},
		{422, "POST /v1/sessions", `{"allow":["shell"]}`, "body.allow: unexpected property"},
		{422, "GET /v1/sessions?limit=0", "", "query.limit"},
		{404, "GET /v1/sessions?after=x", "", "start again"},
		{422, s.At("POST /turns"), `{"prompt":" "}`, "body.prompt is empty"},
		{422, s.At("POST /turns"), `{}`, "prompt"},
		{404, s.At("GET /turns/x"), "", "no such turn"},
		{422, s.At("POST /commands"), `{"command":"help"}`, "slash"},
	} {
		refuses(site.Client, c.status, c.where, c.body, c.says)
	}
	site.Must(201, "POST /v1/sessions", "{}", "Content-Type", "application/x-www-form-urlencoded")
}
