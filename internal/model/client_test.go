package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const testKey = "key-for-tests"

var testOrigins = Origins{Address: "base_url at a.toml:2", KeyAdvice: "check the key in MY_KEY", Recipe: "a.toml", Name: "test", NamePlace: "a.toml:3"}

// config is the settings that these tests vary.
type config struct {
	BaseURL, APIKey string
	Header          http.Header
	Secrets         []string
	Client          *http.Client
	StallTimeout    time.Duration
	Retries         int
	Origins         Origins
}

func connect(cfg config) Model {
	return newClient(recipe.Model{
		BaseURL: cfg.BaseURL, APIKey: cfg.APIKey, Retries: cfg.Retries, StallTimeout: cmp.Or(cfg.StallTimeout, 2*time.Minute),
		ResolvedHeaders: recipe.ResolvedHeaders{Values: cfg.Header, Secrets: cfg.Secrets},
	}, cfg.Origins, cfg.Client)
}

func request(t *testing.T) surface.Request {
	t.Helper()
	return requestFor(t, "")
}

// requestFor folds a conversation in which the user and the model take turns.
func requestFor(t *testing.T, api string, messages ...string) surface.Request {
	t.Helper()
	s := surface.Surface{NewEncoder: NewEncoder}
	s.Apply(event.Event{Data: event.RequestHeader{Encoding: surface.Encoding, API: api, Model: "test"}})
	for i, text := range messages {
		if i%2 == 0 {
			s.Apply(event.Event{Data: event.UserMessage{Text: text}})
		} else {
			s.Apply(event.Event{Data: event.AssistantMessage{Text: text}})
		}
	}
	req, err := s.Request()
	if err != nil {
		t.Fatal(err)
	}
	return req
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory returns a model that has a function in place of a network.
func inMemory(cfg config, answer transport) Model {
	cfg.BaseURL, cfg.APIKey, cfg.Client = "http://model.test/v1", testKey, &http.Client{Transport: answer}
	cfg.Origins = testOrigins
	return connect(cfg)
}

func ok(body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

func answering(body io.Reader) Model {
	return inMemory(config{}, func(*http.Request) (*http.Response, error) { return ok(body) })
}

func read(t *testing.T, stream string) (event.AssistantMessage, error) {
	return answering(strings.NewReader(stream)).Generate(t.Context(), request(t), Watcher{})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
	if err != nil && strings.Contains(err.Error(), testKey) {
		t.Errorf("the error holds the key: %v", err)
	}
}

var atOnce = http.Header{"Retry-After": {"0"}}

func TestEveryAttemptSendsTheRequestsOwnBytes(t *testing.T) {
	checkAttempts(t, "")
	checkAttempts(t, "responses")
}

func checkAttempts(t *testing.T, api string) {
	server := modeltest.Start(t,
		modeltest.Reply{Status: http.StatusServiceUnavailable, Header: atOnce},
		modeltest.Reply{Text: "é!", Reasoning: "hm", Calls: []modeltest.Call{{ID: "a", Tool: "ls", Args: `{"x":1}`}}, Usage: &event.Usage{Input: 5, Cached: 1, Output: 2}},
	)
	req := requestFor(t, api, "<é> \u2028")
	got, err := connect(config{BaseURL: server.URL + "/", APIKey: testKey + "\n", Retries: 1}).Generate(t.Context(), req, Watcher{})
	got.Items = nil
	want := event.AssistantMessage{
		Text: "é!", Reasoning: "hm", FinishReason: "tool_calls",
		Calls: []event.Call{{ID: "a", Tool: "ls", Arguments: `{"x":1}`}}, Usage: event.Usage{Input: 5, Cached: 1, Output: 2},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	body, _ := io.ReadAll(req.Body())
	for i, header := range server.Headers() {
		if !bytes.Equal(server.Bodies()[i], body) || header.Get("Authorization") != "Bearer "+testKey || header.Get("Content-Length") == "" {
			t.Errorf("attempt %d sent %v\n%s", i+1, header, server.Bodies()[i])
		}
	}
}

func TestExtraHeadersAreSentAndTheirSecretsNeverShown(t *testing.T) {
	const secret = testKey + "-and-more"
	server := modeltest.Start(t, modeltest.Reply{Status: http.StatusForbidden, Body: "bad token " + secret + "!"})
	cfg := config{BaseURL: server.URL, APIKey: testKey, Header: http.Header{"X-Token": {"is " + secret}}, Secrets: []string{secret}}
	_, err := connect(cfg).Generate(t.Context(), request(t), Watcher{})
	if wantError(t, err, "bad token [key]!"); server.Headers()[0].Get("X-Token") != "is "+secret {
		t.Errorf("sent %v", server.Headers())
	}
}

func TestStepsShareAConnection(t *testing.T) {
	// The stream ends only once the client has all of it, and is about to leave.
	seen := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, events(hi, stop, done))
		_ = http.NewResponseController(w).Flush()
		<-seen
	}))
	defer server.Close()
	reused := 0
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		if c.Reused {
			reused++
		}
	}})
	m := connect(config{BaseURL: server.URL})
	for range 5 {
		if _, err := m.Generate(ctx, request(t), Watcher{Text: func(string) { seen <- struct{}{} }}); err != nil {
			t.Fatal(err)
		}
	}
	if reused == 0 {
		t.Error("each step made a new connection")
	}
}

