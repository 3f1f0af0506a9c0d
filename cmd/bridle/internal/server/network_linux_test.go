package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestConnectionsAndPorts(t *testing.T) {
	testenv.Need(t, "bwrap")
	testenv.Need(t, "curl")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the page") }))
	defer web.Close()
	command := "curl -s --noproxy x " + web.URL
	fetch := ht.Use("shell", fmt.Sprintf(`{"command":%q}`, command))
	site := onSQLite(t)(ht.Setup{Replies: replies{
		fetch, ht.Use("shell", `{"command":"true","background":true,"ports":[4009]}`), ht.Say("ok"),
		fetch, fetch, ht.Say("ok"),
	}}, "tenant.trusted = { approve_escapes = true, workspaces.shared = 'work' }")

	s := site.NewSession("{}")
	s.Run("go")
	ht.Contains(t, s.Journal(), `"outcome":"rejected","by":"the server"`, "forwards no port")
	ht.Lacks(t, s.Journal(), "the page")

	s = site.as("trusted", "dev").NewSession("{}")
	turn := s.Start("go")
	answer := s.At("POST /approvals/" + idIn(t, s.Follow(0).Until("approval")))
	ht.Contains(t, s.Must(200, s.At("GET /approvals"), ""), `"command":"`+command, `"rules":["http(127.0.0.1:`)
	refuses(s.Client, 422, answer, `{"outcome":"rejected","for_session":true}`, "still waits")
	s.Must(204, answer, `{"outcome":"allowed-once","for_session":true}`)
	s.Wait(turn, event.Completed)
	if strings.Count(s.Journal(), `"content":"the page"`) != 2 {
		t.Errorf("the second command did not connect:\n%s", s.Journal())
	}
}
