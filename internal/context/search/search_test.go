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
	term := Collection{Documents: 6, Length: 60, LengthBias: UsualLengthBias}.Term(3)
	got := []float64{term.Weight, term.Score(1, 10), term.Score(2, 30), term.Score(0, 10)}
	want := []float64{math.Ln2, math.Ln2 / 2.2, math.Ln2 * 2 / 5, 0}
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("got %v, want %v", got, want)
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
		ranking := Ranking[int]{Limit: limit}
		for document, score := range scores {
			ranking.Add(document, score)
		}
		if got := ranking.Best(); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