func TestAConnectionThatTheServerDropsIsReplaced(t *testing.T) {
	var used sync.Map
	var dropped atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, events(hi, stop, done))
	}))
	defer server.Close()
	m := connect(config{BaseURL: server.URL})
	told := 0
	for range 3 {
		_, err := m.Generate(t.Context(), request(t), Watcher{Retry: func(r event.RequestRetry) error {
			if r.Reconnect {
				told++
			}
			return nil
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
	if told == 0 || told < int(dropped.Load()) {
		t.Errorf("%d requests were dropped, and the watcher was told of %d", dropped.Load(), told)
	}
}

type failureCase struct {
	reply   modeltest.Reply
	retried bool
	is      error
	want    string
}

// These fail in the same way through either API.
var failures = map[string]failureCase{
	"rate limit":          {reply: modeltest.Reply{Status: 429, Body: `{"error":{"message":"Slow down."}}`}, retried: true, want: "answered 429 Too Many Requests: Slow down"},
	"timeout":             {reply: modeltest.Reply{Status: 408}, retried: true, want: "408"},
	"gateway page":        {reply: modeltest.Reply{Status: 502, Body: "<html>\n<title>Bad &amp; sad</title>"}, retried: true, want: `a web page, "Bad & sad"`},
	"terminal controls":   {reply: modeltest.Reply{Status: 500, Body: "a\x1b[2J\nb"}, retried: true, want: "a [2J b"},
	"a list":              {reply: modeltest.Reply{Status: 400, Body: `[{"error":{"message":"bad schema"}}]`}, want: ": bad schema"},
	"a detail":            {reply: modeltest.Reply{Status: 422, Body: `{"detail":"bad role"}`}, want: ": bad role"},
	"wrong key":           {reply: modeltest.Reply{Status: 401, Body: `{"error":{"message":"Bad key ` + testKey + `"}}`}, want: "Bad key [key]; check the key in MY_KEY"},
	"forbidden":           {reply: modeltest.Reply{Status: 403}, want: "in MY_KEY; it needs the right to use this model"},
	"wrong model":         {reply: modeltest.Reply{Status: 404, Body: `{"error":"model 'x' not found"}`}, want: "check the model's name at a.toml:3, and that base_url at a.toml:2"},
	"no quota":            {reply: modeltest.Reply{Status: 429, Body: `{"error":{"message":"No.","code":"insufficient_quota"}}`}, want: "no quota"},
	"model has no tools":  {reply: modeltest.Reply{Status: 400, Body: `{"error":{"message":"x does not support tools"}}`}, want: "needs tool calls"},
	"tools are off":       {reply: modeltest.Reply{Status: 500, Body: `{"error":{"message":"tools param requires --jinja flag"}}`}, want: "needs tool calls"},
	"wants the other API": {reply: modeltest.Reply{Status: 404, Body: "This model is only supported in v1/responses"}, want: `api = "responses"`},
	"limit too high":      {reply: modeltest.Reply{Status: 400, Body: "max_tokens is too large"}, want: "check max_output_tokens"},
	"wants the new field": {reply: modeltest.Reply{Status: 400, Body: `{"error":{"message":"Unsupported parameter: 'max_tokens'"}}`}, is: ErrTokenField},
	"wants the old field": {reply: modeltest.Reply{Status: 422, Body: `{"detail":[{"type":"extra_forbidden","loc":["max_completion_tokens"]}]}`}, is: ErrTokenField},
	"overflow by code":    {reply: modeltest.Reply{Status: 400, Body: `{"error":{"code":"context_length_exceeded"}}`}, is: ErrOverflow},
	"overflow by type":    {reply: modeltest.Reply{Status: 400, Body: `{"error":{"type":"exceed_context_size_error"}}`}, is: ErrOverflow},
	"overflow, and limit": {reply: modeltest.Reply{Status: 400, Body: "max_tokens is not allowed past the Maximum context length"}, is: ErrOverflow},
	"overflow as a 500":   {reply: modeltest.Reply{Status: 500, Body: "the request exceeds the available context size"}, is: ErrOverflow},
	"overflow in stream":  {reply: modeltest.Reply{Body: events(`{"error":{"message":"Your input exceeds the context window"}}`)}, is: ErrOverflow},
	"body too large":      {reply: modeltest.Reply{Status: 413}, is: ErrOverflow},

	"error in stream":     {reply: modeltest.Reply{Body: events(hi, `{"error":{"message":"oops"}}`), Hang: true}, retried: true, want: "reported an error: oops"},
	"429 in stream":       {reply: modeltest.Reply{Body: events(`{"id":"x","error":{"code":429,"message":"busy"}}`)}, retried: true, want: "busy"},
	"400 in stream":       {reply: modeltest.Reply{Body: events(`{"object":"error","code":400,"message":"bad"}`)}, want: ": bad"},
	"bad input in stream": {reply: modeltest.Reply{Body: events(`{"error":{"type":"invalid_request_error","message":"bad"}}`)}, want: ": bad"},
	"error after finish":  {reply: modeltest.Reply{Body: events(hi, stop, `{"error":"oops"}`)}, retried: true, want: "oops"},
	"error event":         {reply: modeltest.Reply{Body: "event: error\ndata: it broke\n\n"}, retried: true, want: ": it broke"},
	"error field":         {reply: modeltest.Reply{Body: `error: {"code":400,"message":"bad"}` + "\n\n"}, want: ": bad"},
	"error, not streamed": {reply: modeltest.Reply{Body: `{"error":{"code":"401"}}`}, want: "check the key"},
	"finish reason error": {reply: modeltest.Reply{Text: "hi", Finish: "error"}, retried: true, want: "broke off"},
	"no finish reason":    {reply: modeltest.Reply{Body: events(hi, done)}, retried: true, want: "before the reply was finished"},
	"empty answer":        {reply: modeltest.Reply{Status: 200}, retried: true, want: "before the reply was finished"},
	"broken chunk":        {reply: modeltest.Reply{Body: events(hi, `{"choi`, stop)}, retried: true, want: "cannot be read"},
	"a web page":          {reply: modeltest.Reply{Body: "<!doctype html>\n<title>Sign in</title>"}, want: `other than a reply: a web page, "Sign in"; check that base_url`},
	"another API":         {reply: modeltest.Reply{Body: `{"status":"up"}`}, want: "other than a reply"},
}

func TestFailures(t *testing.T) {
	t.Run("chat", func(t *testing.T) { checkFailures(t, "", failures) })
	t.Run("responses", func(t *testing.T) {
		checkFailures(t, "responses", failures)
		checkFailures(t, "responses", responseFailures)
	})
}

func checkFailures(t *testing.T, api string, failures map[string]failureCase) {
	errRetried := errors.New("retried")
	for name, test := range failures {
		t.Run(name, func(t *testing.T) {
			server := modeltest.Start(t, test.reply)
			_, err := connect(config{BaseURL: server.URL, APIKey: testKey, Retries: 5, Origins: testOrigins}).Generate(t.Context(), requestFor(t, api), Watcher{
				Retry: func(r event.RequestRetry) error { return errors.Join(errRetried, errors.New(r.Error)) },
			})
			wantError(t, err, server.URL, test.want)
			if errors.Is(err, errRetried) != test.retried {
				t.Errorf("got %v, want retried = %v", err, test.retried)
			}
			for _, kind := range []error{ErrOverflow, ErrTokenField} {
				if errors.Is(err, kind) != errors.Is(test.is, kind) {
					t.Errorf("got %v, want the kind %v", err, test.is)
				}
			}
		})
	}
}

func TestWrongSettings(t *testing.T) {
	server := modeltest.Start(t)
	root := strings.TrimSuffix(server.URL, "/v1")
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for _, test := range []struct{ baseURL, key, want string }{
		{baseURL: root, want: "try " + server.URL},
		{baseURL: server.URL + "/chat/completions", want: "take /chat/completions off"},
		{baseURL: strings.Replace(root, "//", "//me:"+testKey+"@", 1) + "/v2?key=" + testKey, want: root + "/v2 answered 404"},
		{baseURL: strings.Replace(server.URL, "http", "https", 1), want: "does not speak HTTPS"},
		{baseURL: untrusted.URL, want: "is not trusted"},
		{baseURL: strings.TrimPrefix(server.URL, "http://"), want: "not an HTTP URL"},
		{baseURL: "", want: "not an HTTP URL"},
		{baseURL: server.URL, key: testKey + "\nmore", want: "line break"},
	} {
		_, err := connect(config{BaseURL: test.baseURL, APIKey: test.key, Retries: 5}).Generate(t.Context(), request(t), Watcher{
			Retry: func(event.RequestRetry) error { return errors.New("retried") },
		})
		wantError(t, err, test.want)
	}
}

func TestRedirectsStayOnTheOrigin(t *testing.T) {
	elsewhere := modeltest.Start(t)
	redirect := func(status int, to string) modeltest.Reply {
		return modeltest.Reply{Status: status, Header: http.Header{"Location": {to + "/chat/completions"}}}
	}
	server := modeltest.Start(t, redirect(307, "/v1"), modeltest.Reply{Text: "hi"}, redirect(307, elsewhere.URL), redirect(302, "/v1"))
	m := connect(config{BaseURL: server.URL, APIKey: testKey, Client: &http.Client{}, Retries: 5})

	if reply, err := m.Generate(t.Context(), request(t), Watcher{}); err != nil || reply.Text != "hi" || !bytes.Equal(server.Bodies()[0], server.Bodies()[1]) {
		t.Fatalf("got %+v, %v", reply, err)
	}
	for _, to := range []string{elsewhere.URL, server.URL} {
		_, err := m.Generate(t.Context(), request(t), Watcher{})
		wantError(t, err, "redirected the request: "+to)
	}
}

func TestTheBaseURLsQueryIsKept(t *testing.T) {
	var got string
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		got = r.URL.String()
		return nil, net.ErrClosed
	})}
	_, err := connect(config{BaseURL: "http://model.test/v1?key=" + testKey, Client: client}).Generate(t.Context(), request(t), Watcher{})
	wantError(t, err, "lost the connection")
	if got != "http://model.test/v1/chat/completions?key="+testKey {
		t.Errorf("asked %s", got)
	}
}

func TestCancelEndsTheStream(t *testing.T) {
	server := modeltest.Start(t, modeltest.Reply{Text: "hi", Hang: true})
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("out of time")
	_, err := connect(config{BaseURL: server.URL, Retries: 5}).Generate(ctx, request(t), Watcher{Text: func(string) { cancel(cause) }})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
