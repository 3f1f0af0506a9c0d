package memory

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
)

// BenchmarkTargetRecall times one principal's recall with a file to itself, and
// beside 100,000 active memories of others that use the same words.
func BenchmarkTargetRecall(b *testing.B) {
	const each, others, queries = 200, 500, 400
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	sentences := func(seed uint64, n int) (all []string) {
		zipf := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 10, 5000)
		for range n {
			words := make([]string, 10)
			for i := range words {
				for n := zipf.Uint64() + 26*26; n > 0; n /= 26 {
					words[i] += string(rune('a' + n%26))
				}
			}
			all = append(all, strings.Join(words, " "))
		}
		return all
	}
	fill := func(db *SQLite, owner event.Owner, seed uint64) Memory {
		m, by := Memory{db, owner}, Actor{By: Application}
		check(m.write(b.Context(), func(t *tx) error {
			for _, text := range sentences(seed, each) {
				r, err := t.add(b.Context(), by, text, "")
				check(err)
				check(t.activate(b.Context(), by, r, "made up"))
			}
			return nil
		}))
		return m
	}
	alone, shared, owner := In(b.TempDir()), In(b.TempDir()), event.Owner{Tenant: "acme", Principal: "dev", Scope: "billing"}
	defer alone.Close()
	defer shared.Close()
	sides := []Memory{fill(alone, owner, 0), {shared, owner}}
	for i := range others {
		if fill(shared, event.Owner{Tenant: "acme", Principal: fmt.Sprint("user", i), Scope: "billing"}, uint64(i)+2); i == others/2 {
			fill(shared, owner, 0)
		}
	}
	var took [2][]time.Duration
	for b.Loop() {
		for _, query := range sentences(1, queries) {
			var best [2]float64
			for side, m := range sides {
				began := time.Now()
				matches, err := m.Recall(b.Context(), query, 6)
				took[side] = append(took[side], time.Since(began))
				if check(err); len(matches) > 0 {
					best[side] = matches[0].Score
				}
			}
			if best[0] == 0 || best[0] != best[1] {
				b.Fatalf("the best scores of %q are %v", query, best)
			}
		}
	}
	median := func(d []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(d))[len(d)/2].Microseconds())
	}
	b.ReportMetric(median(took[0]), "µs-alone")
	b.ReportMetric(median(took[1]), "µs-shared")
	b.ReportMetric(median(took[1])/median(took[0]), "shared/alone")
}
