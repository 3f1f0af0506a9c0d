// These tests check that guests in Go, Rust, JavaScript and Extism
// behave alike. Each file in testdata/cases is one guest's life: its init
// message, then calls with the requests and the reply that each must give.
// To check another SDK, port the guest in testdata/go and add it to the test.
package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/sandbox"
)

// engine is shared, so that each module is compiled once.
var engine = testguest.Engine()

// step is one message of a case. The first is init.
type step struct {
	Name string
	Send json.RawMessage
	// Host lists, in order, the requests that the guest must make.
	Host []struct{ Request, Response json.RawMessage }
	// Reply, if set, is the reply that it must give.
	Reply json.RawMessage
	// Fails, if set, is text that its error, its trap or its log must hold.
	Fails string
}

func TestConformance(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, language := range languages {
		t.Run(language.name, func(t *testing.T) {
			guest := language.build(t)
			for _, file := range files {
				t.Run(strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
					var steps []step
					if err := json.Unmarshal(read(t, file), &steps); err != nil {
						t.Fatal(err)
					}
					play(t, guest, steps)
				})
			}
		})
	}
}

func play(t *testing.T, guest guest, steps []step) {
	var module *sandbox.Guest
	steps[0].check(t, func(message []byte, host sandbox.Host) (reply []byte, err error) {
		init := string(message[:len(message)-1]) + guest.initFields + "}"
		module, err = engine.Load(t.Context(), sandbox.Spec{
			Name: "test", Wasm: guest.wasm, Init: []byte(init), Host: host, Limits: sandbox.Limits{Time: time.Minute},
		})
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { module.Close() })
		return module.InitReply(), nil
	})
	if t.Failed() {
		return
	}
	for _, step := range steps[1:] {
		step.check(t, func(message []byte, host sandbox.Host) ([]byte, error) {
			return module.Call(t.Context(), message, host)
		})
	}
}

func (s step) check(t *testing.T, send func([]byte, sandbox.Host) ([]byte, error)) {
	var message bytes.Buffer
	if err := json.Compact(&message, s.Send); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	expected := s.Host
	reply, err := send(message.Bytes(), sandbox.Host{Log: func(line string) { log.WriteString(line) }, Call: func(_ context.Context, request []byte) []byte {
		if len(expected) > 0 && sameJSON(request, expected[0].Request) {
			response := expected[0].Response
			expected = expected[1:]
			return response
		}
		var r abi.Request
		if json.Unmarshal(request, &r) != nil || r.Op != abi.OpLog {
			t.Errorf("%s: unexpected request %s", s.Name, request)
		}
		log.WriteString(r.Text)
		return []byte(`{"ok":null}`)
	}})
	if len(expected) > 0 {
		t.Errorf("%s: the guest did not request %s", s.Name, expected[0].Request)
	}

	var failure struct{ Error string }
	if err == nil {
		err = json.Unmarshal(reply, &failure)
	}
	outcome := fmt.Sprintf("%s (error: %v; log: %s)", reply, err, &log)
	switch failed := err != nil || failure.Error != ""; {
	case s.Fails != "" && (!failed || !strings.Contains(outcome, s.Fails)):
		t.Errorf("%s: got %s, want a failure with %q", s.Name, outcome, s.Fails)
	case s.Fails == "" && (failed || s.Reply != nil && !sameJSON(reply, s.Reply)):
		t.Errorf("%s: got %s, want %s", s.Name, outcome, s.Reply)
	}
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func read(t *testing.T, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
