package knowledge

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"weak"

	"github.com/bridle/bridle/internal/base/wholefile"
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

// indexFormat changes with the layout below, and with the cutting of passages.
// It is in the file's name, so no Bridle opens the index of another.
const indexFormat = 2

// A posting is one number: a term's hash, a passage, and how often it has the term.
const (
	passageBits, countBits = 20, 4
	maxPassages, maxCount  = 1 << passageBits, 1<<countBits - 1
	hashShift              = passageBits + countBits
	maxPostings            = 1 << 25
)

// index says which passages have a term. It holds no text, so whatever is shown
// comes from the package. Its file is a CRC-32, and then as 64-bit words: the
// number of passages, each document's first passage, each passage's number of
// terms, and the postings in order.
type index struct {
	firsts, lengths, postings words
	// terms is the sum of lengths.
	terms int
}

// words are little-endian numbers that are used as they were read.
type words []byte

func (w words) len() int        { return len(w) / 8 }
func (w words) at(i int) uint64 { return binary.LittleEndian.Uint64(w[8*i:]) }

// from returns the place of the first word that is n or more.
func (w words) from(n uint64) int {
	return sort.Search(w.len(), func(i int) bool { return w.at(i) >= n })
}

// hash is FNV-1a, folded into the top bits of a posting.
func hash[T string | []byte](term T) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(term) {
		h = (h ^ uint64(term[i])) * 1099511628211
	}
	return (h ^ h>>(64-hashShift)) << hashShift
}

// find returns the postings of a term.
func (x *index) find(term string) words {
	first := hash(term) // no posting has all its other bits set, since the last passage number is unused
	return x.postings[8*x.postings.from(first) : 8*x.postings.from(first|(1<<hashShift-1))]
}

// addScores adds what a term's postings give to the scores of the index's passages.
func (x *index) addScores(scores []float64, term search.Term, postings words) {
	for i := range postings.len() {
		word := postings.at(i)
		n := int(word >> countBits % maxPassages)
		scores[n] += term.Score(float64(word&maxCount), int(x.lengths.at(n)))
	}
}

// Prepare derives a package's index, so that the first search need not.
func Prepare(ctx context.Context, cache string, p *knowledgefile.Package) error {
	_, err := indexOf(ctx, cache, p)
	return err
}

// loaded holds the index of each package that is in use, as a *slot.
var loaded sync.Map

type slot struct {
	sync.Mutex
	index *index
}

// indexOf takes a package's index from memory or the cache folder, or else
// derives it and tries to leave it in both.
func indexOf(ctx context.Context, cache string, p *knowledgefile.Package) (*index, error) {
	key := weak.Make(p)
	entry, known := loaded.LoadOrStore(key, new(slot))
	if !known {
		runtime.AddCleanup(p, loaded.Delete, any(key))
	}
	s := entry.(*slot)
	s.Lock()
	defer s.Unlock()
	if s.index != nil {
		return s.index, nil
	}
	path := filepath.Join(cache, "knowledge", fmt.Sprintf("%s-%d-%d", p.SHA256, indexFormat, terms.Version))
	data, _ := os.ReadFile(path) // one that is missing or damaged is made again
	s.index = decodeIndex(p, data)
	if s.index != nil {
		return s.index, nil
	}
	data, err := buildIndex(ctx, p)
	if err != nil {
		return nil, err
	}
	s.index = decodeIndex(p, data)
	_ = wholefile.Cache(path, data) // without it, the next start is only slower
	return s.index, nil
}

func buildIndex(ctx context.Context, p *knowledgefile.Package) ([]byte, error) {
	// Bytes of a passage's file name and headings that count as its own.
	const maxLabel = 256
	var firsts, lengths, postings, hashes []uint64
	add := func(term []byte) { hashes = append(hashes, hash(term)) }
	for _, d := range p.Documents {
		firsts = append(firsts, uint64(len(lengths)))
		for passage := range passages(d) {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if len(lengths) == maxPassages-1 || len(postings) > maxPostings {
				return nil, fmt.Errorf("%s has too many passages or different words to index; pack its documents as several packages", p)
			}
			hashes = hashes[:0]
			terms.Each(search.Head(d.Path+" "+passage.Heading, maxLabel), add)
			terms.Each(passage.Text, add)
			slices.Sort(hashes)
			for i, h := range hashes {
				if i == 0 || h != hashes[i-1] {
					postings = append(postings, h|uint64(len(lengths))<<countBits|1)
				} else if last := &postings[len(postings)-1]; *last&maxCount < maxCount {
					*last++
				}
			}
			lengths = append(lengths, uint64(len(hashes)))
		}
	}
	slices.Sort(postings)
	data := make([]byte, crc32.Size, crc32.Size+8*(1+len(firsts)+len(lengths)+len(postings)))
	for _, list := range [][]uint64{{uint64(len(lengths))}, firsts, lengths, postings} {
		for _, word := range list {
			data = binary.LittleEndian.AppendUint64(data, word)
		}
	}
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	return data, nil
}

// decodeIndex returns nil for an index that is damaged.
func decodeIndex(p *knowledgefile.Package, data []byte) *index {
	if len(data) < crc32.Size+8 || binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return nil
	}
	passages, rest := words(data[crc32.Size:]).at(0), words(data[crc32.Size+8:])
	if passages >= maxPassages || len(p.Documents)+int(passages) > rest.len() {
		return nil
	}
	firsts, lengths := 8*len(p.Documents), 8*(len(p.Documents)+int(passages))
	x := &index{firsts: rest[:firsts], lengths: rest[firsts:lengths], postings: rest[lengths:]}
	for i := range x.lengths.len() {
		x.terms += int(x.lengths.at(i))
	}
	return x
}
