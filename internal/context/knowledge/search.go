package knowledge

import (
	"cmp"
	"context"
	"slices"

	"github.com/bridle/bridle/internal/context/search/terms"
)

type hit struct {
	pkg, passage int
	score        float64
}

// Search returns the passages that fit a query best, by BM25 over all the packages
// as one. A query has no syntax, and the limit is at least 1. Indexes are kept
// in the cache folder.
func Search(ctx context.Context, cache string, packages []*Package, query string, limit int) (found []Passage, _ error) {
	var indexes []*index
	for _, p := range packages {
		x, err := indexOf(ctx, cache, p)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
	}
	scores, ideal := score(indexes, terms.Query(query))
	for _, h := range best(scores, limit) {
		passage := indexes[h.pkg].passage(packages[h.pkg], h.passage)
		passage.Relevance = h.score / ideal
		found = append(found, passage)
	}
	return found, nil
}

// score returns the score of each passage of each index, and one that none reaches.
func score(indexes []*index, query []string) (scores [][]float64, ideal float64) {
	var passages, length float64
	for _, x := range indexes {
		scores = append(scores, make([]float64, x.lengths.len()))
		passages, length = passages+float64(x.lengths.len()), length+float64(x.terms)
	}
	lists := make([]words, len(indexes))
	for _, term := range query {
		var having float64
		for i, x := range indexes {
			lists[i] = x.find(term)
			having += float64(lists[i].len())
		}
		if having == 0 {
			continue
		}
		weight := terms.Rarity(having, passages)
		ideal += weight
		for i, list := range lists {
			for j := range list.len() {
				n, count := int(list.at(j)>>countBits%maxPassages), float64(list.at(j)&maxCount)
				scores[i][n] += weight * terms.Worth(count, float64(indexes[i].lengths.at(n))*passages/length, terms.LengthBias)
			}
		}
	}
	return scores, ideal
}

// best returns the highest scores above 0. Of equal ones, the earlier comes first.
func best(scores [][]float64, limit int) (hits []hit) {
	floor := 0.0
	trim := func() {
		slices.SortStableFunc(hits, func(x, y hit) int { return cmp.Compare(y.score, x.score) })
		hits = hits[:min(len(hits), limit)]
	}
	for pkg, list := range scores {
		for passage, score := range list {
			if score <= floor {
				continue
			}
			if hits = append(hits, hit{pkg, passage, score}); len(hits)/2 > limit {
				trim()
				floor = hits[limit-1].score
			}
		}
	}
	trim()
	return hits
}

// passage returns the nth passage of the package.
func (x *index) passage(p *Package, n int) (passage Passage) {
	document := x.firsts.from(uint64(n)+1) - 1
	n -= int(x.firsts.at(document))
	for passage = range passages(p, p.Documents[document]) {
		if n--; n < 0 {
			break
		}
	}
	return passage
}
