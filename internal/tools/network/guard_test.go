package network

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/testkit/wiretest"
)

// web starts the user's proxy, which answers each plain request itself.
func web(t *testing.T) {
	wiretest.Resolve(t)
	wiretest.UsersProxy(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), func(_ string, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
}

// status sends a request, given as its method and target, to a link's proxy.
func status(t tester, l *Link, request string) int {
	conn := dialProxy(t, l)
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: any.test\r\n%s\r\n", request, login(l))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection is closed
	must(t, err)
	return response.StatusCode
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

// says makes the person give one answer, and counts the questions.
func (f *fixture) says(outcome event.Outcome) *atomic.Int32 {
	questions := new(atomic.Int32)
	f.person = func(context.Context, gate.Question) event.Outcome {
		questions.Add(1)
		return outcome
	}
	return questions
}

func TestWhatTheModelIsTold(t *testing.T) {
	web(t)
	for _, c := range []struct {
		rule    string
		person  event.Outcome
		request string
		note    string
	}{
		{"allow http", "", "CONNECT a.test:443", `a connection to a.test needs approval, and nobody is there to give it. The user can add allow = ["http(a.test)"] under [permissions]`},
		{"allow http(GET a.test)", "", "PUT http://a.test/x?key=1", `PUT http://a.test/x needs approval, and nobody is there to give it. The user can add allow = ["http(PUT a.test)"] under [permissions]`},
		{"allow http", event.Rejected, "CONNECT a.test:22", "the user refused a connection to a.test:22"},
		{"ask http(a.test)", "", "CONNECT a.test:443", "rule http(a.test) (test) asks: it covers a connection to a.test. It needs approval, and nobody is there to give it. Do without it, or tell the user what to allow"},
		{"deny http(*.test)", "", "CONNECT a.test:443", "denied by rule http(*.test) (test): it covers a connection to a.test. The same holds for every tool. Do the task without this, or tell the user what you need"},
		{"allow http(a.test)", "", "CONNECT 2130706433:1", `"2130706433" is not a host's name in ASCII, or an address`},
		{"allow http(a.test)", "", "GET ftp://a.test/x", `a request to the proxy needs a whole http:// or https:// address, not "ftp://a.test/x"`},
	} {
		f := setup(t, c.rule)
		f.says(c.person)
		l, done := f.attach(t)
		for range 2 {
			want(t, c.request, status(t, l, c.request), http.StatusForbidden)
			want(t, "the note", l.Notes(), "[Network: "+c.note+".]")
		}
		done()
	}
}

func TestAYesToAHostDoesNotAnswerAHookOrANewRule(t *testing.T) {
	web(t)
	f := setup(t)
	f.hook = func(e abi.Effect) abi.Decision {
		if e.Method == http.MethodPost {
			return abi.Ask("it posts")
		}
		return abi.Continue()
	}
	questions := f.says(event.AllowedOnce)
	l, done := f.attach(t)
	defer done()
	for _, step := range []struct {
		request   string
		questions int32
	}{{"GET http://a.test/1", 1}, {"GET http://a.test/2", 1}, {"POST http://a.test/3", 2}, {"POST http://a.test/4", 3}, {"GET http://a.test:81/", 4}} {
		want(t, step.request, status(t, l, step.request), http.StatusOK)
		want(t, "questions after "+step.request, questions.Load(), step.questions)
	}
	f.says(event.Rejected)
	want(t, "a request that the hook asks about", status(t, l, "POST http://a.test/5"), http.StatusForbidden)
	want(t, "the next", status(t, l, "GET http://a.test/6"), http.StatusOK)
	f.setRules(t, "ask http(a.test)")
	want(t, "a request that a new rule asks about", status(t, l, "GET http://a.test/7"), http.StatusForbidden)
}

func TestARuleThatComesDuringAQuestionCounts(t *testing.T) {
	web(t)
	f := setup(t)
	f.person = func(context.Context, gate.Question) event.Outcome {
		f.setRules(t, "deny http(POST a.test)")
		return event.AllowedOnce
	}
	l, done := f.attach(t)
	defer done()
	want(t, "a tunnel that could carry a POST", status(t, l, "CONNECT a.test:443"), http.StatusForbidden)
}

func TestARuleFromOneAnswerSparesTheQuestionsBehindIt(t *testing.T) {
	web(t)
	f := setup(t)
	var judged, asked sync.WaitGroup
	var questions atomic.Int32
	judged.Add(3)
	f.hook = func(abi.Effect) abi.Decision {
		judged.Done()
		return abi.Continue()
	}
	f.person = func(context.Context, gate.Question) event.Outcome {
		judged.Wait()
		questions.Add(1)
		f.setRules(t, "allow http(a.test)")
		return event.AllowedOnce
	}
	for range 3 {
		l, done := f.attach(t)
		defer done()
		asked.Go(func() { want(t, "the status", status(t, l, "CONNECT a.test:443"), http.StatusOK) })
	}
	asked.Wait()
	want(t, "questions", questions.Load(), 1)
}

func TestRefusalsCannotFloodTheJournal(t *testing.T) {
	web(t)
	f := setup(t, "allow http(allowed.test)")
	l, done := f.attach(t)
	defer done()
	for i := range 3 * maxRefusals {
		want(t, "the status", status(t, l, fmt.Sprintf("CONNECT host%d.test:443", i/2)), http.StatusForbidden)
	}
	want(t, "calls", len(f.calls.Take()), maxRefusals)
	want(t, "notes", strings.Count(l.Notes(), "[Network: "), maxNotes)
	want(t, "an allowed host", status(t, l, "CONNECT allowed.test:443"), http.StatusOK)

	later, cancel := context.WithCancel(t.Context())
	defer cancel()
	l.During(later)
	f.says(event.AllowedOnce)
	want(t, "a host in a later call", status(t, l, "CONNECT host1.test:443"), http.StatusOK)
}

func TestAQuestionEndsWithItsProcess(t *testing.T) {
	web(t)
	f := setup(t)
	asked, ended := make(chan struct{}), make(chan struct{})
	f.person = func(ctx context.Context, _ gate.Question) event.Outcome {
		close(asked)
		<-ctx.Done()
		close(ended)
		return event.AllowedOnce
	}
	l, done := f.attach(t)
	conn := dialProxy(t, l)
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT a.test:443 HTTP/1.1\r\n%s\r\n", login(l))
	<-asked
	done()
	<-ended
	answer, _ := io.ReadAll(conn)
	want(t, "whether it was opened", strings.Contains(string(answer), " 200 "), false)
}

func TestAProxyOnTheMachinesLoopbackNeedsItsPassword(t *testing.T) {
	web(t)
	f := setup(t, "allow http(a.test)")
	l, done := f.attach(t)
	defer done()
	for sent, answer := range map[string]string{
		"CONNECT a.test:443 HTTP/1.0\r\n\r\n": "HTTP/1.0 407 ",
		"GET http://a.test/ HTTP/1.0\r\n\r\n": "HTTP/1.0 407 ",
		"\x05\x01\x00":                        "\x05\xff",
		"\x05\x01\x02\x01\x01u\x01p":          "\x05\x02\x01\x01",
	} {
		conn := dialProxy(t, l)
		fmt.Fprint(conn, sent)
		got, _ := io.ReadAll(conn)
		conn.Close()
		if !strings.HasPrefix(string(got), answer) {
			t.Errorf("%q got %q", sent, got)
		}
	}
	want(t, "calls", len(f.calls.Take()), 0)
}
