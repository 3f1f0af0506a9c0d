// Package modeltest runs an OpenAI-compatible server on loopback, for tests.
package modeltest

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/bridle/bridle/host/event"
)

// Reply is the server's answer to one request.
type Reply struct {
	Text      string
	Reasoning string
	Calls     []Call
	// Finish is the finish_reason. It defaults to "tool_calls" where there are
	// calls, and to "stop".
	Finish string
	// Usage is left out of the stream if nil.
	Usage *event.Usage

	// If Status or Body is set, they are sent as they are, in place of a stream
	// made from the fields above. Status defaults to 200.
	Status int
	Body   string
	Header http.Header

	// Hang holds the request open until it is cancelled. What the reply has is
	// sent first, without a finish_reason.
	Hang bool
	// Before runs when the request has been recorded, before anything is sent.
	Before func()
}

// Call is a tool call in a reply. Args is JSON text, which need not be valid.
type Call struct {
	ID, Tool, Args string
}

// Server answers requests to either API, and records them.
type Server struct {
	// URL is the base URL, which ends in /v1.
	URL string

	mu      sync.Mutex
	bodies  [][]byte
	headers []http.Header
}

// Start runs a server that gives the replies in order, until the test ends.
// One request too many fails the test.
func Start(t testing.TB, replies ...Reply) *Server {
	t.Helper()
	return StartFunc(t, func(n int, _ []byte) Reply {
		if n >= len(replies) {
			t.Errorf("modeltest: got request %d, but has only %d replies", n+1, len(replies))
			return Reply{Status: http.StatusBadRequest, Body: "modeltest has no more replies"}
		}
		return replies[n]
	})
}

// StartFunc runs a server that asks answer for each reply, until the test ends.
// Requests are numbered from 0, and those that overlap are answered side by side.
func StartFunc(t testing.TB, answer func(n int, body []byte) Reply) *Server {
	t.Helper()
	s := &Server{}
	mux := http.NewServeMux()
	for path, stream := range map[string]func(Reply) string{"chat/completions": Reply.chatStream, "responses": Reply.responsesStream} {
		mux.HandleFunc("POST /v1/"+path, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return // The client has gone.
			}
			answer(s.record(body, r.Header), body).serve(r.Context(), w, stream)
		})
	}
	server := httptest.NewUnstartedServer(mux)
	// The test's context ends before its cleanups run, which frees hanging replies.
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Bodies returns the exact bytes of each request so far.
func (s *Server) Bodies() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// Headers returns the headers of each request so far.
func (s *Server) Headers() []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.headers)
}

func (s *Server) record(body []byte, header http.Header) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies = append(s.bodies, body)
	s.headers = append(s.headers, header.Clone())
	return len(s.bodies) - 1
}

// serve ignores failed writes: a client is free to hang up.
func (r Reply) serve(ctx context.Context, w http.ResponseWriter, stream func(Reply) string) {
	if r.Before != nil {
		r.Before()
	}
	body := r.Body
	if r.Status == 0 && body == "" {
		w.Header().Set("Content-Type", "text/event-stream")
		body = stream(r)
	}
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	_, _ = io.WriteString(w, body)
	if r.Hang {
		_ = http.NewResponseController(w).Flush()
		<-ctx.Done()
	}
}
