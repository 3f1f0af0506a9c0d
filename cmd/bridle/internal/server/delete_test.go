package server_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/api"
	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestOnlyItsOwnerErasesASessionAndNotDuringATurn(t *testing.T) {
	const secret = "zanzibar"
	onBoth(t, func(t *testing.T, start starter) {
		answer, asked, release := held(t, ht.Say("the answer is "+secret))
		site := start(ht.Setup{Replies: replies{answer, ht.Say("still here")}}, twoTenants)
		owner := site.as("a", "dev")
		s, other := owner.NewSession("{}"), owner.NewSession("{}")
		turn := s.Start("the prompt is " + secret)
		<-asked
		refuses(owner, 409, s.At("DELETE "), "", "/cancel")
		release()
		s.Wait(turn, event.Completed)
		for _, stranger := range []servertest.Client{site.as("b", "dev"), site.as("a", "colleague"), site.Client} {
			refuses(stranger, 404, s.At("DELETE "), "", "no such session")
		}
		ht.WriteFiles(t, site.catalog.Eraser.Dirs.Session(s.ID), map[string]string{"tmp/notes": secret})
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/v1/sessions/"+s.ID+"/events", nil)
		site.check(err)
		request.Header.Set("Authorization", "Bearer "+s.Token)
		stream, err := http.DefaultClient.Do(request)
		site.check(err)
		defer stream.Body.Close()

		// The session is still open, as it is for a minute after each turn.
		s.Must(204, s.At("DELETE "), "")
		for _, text := range []string{secret, s.ID} {
			if found := testenv.FilesWith(t, site.world.Options.DataDir, text); len(found) > 0 {
				t.Errorf("%s is still in %s", text, found)
			}
		}
		if db := site.world.Options.Database; db != nil {
			var rows string
			site.check(db.QueryRow(`SELECT schema_to_xml('public', false, false, '')::text`).Scan(&rows))
			ht.Contains(t, rows, other.ID)
			ht.Lacks(t, rows, s.ID, secret)
		}
		_, err = io.Copy(io.Discard, stream.Body) // it returns only if the server ends the stream
		site.check(err)
		for _, where := range []string{"GET ", "DELETE ", "GET /events", "GET /turns/" + turn} {
			refuses(owner, 404, s.At(where), "", "no such session")
		}
		ht.Contains(t, other.Run("and you?").Text, "still here")
	})
}

func TestAClientCanEraseWhileItPages(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{}, "")
		for range 4 {
			site.NewSession("{}")
		}
		// An application erases only the journal. The list passes over what is left, and DELETE removes that.
		half := site.NewSession("{}")
		site.check(site.catalog.Own.DeleteSessions(t.Context(), half.ID))
		erased := 0
		for after, more := "", true; more; more = after != "" {
			page := servertest.Decode[api.Page[api.Session]](t, site.Must(200, "GET /v1/sessions?limit=2&after="+after, ""))
			for _, s := range page.Items {
				site.Must(204, "DELETE /v1/sessions/"+s.ID, "")
				erased++
			}
			after = page.Next
		}
		half.Must(204, half.At("DELETE "), "")
		if rest := site.Must(200, "GET /v1/sessions", ""); erased != 4 || !strings.Contains(rest, `"items":[]`) {
			t.Errorf("erased %d, which leaves %s", erased, rest)
		}
	})
}

func TestRequestsThatRaceADeletionLeaveNothingBehind(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Model: modeltest.StartFunc(t, func(int, []byte) modeltest.Reply { return ht.Say("done") })}, "")
		for range 8 {
			s := site.NewSession("{}")
			var racing sync.WaitGroup
			for _, request := range [][2]string{{"POST /turns", `{"prompt":"a"}`}, {"DELETE ", ""}, {"DELETE ", ""}, {"GET /events?follow=false", ""}} {
				racing.Go(func() {
					if status, text := s.Try(s.At(request[0]), request[1]); status == 0 || status >= 500 {
						t.Errorf("%s: got %d: %s", request[0], status, text)
					}
				})
			}
			racing.Wait()
			// A turn may wait a second for its session, and to ask without a pause would meet the rate limit.
			for status, pause := 409, time.Tick(10*time.Millisecond); status == 409; <-pause {
				status, _ = s.Try(s.At("DELETE "), "")
			}
			s.Must(404, s.At("GET "), "")
		}
		ht.Contains(t, site.Must(200, "GET /metrics", ""), "bridle_turns_pending 0")
	})
}
