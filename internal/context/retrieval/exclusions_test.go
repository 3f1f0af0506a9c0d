package retrieval

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestALaterRulePurgesEveryTrace(t *testing.T) {
	// FTS5 leaves out the start that a term shares with the one before it.
	w := newWorld(t, map[string]string{"open.txt": "apple", "vault/ledger.txt": "qzvx apple"})
	lenient := w.searcher(w.pool(), Options{})
	lenient.finds(t, "qzvx", "vault/ledger.txt")
	w.write("vault/ledger.txt", "xjkw apple")
	lenient.finds(t, "xjkw", "vault/ledger.txt")
	traces := []string{"qzvx", "xjkw", "ledger"}
	if slices.ContainsFunc(traces, func(trace string) bool { return !w.stored(trace) }) {
		t.Fatal("this test cannot see what the index holds")
	}

	brief := w.searcher(w.pool(), Options{}, reading(event.Ask, "vault"))
	brief.opts.Enabled = false
	brief.Start()
	brief.Close()
	if slices.ContainsFunc(traces, w.stored) {
		t.Error("the index has a trace of the file")
	}
	// Who may read the file still finds it, and does not put it back, even in a new index.
	check(t, os.Remove(lenient.index(lenient.opts.Rules()).disk.path))
	lenient.finds(t, "xjkw", "vault/ledger.txt")
	if slices.ContainsFunc(traces, w.stored) {
		t.Error("the file is back in the index")
	}
}

func TestAnExclusionLapses(t *testing.T) {
	w := newWorld(t, map[string]string{"a.txt": "qzvx"})
	dir := w.pool().folder(w.ws.Root)
	check(t, os.MkdirAll(dir, 0o700))
	for _, age := range []time.Duration{exclusionLife - time.Hour, exclusionLife + time.Hour} {
		file := fmt.Sprintf(`{"format":1,"bars":[{"base":%q,"rest":"*.txt","seen":%q}]}`, filepath.ToSlash(w.ws.Root), time.Now().Add(-age).Format(time.RFC3339))
		check(t, os.WriteFile(filepath.Join(dir, "bars.json"), []byte(file), 0o600))
		w.searcher(w.pool(), Options{}).finds(t, "qzvx", "a.txt")
		if w.stored("qzvx") != (age > exclusionLife) {
			t.Errorf("under an exclusion of age %v, stored is %t", age, w.stored("qzvx"))
		}
	}
}

func TestEachSessionFindsWhatItMayReadAndTheIndexHoldsWhatAllMay(t *testing.T) {
	words := map[string]string{".env": "qzvx", "a/b.key": "xjkw", "a/c.txt": "vbnm", "d/a/e.txt": "wkjh"}
	patterns := []string{".env", "*.key", "a", "./a/**", "/d", "d/*/e.txt", "**", "", "~/.ssh"}
	testenv.Check(t, 20, func(rt *rapid.T) {
		w := newWorld(t, nil)
		for path, word := range words {
			w.write(path, "apple "+word)
		}
		pools, excluded := []*Pool{w.pool(), w.pool()}, map[string]bool{}
		var sessions []*Searcher
		for range 3 {
			var rules []rule.Rule
			for _, pattern := range rapid.SliceOfN(rapid.SampledFrom(patterns), 0, 2).Draw(rt, "patterns") {
				rules = append(rules, reading(rapid.SampledFrom([]event.Verdict{event.Ask, event.Deny}).Draw(rt, "verdict"), pattern))
			}
			s := w.searcher(pools[rapid.IntRange(0, 1).Draw(rt, "process")], Options{}, rules...)
			defer s.Close()
			sessions = append(sessions, s)
			for _, s := range slices.Backward(sessions) {
				found := s.paths(t, "apple")
				for path, word := range words {
					may := readable(s.opts.Rules(), path)
					excluded[path] = excluded[path] || !may
					if slices.Contains(found, path) != may || w.stored(word) == excluded[path] {
						rt.Fatalf("%s: readable %t, excluded %t, stored %t, found %q", path, may, excluded[path], w.stored(word), found)
					}
				}
			}
		}
	})
}
