package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/sandbox"
	"github.com/bridle/bridle/sandbox/internal/wasmtest"
)

func TestEveryCallStartsFromInit(t *testing.T) {
	asked := 0
	m := load(t, sandbox.Spec{Wasm: goGuest(t), Host: sandbox.Host{Call: func(context.Context, []byte) []byte {
		asked++
		return fmt.Append(nil, "answer ", asked)
	}}})
	if got := string(m.InitReply()); got != "ready" {
		t.Errorf("InitReply() = %q", got)
	}
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			for i := range 40 {
				if i == 20 { // costs an instance
					_, err := m.Call(t.Context(), []byte(`{"kind":"panic"}`), sandbox.Host{})
					if err == nil {
						t.Error("a panic went unnoticed")
					}
				}
				const message = `{"kind":"state"}`
				if reply, err := m.Call(t.Context(), []byte(message), sandbox.Host{}); string(reply) != "1 answer 1" {
					t.Errorf("state = %q, %v", reply, err)
				}
			}
		})
	}
	calls.Wait()
	// Another guest of the same module has a state of its own.
	wantReply(t, load(t, sandbox.Spec{Wasm: goGuest(t)}), `{"kind":"state"}`, "1 blue")
}

func TestInitIsReplayedWhereNoSnapshotWillDo(t *testing.T) {
	module := rogue(changeTable+" i32.const 0 i32.const 0 i32.store", wasmtest.Func{Name: "_initialize", Code: ask + " i32.const 0 call $take"})
	asked := 0
	m := load(t, sandbox.Spec{Wasm: module.Bytes(), Host: sandbox.Host{Call: func(context.Context, []byte) []byte {
		asked++
		return fmt.Append(nil, "ask", asked)
	}}})
	wantReply(t, m, attack, "\x00\x00\x00\x00")
	wantReply(t, m, benign, "ask1")
}

func TestTheWorldIsEmptyAndRepeats(t *testing.T) {
	t.Setenv("SECRET", "x")
	spec := sandbox.Spec{Wasm: goGuest(t)}
	m := load(t, spec)
	first := send(t, m, `{"kind":"world"}`, sandbox.Host{})
	if want := "1970 300ms [] 0 true "; !strings.HasPrefix(first, want) {
		t.Errorf("year, sleep, environment, input and a failed read = %q, want %q", first, want)
	}
	wantReply(t, m, `{"kind":"world"}`, first)
	wantReply(t, load(t, spec), `{"kind":"world"}`, first)
}

func TestRequests(t *testing.T) {
	type key struct{}
	m := load(t, sandbox.Spec{Wasm: goGuest(t)})
	reply, err := m.Call(context.WithValue(t.Context(), key{}, "value"), []byte(`{"kind":"ask","text":"ping"}`), sandbox.Host{
		Call: func(ctx context.Context, request []byte) []byte { return fmt.Appendf(request, " %v", ctx.Value(key{})) },
	})
	if string(reply) != "ping value" {
		t.Errorf("reply = %q, %v", reply, err)
	}
	if got := send(t, m, `{"kind":"ask","text":"ping"}`, sandbox.Host{}); !strings.Contains(got, `"code":"refused"`) {
		t.Errorf("with no host, reply = %q", got)
	}
}

func TestLog(t *testing.T) {
	m := load(t, sandbox.Spec{Wasm: goGuest(t)})
	logOf := func(text string) (lines []string) {
		send(t, m, `{"kind":"print","text":"`+text+`"}`, sandbox.Host{Log: func(line string) { lines = append(lines, line) }})
		return lines
	}
	if got := logOf(`one\r\n\n\u001b[1mtwo`); !slices.Equal(got, []string{"one", " [1mtwo"}) {
		t.Errorf("log = %q", got)
	}
	for text, lines := range map[string]int{strings.Repeat(`x\n`, 2000): 1001, strings.Repeat("x", 100_000): 2} {
		got := logOf(text)
		if len(got) != lines || len(got[0]) > 64<<10 || !strings.Contains(got[lines-1], "left out") {
			t.Errorf("a long log gave %d lines, want %d with a note at the end", len(got), lines)
		}
	}
}

