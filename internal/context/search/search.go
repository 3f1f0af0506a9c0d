// Package search is the full-text search of memory, knowledge and retrieval.
// [Cutter] cuts a text into passages, package terms turns those into terms,
// [Score] weighs the documents that hold a term, and [Best] picks the winners.
//
// Each of the three only stores its own postings, since each writes them in its
// own way: memory in the transaction of a record, also on Postgres; knowledge
// once, into a flat file; and retrieval a few files at a time, into FTS5.
package search

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// UsualLengthBias suits prose.
const UsualLengthBias = 0.75

// Collection describes all the documents that are searched.
type Collection struct {
	// Length is the number of terms in all the Documents.
	Documents, Length int
	// LengthBias is BM25's b: how far the uses in a long document are discounted.
	LengthBias float64
}

// Posting is one document's use of a term.
type Posting[D any] struct {
	Document D
	// Length is the number of terms in the document.
	Length int
	Uses   float64
	// Bonus adds to what the uses are worth, which is under 1.
	Bonus float64
}

// Score takes all the postings of one term, and calls add with what each gives to
// its document's BM25 score. It returns the term's weight, which is above what any
// posting with no bonus gives, or 0 if there are no postings.
func Score[D any](c Collection, postings []Posting[D], add func(document D, score float64)) (weight float64) {
	const k1 = 1.2
	if len(postings) == 0 {
		return 0
	}
	weight = math.Log((float64(c.Documents) + 1) / (float64(len(postings)) + 0.5))
	meanLength := max(float64(c.Length)/float64(c.Documents), 1)
	base, perTerm := k1*(1-c.LengthBias), k1*c.LengthBias/meanLength
	for _, p := range postings {
		worth := p.Uses / (p.Uses + base + perTerm*float64(p.Length))
		add(p.Document, weight*(worth+p.Bonus))
	}
	return weight
}

// Match is a document and its score.
type Match[D any] struct {
	Document D
	Score    float64
}

// Best returns up to limit documents whose scores are above 0, the highest first.
// Documents with equal scores are in their own order.
func Best[D cmp.Ordered](scores iter.Seq2[D, float64], limit int) (best []Match[D]) {
	lowest := math.SmallestNonzeroFloat64
	trim := func() {
		slices.SortFunc(best, func(a, b Match[D]) int {
			return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Document, b.Document))
		})
		if len(best) > limit {
			lowest = best[limit].Score
			best = best[:limit]
		}
	}
	for document, score := range scores {
		if score >= lowest {
			best = append(best, Match[D]{document, score})
		}
		if len(best)/2 > limit {
			trim()
		}
	}
	trim()
	return best
}
