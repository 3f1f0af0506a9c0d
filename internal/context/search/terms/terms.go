// Package terms is the one tokenizer of memory, knowledge and retrieval. A term
// is letters and digits alone, without case, so no store can take one for syntax.
//
// Index a text by [Of], and look for the terms of [Query].
package terms

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Version changes whenever [Of] gives other terms for some text. An index that
// was made with another version must be made again.
const Version = 1

// maxTerm is the length in characters at which a term is cut.
const maxTerm = 64

// Of returns the terms under which a text is indexed, in order and with repeats.
// An identifier gives itself, without its underscores, and each of its words.
// English words lose their endings, and Latin and Greek letters their accents.
// A run of a script that has no spaces, such as Chinese, gives each character
// and each pair of neighbours.
func Of(text string) (terms []string) {
	Each(text, func(term []byte) { terms = append(terms, string(term)) })
	return terms
}

// Each calls yield with the terms of [Of], and allocates nothing for each. A term's
// bytes are valid only during the call.
func Each(text string, yield func(term []byte)) {
	s := scanners.Get().(*scanner)
	s.yield = yield
	s.scan(text)
	s.yield = nil
	scanners.Put(s)
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Query returns the distinct terms to look for, any of which may match. Words
// such as "the" and "how" are left out, unless the text has no others.
func Query(text string) (terms []string) {
	seen := map[string]bool{}
	s := scanner{query: true, stop: true, yield: func(term []byte) {
		if !seen[string(term)] {
			seen[string(term)] = true
			terms = append(terms, string(term))
		}
	}}
	s.scan(text)
	if len(terms) == 0 {
		s.stop = false
		s.scan(text)
	}
	return terms
}

// Whole returns the one term that stands for all of a word or an identifier, the
// first that [Of] gives for it, or "" if the text is anything else.
func Whole(word string) (term string) {
	for _, r := range word {
		if k := kindOf(r); k == other || k == dense {
			return ""
		}
	}
	if all := Of(word); len(all) > 0 {
		return all[0]
	}
	return ""
}

// kind is the part that a character plays.
type kind uint8

const (
	other kind = iota // ends a word
	lower             // also a letter that has no case
	upper
	digit
	joiner // the underscore
	dense  // of a script that puts no spaces between words
	mark   // left out, without ending the word
)

func kindOf(r rune) kind {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case 'A' <= r && r <= 'Z':
		return upper
	case '0' <= r && r <= '9':
		return digit
	case r == '_':
		return joiner
	case r < utf8.RuneSelf:
		return other
	case unicode.IsMark(r), r == '\u00ad', r == '\u200c', r == '\u200d':
		return mark
	case unicode.IsDigit(r):
		return digit
	case !unicode.IsLetter(r):
		return other
	case unicode.IsUpper(r):
		return upper
	case r == 'ー', r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return dense
	}
	return lower
}

// char is a character in lower case, and the kind that it had.
type char struct {
	r    rune
	kind kind
}

// scanner cuts a text into words and dense runs, and those into terms.
type scanner struct {
	yield       func([]byte)
	query, stop bool // the text is a query; stop words are left out
	run         []char
	parts       [][]char
	term        []byte
}

func (s *scanner) scan(text string) {
	for _, r := range norm.NFKC.String(text) {
		k := kindOf(r)
		if k == mark {
			continue
		}
		if len(s.run) > 0 && (k == other || (k == dense) != (s.run[0].kind == dense)) {
			s.flush()
		}
		if k != other {
			s.run = append(s.run, char{fold(r), k})
		}
	}
	if len(s.run) > 0 {
		s.flush()
	}
}

