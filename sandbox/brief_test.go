package sandbox_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/bridle/bridle/sandbox"
)

func TestABriefEngineGivesTheSameReplies(t *testing.T) {
	dir, wasm := t.TempDir(), goGuest(t)
	var world string
	// The first engine compiles, and the second takes the code from the cache.
	for _, brief := range []bool{false, true} {
		asked := 0
		e := sandbox.NewEngine(sandbox.Options{CacheDir: dir, Brief: brief, OnCompile: func(string) {
			if brief {
				t.Error("the cache was missed")
			}
		}})
		defer e.Close()
		m, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: wasm, Host: sandbox.Host{Call: func(context.Context, []byte) []byte {
			asked++
			return fmt.Append(nil, "answer ", asked)
		}}})
		if err != nil {
			t.Fatal(err)
		}
		if world == "" {
			world = send(t, m, `{"kind":"world"}`, sandbox.Host{})
		}
		wantReply(t, m, `{"kind":"world"}`, world)
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() {
				if reply, err := m.Call(t.Context(), []byte(`{"kind":"state"}`), sandbox.Host{}); string(reply) != "1 answer 1" {
					t.Errorf("state = %q, %v", reply, err)
				}
			})
		}
		calls.Wait()
		wantReply(t, m, `{"kind":"world"}`, world)
	}
}