// asker returns a guest that asks the host once on an attack.
func asker(t *testing.T, limits sandbox.Limits) *sandbox.Guest {
	t.Helper()
	e := sandbox.NewEngine(sandbox.Options{}) // of its own, for synctest's sake
	t.Cleanup(func() { e.Close() })
	m, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: rogue(ask).Bytes(), Limits: limits})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestTheHostsTimeIsNotTheGuests(t *testing.T) {
	m := asker(t, sandbox.Limits{Time: 10 * time.Millisecond})
	spinner := load(t, sandbox.Spec{Wasm: rogue(spin).Bytes(), Limits: sandbox.Limits{Time: 50 * time.Millisecond}})
	send(t, m, attack, sandbox.Host{Call: func(ctx context.Context, _ []byte) []byte {
		_, err := spinner.Call(ctx, []byte(attack), sandbox.Host{})
		wantLimit(t, err, "time")
		return nil
	}})
}

func TestNestingIsBounded(t *testing.T) {
	m := asker(t, sandbox.Limits{})
	depth := 0
	var host sandbox.Host
	var innermost error
	host.Call = func(ctx context.Context, _ []byte) []byte {
		depth++
		if _, err := m.Call(ctx, []byte(attack), host); err != nil {
			innermost = err
		}
		return nil
	}
	send(t, m, attack, host)
	if wantLimit(t, innermost, "nesting"); depth != 8 {
		t.Errorf("calls nested %d deep, want 8", depth)
	}
}

func TestOnlyOutermostCallsWaitForAnInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := asker(t, sandbox.Limits{})
		held, release := make(chan context.Context, 100), make(chan struct{})
		hold := func(ctx context.Context, n int) {
			for range n {
				go func() {
					_, err := m.Call(ctx, []byte(attack), sandbox.Host{Call: func(ctx context.Context, _ []byte) []byte {
						held <- ctx
						<-release
						return nil
					}})
					if err != nil {
						t.Error(err)
					}
				}()
			}
			synctest.Wait()
		}
		if hold(t.Context(), 40); len(held) != 32 {
			t.Errorf("%d calls run at once, want 32", len(held))
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := m.Call(impatient, []byte(benign), sandbox.Host{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a waiting call ended with %v, want its deadline", err)
		}

		nested := <-held
		hold(nested, 32)
		_, err := m.Call(nested, []byte(benign), sandbox.Host{})
		close(release)
		synctest.Wait()
		if wantLimit(t, err, "instances"); len(held) != 40+32-1 {
			t.Errorf("%d calls ran in the end, want all", len(held)+1)
		}
	})
}

func TestAPanicOfTheHostFailsTheCall(t *testing.T) {
	m := asker(t, sandbox.Limits{})
	_, err := m.Call(t.Context(), []byte(attack), sandbox.Host{Call: func(context.Context, []byte) []byte { panic("oops") }})
	wantError(t, err, "oops")
	wantReply(t, m, benign, "fine")
}

func TestMeteringChangesNoResult(t *testing.T) {
	c := func(flags ...string) func(testing.TB) []byte {
		return func(t testing.TB) []byte { return testguest.C(t, "testdata/guest.c", flags...) }
	}
	for name, build := range map[string]func(testing.TB) []byte{
		"Go":         goGuest,
		"Rust":       func(t testing.TB) []byte { return buildRust(t, "native") },
		"C":          c("-O0", "-mbulk-memory"),
		"C and SIMD": c("-O3", "-mbulk-memory", "-msimd128", "-mnontrapping-fptoint", "-mreference-types", "-msign-ext"),
	} {
		t.Run(name, func(t *testing.T) {
			wasm := build(t)
			m, bare := load(t, sandbox.Spec{Wasm: wasm, Limits: sandbox.Limits{Time: time.Minute}}), testguest.Bare(t, wasm)
			for _, text := range []string{"a", "The quick brown fox", strings.Repeat("größer ", 300)} {
				message := `{"kind":"compute","text":"` + text + `"}`
				want := string(bare([]byte(message)))
				if want == "" {
					t.Fatal("the guest computed nothing")
				}
				wantReply(t, m, message, want)
			}
		})
	}
}
