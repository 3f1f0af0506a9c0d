package sandbox_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/sandbox"
)

// engine is shared, so that the larger modules are compiled once.
var engine = sandbox.NewEngine(sandbox.Options{})

func TestMain(m *testing.M) {
	status := m.Run()
	engine.Close()
	os.Exit(status)
}

// load loads a guest named "rogue" whose init is told that a setting is "blue".
func load(t testing.TB, spec sandbox.Spec) *sandbox.Guest {
	t.Helper()
	m, err := tryLoad(t.Context(), engine, spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func tryLoad(ctx context.Context, e *sandbox.Engine, spec sandbox.Spec) (*sandbox.Guest, error) {
	spec.Name, spec.Init = "rogue", []byte(`{"kind":"init"}`)
	if spec.Host.Call == nil {
		spec.Host.Call = replyWith("blue")
	}
	return e.Load(ctx, spec)
}

func replyWith(reply string) func(context.Context, []byte) []byte {
	return func(context.Context, []byte) []byte { return []byte(reply) }
}

func goGuest(t testing.TB) []byte { return testguest.Go(t, "testdata/goguest") }

func buildRust(t testing.TB, example string) []byte {
	t.Helper()
	return testguest.Rust(t, "testdata/rust", "examples/"+example+".wasm", "--example", example)
}

func send(t testing.TB, m *sandbox.Guest, message string, host sandbox.Host) string {
	t.Helper()
	reply, err := m.Call(t.Context(), []byte(message), host)
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func wantReply(t testing.TB, m *sandbox.Guest, message, want string) {
	t.Helper()
	if got := send(t, m, message, sandbox.Host{}); got != want {
		t.Fatalf("reply to %s = %q, want %q", message, got, want)
	}
}

func wantLimit(t testing.TB, err error, limit string) {
	t.Helper()
	got, ok := errors.AsType[*sandbox.LimitError](err)
	if !ok || got.Guest != "rogue" || got.Limit != limit {
		t.Fatalf("error = %v, want the %s limit", err, limit)
	}
	wantError(t, err, limit+" limit")
}

// wantError checks for one line that names the guest and says each of parts.
func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range append(parts, `guest "rogue"`) {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("error = %v, want one line with %q", err, part)
		}
	}
}
