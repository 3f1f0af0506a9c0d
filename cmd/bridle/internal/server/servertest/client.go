// Package servertest is a client of the HTTP API, for tests and benchmarks.
package servertest

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
)

// Client has one server's URL, and one token.
type Client struct {
	T          testing.TB
	URL, Token string
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// request takes "METHOD /path", and headers as pairs.
func (c Client) request(where, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(where, " ")
	r, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+c.Token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return web.Do(r)
}

// Try sends a request, given as "METHOD /path", with headers as pairs. If it gets
// no response, the status is 0 and the text says why.
func (c Client) Try(where, body string, headers ...string) (status int, text string) {
	response, err := c.request(where, body, headers...)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

// Must is Try for a request that must get the given status.
func (c Client) Must(status int, where, body string, headers ...string) string {
	c.T.Helper()
	got, text := c.Try(where, body, headers...)
	if got != status {
		c.T.Fatalf("%s: got %d, want %d: %s", where, got, status, text)
	}
	return text
}

// Decode reads JSON.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// Session is a client within one session.
type Session struct {
	Client
	ID string
}

// NewSession starts a session.
func (c Client) NewSession(body string) Session {
	c.T.Helper()
	return Session{c, Decode[struct{ ID string }](c.T, c.Must(http.StatusCreated, "POST /v1/sessions", body)).ID}
}

// At puts the session's path before that of "METHOD /path".
func (s Session) At(where string) string {
	return strings.Replace(where, " ", " /v1/sessions/"+s.ID, 1)
}

// Start returns the ID of a turn that has been accepted.
func (s Session) Start(prompt string, headers ...string) string {
	s.T.Helper()
	body, _ := json.Marshal(map[string]string{"prompt": prompt}) // strings encode
	return Decode[store.Turn](s.T, s.Must(http.StatusAccepted, s.At("POST /turns"), string(body), headers...)).ID
}

// Wait returns a turn once it has ended, which must be for the given reason.
func (s Session) Wait(turn string, reason event.Reason) store.Turn {
	s.T.Helper()
	ended := Decode[store.Turn](s.T, s.Must(http.StatusOK, s.At("GET /turns/"+turn+"?wait=300"), ""))
	if ended.Reason != reason {
		s.T.Fatalf("got %+v, want a turn that ended as %s", ended, reason)
	}
	return ended
}

// Run runs a turn, which must be completed.
func (s Session) Run(prompt string) store.Turn {
	s.T.Helper()
	return s.Wait(s.Start(prompt), event.Completed)
}

// Journal returns the stream of the events so far.
func (s Session) Journal() string {
	s.T.Helper()
	return s.Must(http.StatusOK, s.At("GET /events?follow=false"), "")
}

// Stream reads a session's events, and fails the test at a gap or a repeat.
type Stream struct {
	io.Closer
	// Last is the number of the last event that was read.
	Last  int64
	t     testing.TB
	lines *bufio.Reader
}

// Follow opens the stream of the events after the one with a number.
func (s Session) Follow(after int64) *Stream {
	s.T.Helper()
	response, err := s.request(s.At("GET /events"), "", "Last-Event-ID", strconv.FormatInt(after, 10))
	if err != nil || response.StatusCode != http.StatusOK {
		s.T.Fatalf("open the stream: %v, %v", response, err)
	}
	s.T.Cleanup(func() { response.Body.Close() })
	return &Stream{response.Body, after, s.T, bufio.NewReader(response.Body)}
}

// Until returns the data of the next event that has a type, or a name.
func (s *Stream) Until(kind string) string {
	s.t.Helper()
	for name := ""; ; {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			s.t.Fatalf("the stream ended after event %d, with no %s: %v", s.Last, kind, err)
		}
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "event":
			name = value
		case "id":
			s.Last++
			if value != strconv.FormatInt(s.Last, 10) {
				s.t.Fatalf("got event %s, want %d", value, s.Last)
			}
		case "data":
			if name == kind || name == "" && Decode[event.Event](s.t, value).Data.Type() == kind {
				return value
			}
			name = ""
		}
	}
}
