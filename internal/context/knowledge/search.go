package knowledge

import (
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/bridle/bridle/internal/context/search"
	"github.com/bridle/bridle/internal/context/search/terms"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

// Passage is a part of a document, and where it is from.
type Passage struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	File    string `json:"path"`
	// Heading is the headings that it stands under, joined by " > ".
	Heading string `json:"heading,omitempty"`
	// Lines count from 1.
	FirstLine int    `json:"first_line"`
	LastLine  int    `json:"last_line"`
	Text      string `json:"text"`
	// Relevance lies between 0 and 1.
	Relevance float64 `json:"relevance"`
}

// Citation returns ID@VERSION FILE:LINES (HEADING).
func (p Passage) Citation() string {
	text := fmt.Sprintf("%s@%s %s:%d-%d", p.ID, p.Version, p.File, p.FirstLine, p.LastLine)
	if p.Heading != "" {
		text += " (" + p.Heading + ")"
	}
	return text
}

// String returns the passage as the model reads it.
func (p Passage) String() string { return "[" + p.Citation() + "]\n" + p.Text }

// A passage usually has enoughPassage bytes, and never more than maxPassage.
const enoughPassage, maxPassage = 900, 1600

// proseExtensions are those of files that have headings. Elsewhere # starts a comment.
var proseExtensions = []string{".md", ".markdown", ".mdx", ".txt", ".rst", ""}

// passages cuts a document up. To change where it cuts, raise indexFormat.
func passages(d knowledgefile.Document) iter.Seq[search.Passage] {
	prose := slices.Contains(proseExtensions, strings.ToLower(path.Ext(d.Path)))
	return search.Cutter{Enough: enoughPassage, Max: maxPassage, Headings: prose}.Passages(string(d.Text))
}

// Search returns the passages that fit a query best, by BM25 over all the packages
// as one. A query has no syntax. Indexes are kept in the cache folder.
func Search(ctx context.Context, cache string, packages []*knowledgefile.Package, query string, limit int) (found []Passage, _ error) {
	// Passages are numbered through all the packages, and starts has each package's first number.
	var starts []int
	var indexes []*index
	all := search.Collection{LengthBias: search.UsualLengthBias}
	for _, p := range packages {
		x, err := indexOf(ctx, cache, p)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
		starts = append(starts, all.Documents)
		all.Documents += x.lengths.len()
		all.Length += x.terms
	}
	scores, ideal := make([]float64, all.Documents), 0.0
	postings := make([]words, len(indexes))
	for _, word := range terms.Query(query) {
		holders := 0
		for i, x := range indexes {
			postings[i] = x.find(word)
			holders += postings[i].len()
		}
		if holders == 0 {
			continue
		}
		term := all.Term(holders)
		ideal += term.Weight
		for i, x := range indexes {
			x.addScores(scores[starts[i]:], term, postings[i])
		}
	}
	ranking := search.Ranking[int]{Limit: limit}
	for n, score := range scores {
		ranking.Add(n, score)
	}
	for _, match := range ranking.Best() {
		i := sort.SearchInts(starts, match.Document+1) - 1
		passage := indexes[i].passage(packages[i], match.Document-starts[i])
		passage.Relevance = match.Score / ideal
		found = append(found, passage)
	}
	return found, nil
}

// passage returns the nth passage of the index's package.
func (x *index) passage(p *knowledgefile.Package, n int) Passage {
	i := x.firsts.from(uint64(n)+1) - 1
	document, number := p.Documents[i], int(x.firsts.at(i))
	var cut search.Passage
	for cut = range passages(document) {
		if number == n {
			break
		}
		number++
	}
	return Passage{ID: p.ID, Version: p.Version, File: document.Path, Heading: cut.Heading, FirstLine: cut.FirstLine, LastLine: cut.LastLine, Text: cut.Text}
}
