package model

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/recipe"
)

func TestARecipeCanNameEveryDialect(t *testing.T) {
	for name := range dialects {
		path := filepath.Join(t.TempDir(), "user.toml")
		must(t, os.WriteFile(path, []byte("model.api = '"+name+"'"), 0o600))
		r, err := recipe.Load(recipe.Sources{User: path, Workspace: t.TempDir(), Getenv: func(string) string { return "" }})
		must(t, err)
		e, err := NewEndpoint(r.Model, nil)
		must(t, err)
		// Stored headers of the default API name none, and a new one must equal them.
		if got := e.Header("").API; e.dialect != dialects[name] || got != strings.TrimPrefix(name, defaultAPI) {
			t.Errorf("%s: the header names %q", name, got)
		}
	}
}

func TestAnEndpointRefusesAnUnknownAPI(t *testing.T) {
	_, err := NewEndpoint(recipe.Model{API: "next"}, nil)
	wantError(t, err, `"next"`, "does not know")
}

func TestAdaptTriesTheLimitsOtherName(t *testing.T) {
	e, err := NewEndpoint(recipe.Model{MaxOutputTokens: 9}, nil)
	must(t, err)
	for _, want := range []string{`{"max_completion_tokens":9}`, `{"max_tokens":9}`} {
		// Sessions share an endpoint, so two may have the same header refused.
		sent := e.Header("")
		if e.Adapt(sent, ErrOverflow) || !e.Adapt(sent, ErrTokenField) || !e.Adapt(sent, ErrTokenField) || marshal(t, e.Header("").Params) != want {
			t.Errorf("after %s comes %s, want %s", sent.Params, e.Header("").Params, want)
		}
	}
	for _, settings := range []recipe.Model{{}, {API: "responses", MaxOutputTokens: 9}} {
		e, err := NewEndpoint(settings, nil)
		must(t, err)
		if e.Adapt(e.Header(""), ErrTokenField) {
			t.Errorf("%+v has no other name to try", settings)
		}
	}
}

// merging writes all user messages as one, so it leaves that message open for its tail to close.
type merging struct {
	surface.Encoder
	w dialect.Writer
}

func (m *merging) User(u event.UserMessage) { m.w.Next().Text("", u.Text) }
func (m *merging) Bytes() []byte            { return m.w.Bytes() }
func (m *merging) Tail(bool) string         { return "]}]}" }

type wholeReply struct{}

func (wholeReply) Decode(chunk []byte) (d dialect.Delta, err error) {
	err = json.Unmarshal(chunk, &d)
	return d, err
}

func TestAnotherAPINeedsOnlyALineInTheTable(t *testing.T) {
	dialects["other"] = &dialect.Dialect{
		Path:      "turns",
		Authorize: func(h http.Header, key string) { h.Set("X-Api-Key", key) },
		Params:    func(recipe.Model, dialect.Params) dialect.Params { return nil },
		Encodings: []int{7},
		NewEncoder: func(event.RequestHeader) surface.Encoder {
			m := new(merging)
			m.w.Raw(`{"turns":[{"user":[`)
			return m
		},
		NewDecoder: func() dialect.Decoder { return wholeReply{} },
	}
	defer delete(dialects, "other")
	var sent []string
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(r.Body)
		sent = append(sent, r.URL.Path+" "+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+" "+string(body))
		return ok(strings.NewReader(events(`{"Text":"hi","Finish":"stop"}`)))
	})}
	e, err := NewEndpoint(recipe.Model{API: "other", BaseURL: "http://model.test", APIKey: "k", StallTimeout: longestWait}, client)
	must(t, err)
	s := surface.Surface{NewEncoder: NewEncoder}
	s.Apply(event.Event{Data: e.Header("")})
	for _, text := range []string{"a", "b"} {
		s.Apply(event.Event{Data: event.UserMessage{Text: text}})
		req, err := s.Request()
		must(t, err)
		if reply, err := e.Client.Generate(t.Context(), req, Watcher{}); err != nil || reply.Text != "hi" {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	const want = `/turns k {"turns":[{"user":["a"]}]}` + "\n" + `/turns k {"turns":[{"user":["a","b"]}]}`
	if got := strings.Join(sent, "\n"); got != want {
		t.Errorf("sent\n%s", got)
	}
}