// fold drops a letter's case and, if it is Latin or Greek, its accents.
func fold(r rune) rune {
	if r < utf8.RuneSelf {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}
	if unicode.In(r, unicode.Latin, unicode.Greek) {
		if base, size := utf8.DecodeRune(norm.NFD.PropertiesString(string(r)).Decomposition()); size > 0 && unicode.IsLetter(base) {
			r = base
		}
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

func (s *scanner) flush() {
	if s.run[0].kind == dense {
		s.pairs(s.run)
	} else {
		s.identifier(s.run)
	}
	s.run = s.run[:0]
}

// pairs gives the terms of a dense run. A query asks for a single character only
// where that is a word: alone, or one Han character between kana.
func (s *scanner) pairs(run []char) {
	han := func(i int) bool { return i >= 0 && i < len(run) && unicode.Is(unicode.Han, run[i].r) }
	for i := range run {
		if !s.query || len(run) == 1 || han(i) && !han(i-1) && !han(i+1) {
			s.emit(run[i : i+1])
		}
		if i+1 < len(run) {
			s.emit(run[i : i+2])
		}
	}
}

func (s *scanner) emit(word []char) {
	term := s.term[:0]
	for _, c := range word[:min(len(word), maxTerm)] {
		switch {
		case c.kind == joiner:
		case c.r == 'ß':
			term = append(term, "ss"...)
		default:
			term = utf8.AppendRune(term, c.r)
		}
	}
	s.term = term
	if len(term) > 0 && (!s.stop || !stopWord(string(term))) {
		s.yield(stem(term))
	}
}

// identifier gives the terms of a word: "NewSHA256Hash" gives itself, then "new",
// "sha256", "sha", "256" and "hash". Parts of one character say too little.
func (s *scanner) identifier(word []char) {
	s.emit(word)
	s.parts = split(s.parts[:0], word)
	if isOpaque(word, len(s.parts)) {
		return
	}
	for _, part := range s.parts {
		if len(s.parts) > 1 && len(part) > 1 {
			s.emit(part)
		}
		from := 0
		for i := 1; i <= len(part); i++ {
			if i == len(part) || (part[i].kind == digit) != (part[i-1].kind == digit) {
				if n := i - from; n > 1 && n < len(part) {
					s.emit(part[from:i])
				}
				from = i
			}
		}
	}
}

// split appends the parts of a word, which underscores and capitals set apart.
func split(parts [][]char, word []char) [][]char {
	from := 0
	for i := 0; i <= len(word); i++ {
		end := i == len(word) || word[i].kind == joiner
		if end || i > from && startsPart(word, i) {
			if i > from {
				parts = append(parts, word[from:i])
			}
			from = i
			if end {
				from++
			}
		}
	}
	return parts
}

// startsPart reports whether a new part starts at word[i], which is not the first.
func startsPart(word []char, i int) bool {
	is := func(at int, k kind) bool { return at < len(word) && word[at].kind == k }
	switch {
	case !is(i, upper):
		return false
	case !is(i-1, upper):
		return true
	case !is(i+1, lower):
		return false
	}
	// The last capital of an acronym starts a word, as in HTTPServer, but not in URLs or IPv6.
	return is(i+2, lower) || word[i+1].r != 's' && !is(i+2, digit)
}

// isOpaque reports whether a word is a number, a digest or encoded data, whose parts mean nothing.
func isOpaque(word []char, parts int) bool {
	if len(word) > 2 && word[0].r == '0' && word[1].r == 'x' {
		return true
	}
	for i := 1; i < len(word); i++ {
		if word[i].kind == digit && word[i-1].kind != digit {
			parts++
		}
	}
	return parts > 6 && len(word) < 7*parts/2 || parts > 32
}

// Find returns, for each line, which of up to 64 terms it holds: bit i stands
// for wanted[i]. It is much faster than [Of], since it tokenizes few of the lines.
func Find(lines, wanted []string) []uint64 {
	// Stemming only cuts a word's end, and may leave an e or an i there.
	stubs := make([][]byte, len(wanted))
	for i, term := range wanted {
		stubs[i] = []byte(term[:max(len(strings.TrimRight(term, "ei")), 1)])
	}
	found := make([]uint64, len(lines))
	var plain []byte
	for n, line := range lines {
		var all byte
		plain = slices.Grow(plain[:0], len(line))
		for _, c := range []byte(line) {
			all |= c
			if c != '_' {
				plain = append(plain, c|0x20) // lower case; it leaves digits alone
			}
		}
		if all < utf8.RuneSelf && !slices.ContainsFunc(stubs, func(stub []byte) bool { return bytes.Contains(plain, stub) }) {
			continue
		}
		Each(line, func(term []byte) {
			for i, want := range wanted {
				if string(term) == want {
					found[n] |= 1 << i
				}
			}
		})
	}
	return found
}
