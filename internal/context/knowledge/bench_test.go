package knowledge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

// prose returns 32 MiB of documents, whose words are as unevenly used as a language's.
func prose() (documents []knowledgefile.Document) {
	rank := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 2, 100_000)
	for i := range 1024 {
		var text []byte
		for len(text) < 32<<10 {
			text = append(text, "\n\n"...)
			for range 60 {
				text = append(append(text, word(rank.Uint64())...), ' ')
			}
		}
		documents = append(documents, knowledgefile.Document{Path: fmt.Sprintf("%04d.md", i), Text: text})
	}
	return documents
}

func word(rank uint64) string {
	letters := []byte("wo")
	for ; rank > 0; rank /= 26 {
		letters = append(letters, byte('a'+rank%26))
	}
	return string(letters)
}

// BenchmarkKnowledge sets what a large package adds to a start and to a turn
// beside reading and hashing it once, which no pinned file can do without.
func BenchmarkKnowledge(b *testing.B) {
	cache, path := b.TempDir(), filepath.Join(b.TempDir(), "large.bridle")
	must(b, os.WriteFile(path, knowledgefile.Encode("large", "1", prose()), 0o644))
	var question []string
	for rank := uint64(1); rank < 100_000; rank *= 3 {
		question = append(question, word(rank))
	}
	harness := filepath.Join(filepath.Dir(path), recipe.FileName)
	must(b, os.WriteFile(harness, []byte("[[knowledge]]\nsource = 'large.bridle'"), 0o644))
	loaded, err := recipe.Load(recipe.Sources{User: harness})
	must(b, err)
	var p *knowledgefile.Package
	fastest := func(tries int, work func() error) float64 {
		least := time.Hour
		for range tries {
			began := time.Now()
			must(b, work())
			least = min(least, time.Since(began))
		}
		return least.Seconds() * 1000
	}
	start := func() (err error) {
		if p, err = Read(path); err != nil {
			return err
		}
		return Prepare(b.Context(), cache, p)
	}
	for b.Loop() {
		first, later := fastest(1, start), fastest(7, start)
		turn := fastest(7, func() error {
			if found, err := Search(b.Context(), cache, []*knowledgefile.Package{p}, strings.Join(question, " "), 4); len(found) != 4 {
				return fmt.Errorf("%d passages: %w", len(found), err)
			}
			return loaded.Knowledge[0].Check()
		})
		hash := fastest(7, func() error {
			data, err := os.ReadFile(path)
			Digest(data)
			return err
		})
		for unit, value := range map[string]float64{"ms-first": first, "ms-start": later, "ms-turn": turn, "start/hash": later / hash, "turn/hash": turn / hash} {
			b.ReportMetric(value, unit)
		}
	}
}
