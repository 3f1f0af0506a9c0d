package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

func TestModelThatStalls(t *testing.T) {
	w := newWorld(t, ht.Setup{Recipe: "retries = 0\nstall_timeout = '1s'\n" + unconfined, Replies: []modeltest.Reply{
		{Calls: []modeltest.Call{counted("job", "echo up; sleep 600", true)}},
		{Calls: []modeltest.Call{counted("unfinished", "true", false)}, Hang: true},
		ht.Say("done"),
	}})
	w.turn("hello").fails(1, "stall_timeout")
	w.turn("--resume", "last", "go on").succeeds()
	ht.Lacks(t, w.File("effects"), "unfinished")
	w.audit()
}

func TestModelThatNeverStopsCalling(t *testing.T) {
	w := newWorld(t, ht.Setup{Recipe: unconfined, Model: serve(t, func(n int, _ []byte) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{counted(fmt.Sprint("job", n), "echo up; sleep 600", true)}}
	})})
	w.turn("--budget", "steps=3", "hello").fails(4, "steps", "--budget")
	w.audit()
}

func TestModelThatNeverStopsWriting(t *testing.T) {
	chunk := fmt.Sprintf("data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", strings.Repeat("and on ", 4000))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for err == nil {
			_, err = io.WriteString(w, chunk)
		}
	}))
	defer server.Close()
	w := newWorld(t, ht.Setup{Model: &modeltest.Server{URL: server.URL}})
	w.turn("hello").fails(1, "never ends", "max_output_tokens")
	w.audit()
}
