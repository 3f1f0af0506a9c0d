// Package search is the full-text search of memory, knowledge and retrieval.
// [Cutter] cuts a text into passages, package terms turns those into terms,
// [Term] scores the documents that hold a term, and [Ranking] picks the winners.
//
// Each of the three only stores its own postings, since each writes them in its
// own way: memory in the transaction of a record, also on Postgres; knowledge
// once, into a flat file; and retrieval a few files at a time, into FTS5.
package search

import (
	"cmp"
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

// Term scores documents for one term of a query, by BM25. A document's score is
// the sum over the query's terms.
type Term struct {
	// Weight is higher for a rarer term. It is above every score that the term gives.
	Weight float64

	base, perLength float64
}

// Term returns the scorer of a term that some number of the documents hold.
func (c Collection) Term(holders int) Term {
	const k1 = 1.2
	meanLength := max(float64(c.Length)/float64(c.Documents), 1)
	return Term{
		Weight:    math.Log((float64(c.Documents) + 1) / (float64(holders) + 0.5)),
		base:      k1 * (1 - c.LengthBias),
		perLength: k1 * c.LengthBias / meanLength,
	}
}

// Score returns the score of a document of length terms that uses this one so often.
func (t Term) Score(uses float64, length int) float64 {
	return t.Weight * uses / (uses + t.base + t.perLength*float64(length))
}

// Match is a document and its score.
type Match[D any] struct {
	Document D
	Score    float64
}

// Ranking keeps the Limit best of the documents that are added to it.
type Ranking[D cmp.Ordered] struct {
	Limit int

	matches []Match[D]
	// floor is just under the lowest score that can still be among the best.
	floor float64
}

// Add ignores a document whose score is 0. It is small enough to be inlined, which
// matters because a search may call it for every document.
func (r *Ranking[D]) Add(document D, score float64) {
	if score > r.floor {
		r.keep(document, score)
	}
}

func (r *Ranking[D]) keep(document D, score float64) {
	r.matches = append(r.matches, Match[D]{document, score})
	if len(r.matches)/2 > r.Limit {
		r.matches = r.Best()
	}
}

// Best returns the best documents, the highest first. Those with equal scores are in their own order.
func (r *Ranking[D]) Best() []Match[D] {
	slices.SortFunc(r.matches, func(a, b Match[D]) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Document, b.Document))
	})
	if len(r.matches) <= r.Limit {
		return r.matches
	}
	r.floor = math.Nextafter(r.matches[r.Limit].Score, 0)
	return r.matches[:r.Limit]
}
