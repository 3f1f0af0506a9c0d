package memory_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/context/memory"
)

var dev = event.Owner{Tenant: "acme", Principal: "dev", Scope: "billing"}

func open(t *testing.T, dir string) memory.Memory {
	db := memory.In(dir)
	t.Cleanup(func() { db.Close() })
	return memory.Memory{Database: db, Owner: dev}
}

// unsynced spares a test of many writes the wait for the disk.
func unsynced(t *testing.T, m memory.Memory) memory.Memory {
	must(must(memory.Connect(m.Database.(*memory.SQLite), t.Context(), true)).Exec("PRAGMA synchronous = OFF"))
	return m
}

// edit changes the file behind the store's back.
func edit(dir, script string) {
	db := must(sql.Open("sqlite", filepath.Join(dir, "memory.db")))
	defer db.Close()
	must(db.Exec(script))
}

func fixture(t *testing.T) (dir string) {
	dir = t.TempDir()
	edit(dir, string(must(os.ReadFile("testdata/memory-v1.sql"))))
	return dir
}

func TestConformance(t *testing.T) {
	conforms(t, func(t *testing.T) memory.Database { return unsynced(t, open(t, t.TempDir())).Database })
}

func TestTheFileIsMadeByTheFirstWriteForItsOwnerAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new #1?")
	if runtime.GOOS == "windows" {
		dir = strings.TrimSuffix(dir, "?")
	}
	m := open(t, dir)
	recalls(t, m, "anything")
	if n := len(must(m.List(t.Context()))) + len(must(m.Audit(t.Context()))); n > 0 {
		t.Errorf("a new store has %d rows", n)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("reading made the folder")
	}
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() { keep(t, open(t, dir), fmt.Sprint("opener", i)) })
	}
	all.Wait()
	if n := len(must(m.Recall(t.Context(), "opener", 6))); n != 4 {
		t.Errorf("%d of 4 are recalled", n)
	}
	if mode := must(os.Stat(filepath.Join(dir, "memory.db"))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", mode)
	}
}

func TestAForgottenTextIsInNoFile(t *testing.T) {
	dir := t.TempDir()
	m, reader := unsynced(t, open(t, dir)), open(t, dir)
	// SQLite's own zeroing leaves a copy too seldom for a test to meet one. Without it, many stay.
	must(must(memory.Connect(m.Database.(*memory.SQLite), t.Context(), true)).Exec("PRAGMA secure_delete = OFF"))
	onDisk := func() (all string) {
		for _, entry := range must(os.ReadDir(dir)) {
			all += string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
		}
		return all
	}
	// Enough records, of enough sizes, that pages split and overflow.
	word := func(i int) string { return fmt.Sprintf("q%03dz", i) }
	var ids []string
	for i := range 240 {
		ids = append(ids, keep(t, m, strings.Repeat(word(i)+" ", 1+i*i%331)))
	}
	for i := 0; i < len(ids); i += 6 {
		id := ids[i]
		if i%12 == 0 {
			id = must(m.Supersede(t.Context(), person, id, "now "+word(i), "it was "+word(i))).ID
		}
		if len(must(reader.Recall(t.Context(), word(i), 1))) != 1 || !strings.Contains(onDisk(), word(i)) {
			t.Fatalf("%s is not there to begin with", word(i))
		}
		if err := m.Forget(t.Context(), person, id); err != nil || strings.Contains(onDisk(), word(i)) {
			t.Errorf("%s is still on the disk (%v)", word(i), err)
		}
	}
}

func TestFormatOneIsRead(t *testing.T) { holdsTheFixture(t, open(t, fixture(t))) }

func holdsTheFixture(t *testing.T, m memory.Memory) {
	recalls(t, m, "invoice lunch", "invoices are in francs")
	var states []string
	for _, r := range must(m.List(t.Context())) {
		states = append(states, r.State)
	}
	if got, entries := strings.Join(states, " "), len(must(m.Audit(t.Context()))); got != "superseded active candidate" || entries != 7 {
		t.Errorf("the states are %s, with %d entries in the audit", got, entries)
	}
	keep(t, m, "lunch is at noon")
	recalls(t, m, "lunch", "lunch is at noon")
}

func TestAnotherTokenizersIndexIsMadeAgain(t *testing.T) {
	dir := fixture(t)
	edit(dir, "UPDATE bridle_memory_owners SET tokenizer = 0; UPDATE bridle_memory_postings SET term = 'stale' || length(term) || substr(term, 1, 1)")
	m := open(t, dir)
	recalls(t, m, "francs euros lunch", "invoices are in francs")
	recalls(t, m, "stale5f")
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	newer, damaged := fixture(t), t.TempDir()
	edit(newer, "PRAGMA user_version = 2")
	if err := os.WriteFile(filepath.Join(damaged, "memory.db"), []byte(strings.Repeat("not SQLite", 99)), 0o600); err != nil {
		t.Fatal(err)
	}
	for dir, advice := range map[string]string{newer: "format 2, and this version of Bridle knows only up to 1: upgrade", damaged: "restore it from a backup"} {
		path := filepath.Join(dir, "memory.db")
		before := string(must(os.ReadFile(path)))
		_, reading := open(t, dir).Recall(t.Context(), "invoices", 1)
		_, writing := open(t, dir).Propose(t.Context(), person, "more")
		if got := fmt.Sprint(reading, writing); strings.Count(got, advice) != 2 || !strings.Contains(got, path) || before != string(must(os.ReadFile(path))) {
			t.Errorf("got %s, or the file has changed", got)
		}
	}
}
