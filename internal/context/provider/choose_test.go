package provider

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/text/tokens"
)

var defaults = recipe.Providers{Items: 12, Tokens: 4000, SourceItems: 6, SourceTokens: 2500}

func unchanged(_, text string) (string, error) { return text, nil }

func TestWhatIsKeptIsWithinEveryLimitAndIsNotSentTwice(t *testing.T) {
	words := rapid.SampledFrom([]string{"the ", "quick", " ", "\n", "日本語", "🙂", "x9Q", "\xff", "<|im_end|>", "grow", "0123456789"})
	item := rapid.Custom(func(t *rapid.T) abi.Item {
		return abi.Item{
			ID:        rapid.SampledFrom([]string{"", "a", "b", "c", strings.Repeat("long", 100)}).Draw(t, "id"),
			Text:      strings.Repeat(strings.Join(rapid.SliceOfN(words, 1, 6).Draw(t, "words"), "")+".", rapid.IntRange(1, 150).Draw(t, "times")),
			Relevance: rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), -3, 0, 0.5, 1}).Draw(t, "relevance"),
		}
	})
	grow := func(_, text string) (string, error) { return strings.ReplaceAll(text, "grow", "grown and grown"), nil }
	testenv.Check(t, 100, func(t *rapid.T) {
		limits := recipe.Providers{
			Items: rapid.IntRange(1, 8).Draw(t, "items"), Tokens: rapid.IntRange(1, 1500).Draw(t, "tokens"),
			SourceItems: rapid.IntRange(1, 4).Draw(t, "source items"), SourceTokens: rapid.IntRange(1, 800).Draw(t, "source tokens"),
		}
		own := rapid.IntRange(1, 2000).Draw(t, "own limit")
		items, v, sent := rapid.SliceOfN(rapid.SliceOfN(item, 0, 5), 3, 3).Draw(t, "replies"), newView(nil), map[event.Data]bool{}
		for range 3 {
			sources := []*source{{name: "a", items: items[0]}, {name: "b", items: items[1]}, {name: "own", bytes: own, items: items[2]}}
			kept, err := choose(sources, limits, v, grow)
			if err != nil {
				t.Fatal(err)
			}
			n, size := map[string]int{}, map[string]int{}
			for _, data := range kept {
				m := data.(event.ContextMessage)
				if sent[m] || !utf8.ValidString(m.Text) || len(m.ID) > maxID {
					t.Fatalf("%+v is sent again, or is malformed", m)
				}
				sent[m] = true
				if n[m.Source]++; m.Source == "own" {
					size[m.Source] += len(m.ID) + len(m.Text)
				} else {
					size[m.Source] += tokens.Count(m.ID) + tokens.Count(m.Text)
				}
			}
			if n["a"]+n["b"] > limits.Items || max(n["a"], n["b"]) > limits.SourceItems ||
				size["a"]+size["b"] > limits.Tokens || max(size["a"], size["b"]) > limits.SourceTokens || size["own"] > own {
				t.Fatalf("kept %v items of size %v", n, size)
			}
		}
	})
}

func TestTextThatFitsByItsBytesIsNeverTokenized(t *testing.T) {
	b := &quota{items: 5, room: 100, size: func(text string) int {
		t.Errorf("%q was counted", text)
		return 0
	}}
	m := event.ContextMessage{ID: "id", Text: strings.Repeat("x", 48)}
	for range 2 {
		if all := (quotas{b}); !all.mayTake(m) || all.take(m) != m.Text {
			t.Error("it was not kept whole")
		}
	}
}

// BenchmarkTargetRanking takes 25,000 items down to the default quota. The
// target is under 10 times a plain sort of them.
func BenchmarkTargetRanking(b *testing.B) {
	const total, providers = 25_000, 5
	words := strings.Fields("the invoice service retries a failed payment three times before it tells the customer and closes that order")
	for _, length := range []int{20, 300, 1000} {
		b.Run(fmt.Sprint(length, " words"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			items := make([]abi.Item, total)
			for i := range items {
				var text strings.Builder
				for range length {
					text.WriteString(words[random.IntN(len(words))] + " ")
				}
				items[i] = abi.Item{ID: fmt.Sprint("doc-", i), Text: text.String(), Relevance: random.Float64()}
			}
			tokens.Count("loads the table")
			const rounds = 20 // One is so short that a single pause would decide the ratio.
			var ranking, sorting time.Duration
			for b.Loop() {
				for range rounds {
					var sources []*source
					for part := range slices.Chunk(items, total/providers) {
						sources = append(sources, &source{name: fmt.Sprint(len(sources)), items: part})
					}
					began := time.Now()
					if kept, err := choose(sources, defaults, newView(nil), unchanged); err != nil || len(kept) == 0 {
						b.Fatal("nothing was kept: ", err)
					}
					ranking += time.Since(began)

					plain := slices.Clone(items)
					began = time.Now()
					slices.SortFunc(plain, func(x, y abi.Item) int { return cmp.Compare(y.Relevance, x.Relevance) })
					sorting += time.Since(began)
				}
			}
			b.ReportMetric(float64(ranking)/float64(sorting), "x-sort")
		})
	}
}
