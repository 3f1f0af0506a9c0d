package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestScoreIsBM25(t *testing.T) {
	all, scores := Collection{Documents: 6, Length: 60, LengthBias: UsualLengthBias}, map[string]float64{}
	add := func(name string, score float64) { scores[name] += score }
	weight := Score(all, []Posting[string]{
		{Document: "usual", Length: 10, Uses: 1},
		{Document: "long", Length: 30, Uses: 2},
		{Document: "named", Length: 10, Bonus: 0.5},
	}, add)
	want := map[string]float64{"usual": math.Ln2 / 2.2, "long": math.Ln2 * 2 / 5, "named": math.Ln2 / 2}
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }
	if !near(weight, math.Ln2) || !maps.EqualFunc(scores, want, near) {
		t.Errorf("got the weight %v and the scores %v, want %v", weight, scores, want)
	}
	if weight := Score(all, nil, add); weight != 0 {
		t.Errorf("a term that no document holds weighs %v", weight)
	}
}

func TestBestIsTheStartOfAFullSort(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		scores := rapid.MapOf(rapid.IntRange(0, 99), rapid.SampledFrom([]float64{0, 0.5, 1, 2})).Draw(t, "scores")
		limit := rapid.IntRange(0, 5).Draw(t, "limit")
		var want []Match[int]
		for _, document := range slices.Sorted(maps.Keys(scores)) {
			if scores[document] > 0 {
				want = append(want, Match[int]{document, scores[document]})
			}
		}
		slices.SortStableFunc(want, func(a, b Match[int]) int { return cmp.Compare(b.Score, a.Score) })
		want = want[:min(len(want), limit)]
		if got := Best(maps.All(scores), limit); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
