// Package hosttest runs real hosts for tests. Only the model is scripted, on a
// loopback server.
package hosttest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// Setup describes a host.
type Setup struct {
	// Recipe comes directly after the keys of [model], so it may add to them
	// before its first table.
	Recipe string
	// Instructions leaves the default provider on. It is off otherwise, so that
	// most tests load no Wasm.
	Instructions bool
	// Files fill the workspace, and Beside the recipe's folder.
	Files, Beside map[string]string
	Components    map[string]host.Component
	// Replies script the model, unless Model is set.
	Replies []modeltest.Reply
	Model   *modeltest.Server
}

// World is a host with its workspace and its model.
type World struct {
	*host.Host
	Options   host.Options
	Workspace string
	Model     *modeltest.Server

	t testing.TB
}

// New opens a host, which is closed when the test ends.
func New(t testing.TB, setup Setup) *World {
	t.Helper()
	w := Prepare(t, setup)
	w.Reopen()
	return w
}

// Prepare makes all but the host.
func Prepare(t testing.TB, setup Setup) *World {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	w := &World{Workspace: filepath.Join(top, "work"), Model: setup.Model, t: t}
	if w.Model == nil {
		w.Model = modeltest.Start(t, setup.Replies...)
	}
	w.Options = host.Options{Recipe: filepath.Join(top, "recipe", "agent.toml"), DataDir: filepath.Join(top, "data"), Components: setup.Components}
	check(t, os.Mkdir(w.Workspace, 0o755))
	WriteFiles(t, w.Workspace, setup.Files)
	WriteFiles(t, filepath.Dir(w.Options.Recipe), setup.Beside)
	WriteFiles(t, filepath.Dir(w.Options.Recipe), map[string]string{
		"base.toml":  fmt.Sprintf("[context]\ninstructions = %t\n", setup.Instructions),
		"agent.toml": fmt.Sprintf("extends = [\"base.toml\"]\n[model]\nname = \"test\"\nbase_url = %q\n%s\n", w.Model.URL, setup.Recipe),
	})
	ShareCompiled(t, w.Options.DataDir)
	return w
}

// userCache is found before any test has changed HOME.
var userCache, _ = os.UserCacheDir()

// ShareCompiled links a data folder to one cache of compiled guests, so that a
// module is compiled once on a machine, not once in each test.
func ShareCompiled(t testing.TB, dataDir string) {
	t.Helper()
	if userCache == "" {
		return
	}
	shared := filepath.Join(userCache, "bridle-test", "wasm")
	places, err := dirs.Under(dataDir)
	check(t, err)
	check(t, os.MkdirAll(places.Cache, 0o700))
	if os.MkdirAll(shared, 0o700) == nil {
		_ = os.Symlink(shared, filepath.Join(places.Cache, "wasm")) // without it, tests are only slower
	}
}

// Reopen closes the host, if there is one, and opens another on the same data.
func (w *World) Reopen() {
	w.t.Helper()
	if w.Host != nil {
		check(w.t, w.Close())
	}
	h, err := host.Open(w.t.Context(), w.Options)
	check(w.t, err)
	w.t.Cleanup(func() { check(w.t, h.Close()) })
	w.Host = h
}

// Session starts a session in the workspace.
func (w *World) Session(opts host.SessionOptions) *host.Session {
	w.t.Helper()
	opts.Workspace = w.Workspace
	s, err := w.NewSession(w.t.Context(), opts)
	check(w.t, err)
	return s
}

// Run runs one turn in a new session, and fails unless it is completed.
func (w *World) Run(prompt string) *host.Session {
	w.t.Helper()
	s := w.Session(host.SessionOptions{})
	_, err := s.Run(w.t.Context(), prompt)
	check(w.t, err)
	return s
}

// File returns a file of the workspace, or "" if there is none.
func (w *World) File(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.Workspace, name))
	return string(data)
}

// Sent returns the body of the model's latest request.
func (w *World) Sent() string {
	bodies := w.Model.Bodies()
	return string(bodies[len(bodies)-1])
}

// Journal returns a session's events as JSON lines.
func (w *World) Journal(s *host.Session) string {
	w.t.Helper()
	var lines strings.Builder
	enc := json.NewEncoder(&lines)
	enc.SetEscapeHTML(false)
	check(w.t, w.Events(w.t.Context(), s.ID(), 0, func(e event.Event) error { return enc.Encode(e) }))
	return lines.String()
}

// Replay rebuilds a session's requests from the disk alone.
func (w *World) Replay(id string) (requests []surface.Request) {
	w.t.Helper()
	places, err := dirs.Under(w.Options.DataDir)
	check(w.t, err)
	store, err := journal.Open(w.t.Context(), places.Journal)
	check(w.t, err)
	defer store.Close()
	_, err = fold.Replay(w.t.Context(), store, id, model.NewEncoder, func(_ event.Event, _ *fold.State, r surface.Request) error {
		requests = append(requests, r)
		return nil
	})
	check(w.t, err)
	return requests
}

// All returns a session's stored events of one type.
func All[T event.Data](w *World, s *host.Session) (found []T) {
	w.t.Helper()
	check(w.t, w.Events(w.t.Context(), s.ID(), 0, func(e event.Event) error {
		if data, ok := e.Data.(T); ok {
			found = append(found, data)
		}
		return nil
	}))
	return found
}

// Say is a reply that ends the turn.
func Say(text string) modeltest.Reply { return modeltest.Reply{Text: text} }

// Use is a reply with calls, given as pairs of a tool and its arguments.
func Use(toolsAndArgs ...string) (reply modeltest.Reply) {
	for i := 0; i < len(toolsAndArgs); i += 2 {
		reply.Calls = append(reply.Calls, modeltest.Call{ID: fmt.Sprint("c", i/2), Tool: toolsAndArgs[i], Args: toolsAndArgs[i+1]})
	}
	return reply
}

// On is a component with one hook.
func On(e abi.Event, hook host.Hook) host.Component {
	return host.Component{Hooks: map[abi.Event]host.Hook{e: hook}}
}

// Guest is the recipe's entry for a component, with any further keys.
func Guest(name string, keys ...string) string {
	return fmt.Sprintf("\n[[guest]]\nsource = \"host:%s\"\n%s\n", name, strings.Join(keys, "\n"))
}

// Contains fails the test unless text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// Lacks fails the test if text has any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Errorf("%q should not be in:\n…%.600s", part, text[max(0, i-300):])
		}
	}
}

// WriteFiles writes files under a folder.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
