package server_test

import (
	"fmt"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

const question = `{"questions":[{"id":"q","question":"Which?","options":["red","blue"]}]}`

func write(path string) []string {
	return []string{"write", fmt.Sprintf(`{"path":%q,"content":"x"}`, path)}
}

func TestApprovalsAndQuestions(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Replies: replies{ht.Use(write("yes")...), ht.Use(write("no")...), ht.Use("ask_user_question", question), ht.Say("ok")}}, "")
		s := site.NewSession(`{"ask":["write"]}`)
		stream := s.Follow(0)
		turn := s.Start("go")

		id := idIn(t, stream.Until("approval"))
		ht.Contains(t, s.Must(200, s.At("GET /approvals"), ""), id, `"path":"yes"`, `"expires"`, `"verdict":"ask"`)
		ht.Contains(t, s.Follow(0).Until("approval"), id)
		refuses(s.Client, 422, s.At("POST /approvals/"+id), `{"outcome":"always"}`, "allowed-once")
		refuses(s.Client, 404, s.At("POST /questions/"+id), `{"answers":[]}`, "nothing with this id")
		s.Must(204, s.At("POST /approvals/"+id), `{"outcome":"allowed-once"}`)
		refuses(s.Client, 404, s.At("POST /approvals/"+id), `{"outcome":"rejected"}`, "has been answered")
		s.Must(204, s.At("POST /approvals/"+idIn(t, stream.Until("approval"))), `{"outcome":"rejected","reason":"not there"}`)

		id = idIn(t, stream.Until("question"))
		refuses(s.Client, 422, s.At("POST /questions/"+id), `{"answers":[{"id":"q","selected":["green"]}]}`, "still wait")
		s.Must(204, s.At("POST /questions/"+id), `{"answers":[{"id":"q","selected":["blue"]}]}`)
		s.Wait(turn, event.Completed)
		ht.Contains(t, site.world.Sent(), "not there", "the user chose")
		if site.world.File("yes") != "x" || site.world.File("no") != "" {
			t.Error("the wrong call ran")
		}
	})
}

func TestNoAnswerMeansNo(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Replies: replies{ht.Use(write("f")...), ht.Use("ask_user_question", question), ht.Say("ok")}}, "limits.answer_timeout = '10ms'")
		s := site.NewSession(`{"ask":["write"]}`)
		s.Run("go")
		ht.Contains(t, s.Journal(), `"outcome":"unavailable"`, "nobody answered within 10ms")
		ht.Contains(t, s.Must(200, s.At("GET /approvals"), ""), `"items":[]`)
		if site.world.File("f") != "" {
			t.Error("the call ran")
		}
	})
}

func TestADrainWaitsForNoPerson(t *testing.T) {
	site := onSQLite(t)(ht.Setup{Replies: replies{ht.Use(write("f")...), ht.Say("ok")}}, "limits.drain = '1h'")
	s := site.NewSession(`{"ask":["write"]}`)
	turn := s.Start("go")
	id := idIn(t, s.Follow(0).Until("approval"))
	site.stop()
	s.Client = site.start().Client
	s.Wait(turn, event.Completed)
	s.Must(404, s.At("POST /approvals/"+id), `{"outcome":"allowed-once"}`)
	if site.world.File("f") != "" {
		t.Error("the call ran")
	}
}

func TestCommands(t *testing.T) {
	site := onSQLite(t)(ht.Setup{Replies: replies{ht.Say("a plan")}}, "")
	s := site.NewSession("{}")
	run := func(line string) string {
		return s.Must(200, s.At("POST /commands"), fmt.Sprintf(`{"command":%q}`, line))
	}
	for line, says := range map[string]string{
		"/new": "POST /v1/sessions", "/RESUME last": "GET /v1/sessions", "/model other": "recipe",
		"/permissions danger-full-access": "only tighten", "/permissions  allow\tunconfined": "only tighten",
	} {
		refuses(s.Client, 403, s.At("POST /commands"), fmt.Sprintf(`{"command":%q}`, line), says)
	}
	refuses(s.Client, 422, s.At("POST /commands"), `{"command":"/nonesuch"}`, "/help")
	ht.Contains(t, run("/help"), "/goal")
	ht.Lacks(t, run("/help"), "/resume", "/index")
	refuses(s.Client, 422, s.At("POST /commands"), `{"command":"/index"}`, "/help") // it is not marked safe
	for _, c := range ht.New(t, ht.Setup{}).Commands() {
		if c.Safe {
			ht.Contains(t, run("/help"), "/"+c.Name)
		}
	}
	ht.Contains(t, run("/help"), "/permissions [read-only]", "/model")
	ht.Lacks(t, run("/help"), "/model [")
	run("/permissions read-only")
	ht.Contains(t, run("/permissions"), "The preset is read-only")
	s.Wait(servertest.Decode[struct{ Turn struct{ ID string } }](t, run("/plan the move")).Turn.ID, event.Completed)
	ht.Contains(t, site.world.Sent(), "the move")
}

func TestRatingsAndMemory(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Replies: replies{ht.Say("ok")}}, "")
		c := site.as("acme", "dev")
		memory := idIn(t, c.Must(201, "POST /v1/memory", `{"text":"Releases happen on Fridays"}`))
		refuses(c, 422, "POST /v1/memory", `{"text":" "}`, "")
		refuses(c, 422, "POST /v1/memory/"+memory+"/activate", `{"evidence":""}`, "evidence")
		c.Must(204, "POST /v1/memory/"+memory+"/activate", `{"evidence":"checked"}`)
		next := idIn(t, c.Must(201, "POST /v1/memory/"+memory+"/supersede", `{"text":"Releases happen on Mondays","evidence":"moved"}`))

		s := c.NewSession("{}")
		s.Run("when do releases happen?")
		ht.Contains(t, site.world.Sent(), "Mondays")
		ht.Contains(t, c.Must(200, "GET /v1/memory?limit=1", ""), `"next":"`+memory)
		ht.Contains(t, c.Must(200, "GET /v1/memory/audit?limit=1&after=1", ""), "activated", `"next":"2"`)
		c.Must(204, "DELETE /v1/memory/"+next, "")
		ht.Lacks(t, c.Must(200, "GET /v1/memory", ""), "Releases")

		stream := s.Follow(0)
		stream.Until("assistant/message")
		at := fmt.Sprint("/ratings/", stream.Last)
		refuses(c, 404, s.At("PUT /ratings/1"), `{"score":1}`, "assistant/message")
		s.Must(200, s.At("PUT "+at), `{"score":1,"note":"good"}`)
		refuses(c, 409, s.At("PUT "+at), `{"score":-1}`, "has changed")
		ht.Contains(t, s.Must(200, s.At("GET /ratings"), ""), `"note":"good"`)
		s.Must(204, s.At("DELETE "+at+"?version=1"), "")
	})
}
