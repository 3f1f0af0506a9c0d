package retrieval

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/context/search"
	"github.com/bridle/bridle/internal/context/search/terms"
)

const (
	// maxAsked bounds the terms of a query that are looked up, and maxTerms the
	// rarest of those, which are used.
	maxAsked, maxTerms = 200, 32
)

const (
	// lengthBias is BM25's b.
	lengthBias = 0.6
	// proseWeight is what a use in a comment counts for, beside one in code.
	proseWeight = 2.0

	// These are bonuses for a term in a file's name, its folders or a name that it declares.
	nameWeight, folderWeight, declarationWeight = 0.6, 0.5, 0.2
	// passageWeight is for a term in the file's best passage.
	passageWeight = 0.5
	// declaredWeight is for the file that declares a query that is one identifier.
	declaredWeight = 2.0

	// testWeight multiplies a test's score. Its root multiplies that of a generated file.
	testWeight = 0.5
)

// query is the terms to look for, the rarest first.
type query struct {
	terms   []string
	weights []float64
	// identifier says that the query is one name, which some file has.
	identifier bool
}

// candidate is a file that may answer a query.
type candidate struct {
	path   string
	digest digest
	// score is to be multiplied by prior.
	score, prior float64
	// line, if not 0, is where the embeddings point.
	line int
}

func byScore(a, b candidate) int {
	if order := cmp.Compare(b.score*b.prior, a.score*a.prior); order != 0 {
		return order
	}
	return strings.Compare(a.path, b.path)
}

// posting is one file's use of a term.
type posting struct {
	*file
	usage
}

// lookup is a term and the files that hold it.
type lookup struct {
	term     string
	postings []posting
}

// lookUp returns the terms that some file holds, the rarest first.
func (x *index) lookUp(asked []string) (found []lookup, _ error) {
	for _, term := range asked[:min(len(asked), maxAsked)] {
		l := lookup{term: term}
		for _, s := range x.stores() {
			err := s.usages(term, func(f *file, u usage) { l.postings = append(l.postings, posting{f, u}) })
			if err != nil {
				return nil, err
			}
		}
		if len(l.postings) > 0 {
			found = append(found, l)
		}
	}
	slices.SortStableFunc(found, func(a, b lookup) int { return len(a.postings) - len(b.postings) })
	return found[:min(len(found), maxTerms)], nil
}

// rank returns the files that hold any term of a text, the best first. The score
// is BM25, and more for a term in a file's path or in what it declares.
func (x *index) rank(text string) (q query, ranked []candidate, err error) {
	var found []lookup
	if whole := terms.Whole(strings.Trim(text, " \t\n`\"'()")); whole != "" {
		found, err = x.lookUp([]string{whole})
	}
	q.identifier = len(found) > 0
	if !q.identifier && err == nil {
		found, err = x.lookUp(terms.Query(text))
	}
	all := search.Collection{Documents: x.fileCount(), Length: x.disk.length + x.private.length, LengthBias: lengthBias}
	scores := map[*file]float64{}
	for _, l := range found {
		term := all.Term(len(l.postings))
		for _, p := range l.postings {
			scores[p.file] += p.score(term, q.identifier)
		}
		q.terms = append(q.terms, l.term)
		q.weights = append(q.weights, term.Weight)
	}
	wantsTests := slices.Contains(q.terms, "test")
	ranked = make([]candidate, 0, len(scores))
	for f, score := range scores {
		ranked = append(ranked, candidate{path: f.path, digest: f.digest, score: score, prior: f.prior(wantsTests)})
	}
	slices.SortFunc(ranked, byScore)
	return q, ranked, err
}

// score weighs a file's use of a term. identifier says that the term is the whole query.
func (p posting) score(term search.Term, identifier bool) float64 {
	bonus := 0.0
	if p.places&inName != 0 {
		bonus += nameWeight
	} else if p.places&inFolder != 0 {
		bonus += folderWeight
	}
	if p.places&inDeclaration != 0 {
		bonus += declarationWeight
	}
	if p.places&declared != 0 && identifier {
		bonus += declaredWeight
	}
	return term.Score(float64(p.code)+proseWeight*float64(p.prose), p.length) + bonus*term.Weight
}

// prior is lower for a file that repeats the words of the one that is wanted:
// a test, its data, or what a program wrote.
func (f *file) prior(wantsTests bool) float64 {
	prior := 1.0
	if isTest(f.path) {
		prior = testWeight
		if wantsTests {
			prior = math.Sqrt(testWeight)
		}
	}
	if f.generated {
		prior *= math.Sqrt(testWeight)
	}
	return prior
}

func isTest(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		switch part {
		case "test", "tests", "testdata", "__tests__", "fixtures":
			return true
		}
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	return strings.HasPrefix(name, "test_") || slices.ContainsFunc([]string{"_test.", ".test.", ".spec.", "_spec.", "Test.", "Tests."},
		func(mark string) bool { return strings.Contains(name, mark) })
}

// fuse merges rankings by reciprocal rank, which needs no common scale.
func fuse(rankings ...[]Hit) (fused []Hit) {
	const damping = 60
	scores := map[string]float64{}
	for _, hits := range rankings {
		for rank, hit := range hits {
			if scores[hit.Path] == 0 {
				fused = append(fused, hit)
			}
			scores[hit.Path] += 1 / float64(damping+rank+1)
		}
	}
	slices.SortStableFunc(fused, func(a, b Hit) int { return cmp.Compare(scores[b.Path], scores[a.Path]) })
	return fused
}
