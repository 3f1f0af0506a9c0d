package faults

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testguest"
)

// damages are what a failing disk or a broken copy does to a file.
var damages = map[string]func([]byte) []byte{
	"overwritten": func(data []byte) []byte { return bytes.Repeat([]byte{'x'}, len(data)) },
	"cut short":   func(data []byte) []byte { return data[:len(data)/3] },
	"good only at the start": func(data []byte) []byte {
		start := min(4096, len(data)/2)
		return append(data[:start:start], bytes.Repeat([]byte{'x'}, len(data)-start)...)
	},
}

// eachDamage damages the files at a path under the home in each way, and calls try.
func (w *world) eachDamage(path string, try func()) {
	w.t.Helper()
	sound := map[string][]byte{}
	check(w.t, filepath.WalkDir(filepath.Join(w.home, path), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			sound[file], err = os.ReadFile(file)
		}
		return err
	}))
	if len(sound) == 0 {
		w.t.Fatalf("%s has no file to damage", path)
	}
	write := func(change func([]byte) []byte) {
		for file, data := range sound {
			check(w.t, os.MkdirAll(filepath.Dir(file), 0o700))
			check(w.t, os.WriteFile(file, change(data), 0o600))
		}
	}
	for name, damage := range damages {
		w.t.Logf("%s is %s", path, name)
		write(damage)
		try()
	}
	write(bytes.Clone)
}

// using is a model that makes one call in a session, and then answers.
func using(t *testing.T, tool, args string) *modeltest.Server {
	return serve(t, func(_ int, body []byte) modeltest.Reply {
		if tool == "" || bytes.Contains(body, []byte(`"tool_call_id"`)) {
			return ht.Say("the-answer")
		}
		return ht.Use(tool, args)
	})
}

func TestDamagedJournal(t *testing.T) {
	w := newWorld(t, ht.Setup{Model: using(t, "", "")})
	w.turn("hello").succeeds()
	w.eachDamage("journal/journal.db", func() {
		w.turn("--resume", "last", "hello").fails(1, "journal.db", "damaged", "restore it from a backup")
		w.start("log", "last").fails(1, "journal.db", "damaged", "restore it from a backup")
	})
	w.turn("--resume", "last", "hello").succeeds()
	w.audit()

	w.sql(`UPDATE events SET data = replace(data, 'the-answer', 'another') RETURNING seq`)
	w.turn("--resume", "last", "hello").fails(1, "does not match its hash", "start a new session")
	w.turn("hello").succeeds()
	if n := len(w.Model.Bodies()); n != 3 {
		t.Errorf("the model got %d requests, want the 3 of sound sessions", n)
	}
}

func TestDamagedMemory(t *testing.T) {
	w := newWorld(t, ht.Setup{Model: using(t, "", "")})
	w.start("memory", "add", "the first fact").succeeds()
	w.eachDamage("journal/memory.db", func() {
		ht.Contains(t, w.turn("a fact").succeeds(), "the-answer", "memory.db", "restore it from a backup")
		w.start("memory", "list").fails(1, "memory.db", "restore it from a backup")
	})
	ht.Contains(t, w.start("memory", "list").succeeds(), "the first fact")
}

func TestDamagedIndex(t *testing.T) {
	w := newWorld(t, ht.Setup{
		Recipe: "[retrieval]\nenabled = true",
		Files:  map[string]string{"notes.txt": "the needle is in the barn"},
		Model:  using(t, "search_workspace", `{"query":"needle"}`),
	})
	search := func() { ht.Contains(t, w.turn("hello").succeeds(), "in the barn") }
	search()
	w.eachDamage("cache/retrieval", search)
}

func TestDamagedCompileCache(t *testing.T) {
	w := newWorld(t, ht.Setup{
		Recipe: "[[guest]]\nsource = 'refuse.wasm'",
		Beside: map[string]string{"refuse.wasm": string(testguest.C(t, "testdata/refuse.c"))},
		Model:  using(t, "read", `{"path":"a"}`),
	})
	// That is a link to the cache which all tests share.
	check(t, os.RemoveAll(filepath.Join(w.home, "cache", "wasm")))
	blocks := func() { ht.Contains(t, w.turn("hello").succeeds(), "not today") }
	blocks()
	w.eachDamage("cache/wasm", blocks)
}
