//go:build unix

package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

// remote is the fake over streamable HTTP.
type remote struct {
	url string
	// session is the only one that it knows.
	session, closed atomic.Int64
}

func newRemote(t *testing.T, token string) *remote {
	r := new(remote)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		var message request
		_ = json.Unmarshal(body, &message) // only a POST has one
		session := fmt.Sprint(r.session.Load())
		switch {
		case req.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case req.URL.Path != "/mcp", message.Method != "initialize" && req.Header.Get("Mcp-Session-Id") != session:
			w.WriteHeader(http.StatusNotFound)
		case req.Method == http.MethodDelete:
			r.closed.Add(1)
		case req.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case message.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case message.Params.Name == "freeze":
			<-req.Context().Done()
		case message.Params.Name == "crash":
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Mcp-Session-Id", session)
			w.Header().Set("Content-Type", "application/json")
			if message.Params.Name == "noise" {
				w.Header().Set("Content-Type", "text/event-stream")
				(&fake{out: w}).pour(strings.Repeat(": comment\n\n", 1<<10))
				return
			}
			(&fake{out: w}).handle(body)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/mcp"
	return r
}

func TestHeadersComeFromVariables(t *testing.T) {
	t.Setenv("TOKEN", "right-token")
	server := newRemote(t, "right-token")
	r := newRig(t, fmt.Sprintf(`
[[mcp]]
name = "s"
url = %[1]q
headers = { Authorization = "Bearer ${TOKEN}" }
[[mcp]]
name = "anonymous"
url = "%[1]s?key=${TOKEN}"
[[mcp]]
name = "astray"
url = "%[1]s/sse"
headers = { Authorization = "Bearer ${TOKEN}" }`, server.url))
	r.works("mcp__s__echo", "{}")
	hosttest.Contains(t, r.notices(), "give it a valid token", "often ends in /mcp")
	hosttest.Lacks(t, r.Journal(r.session), "right-token")
	check(t, r.session.Close())
	same(t, server.closed.Load(), 1)
}

func TestARemoteFaultCostsOneCall(t *testing.T) {
	t.Parallel()
	server, r := newRemote(t, "$LITERAL"), newRig(t, "")
	headers := map[string]string{"Authorization": "Bearer $LITERAL"}
	check(t, r.session.AddMCPServer(t.Context(), host.MCPServer{Name: "s", URL: server.url, Headers: headers}))
	check(t, r.session.AddMCPServer(t.Context(), host.MCPServer{Name: "hasty", URL: server.url, Headers: headers, Timeout: time.Second}))
	for tool, want := range map[string]string{"line": "over 32 MiB", "noise": "over 32 MiB", "crash": "EOF"} {
		r.fails("mcp__s__"+tool, "{}", want)
		r.works("mcp__s__echo", "{}")
	}
	r.fails("mcp__hasty__freeze", "{}", "(timeout)")
	r.works("mcp__hasty__echo", "{}")

	server.session.Add(1) // as after a restart
	r.fails("mcp__s__echo", "{}", "session")
	r.works("mcp__s__echo", "{}")
}

func TestARedirectTakesNoHeaderElsewhere(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	front := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer front.Close()
	err := newRig(t, "").session.AddMCPServer(t.Context(), host.MCPServer{Name: "s", URL: front.URL + "?key=literal-token"})
	refused(t, err, "it redirects to "+elsewhere.URL)
	hosttest.Lacks(t, err.Error(), "literal-token")
}
