package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxProgram bounds a compiled expression, whose size multiplies the time to
// search a line.
const maxProgram = 5000

// query is a regular expression, and a quick way to rule lines out.
type query struct {
	expr *regexp.Regexp
	// needles, if there are any, are texts of which every match holds one.
	needles [][]byte
	// fold says that needles are in lower case, and that ASCII case does not count.
	fold bool
}

func compileQuery(pattern string) (*query, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf(`%.300w; put \ before a character such as ( or [ to match it, and use no look-around or back-reference`, err)
	}
	tree = tree.Simplify()
	if tooLarge(tree) {
		return nil, fmt.Errorf("the pattern is too large (over %d instructions); use smaller repeat counts, or several searches", maxProgram)
	}
	expr, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	q := &query{expr: expr, fold: ignoresCase(tree)}
	needles := required(tree)
	if len(needles) > 0 && !slices.ContainsFunc(needles, func(n string) bool { return !strings.Contains(n, "\n") }) {
		return nil, errors.New("a pattern is matched against one line at a time, so it cannot hold a line break")
	}
	for _, needle := range needles {
		if q.fold {
			q.needles = append(q.needles, lowerASCII(nil, []byte(needle)))
		} else {
			q.needles = append(q.needles, []byte(needle))
		}
	}
	return q, nil
}

func ignoresCase(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(re.Sub, ignoresCase)
}

// required returns texts of which every match of re holds one, or nil.
func required(re *syntax.Regexp) (needles []string) {
	const most = 32
	switch re.Op {
	case syntax.OpLiteral:
		// A byte search cannot find U+FFFD, which matches any bad byte, nor a
		// letter whose other case lies outside ASCII.
		fold := re.Flags&syntax.FoldCase != 0
		for piece := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && !foldsInASCII(r)
		}) {
			needles = longer(needles, []string{piece})
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			needles = longer(needles, required(sub))
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := required(sub)
			needles = append(needles, some...)
			if some == nil || len(needles) > most {
				return nil
			}
		}
	}
	return needles
}

func foldsInASCII(r rune) bool {
	other := unicode.SimpleFold(r)
	return other == r || max(r, other, unicode.SimpleFold(other)) < utf8.RuneSelf
}

// longer returns the needles whose shortest is longer, as those rule out more.
func longer(a, b []string) []string {
	byLength := func(x, y string) int { return len(x) - len(y) }
	if a == nil || b != nil && len(slices.MinFunc(b, byLength)) > len(slices.MinFunc(a, byLength)) {
		return b
	}
	return a
}

var lowerCase = func() (table [256]byte) {
	for i := range table {
		table[i] = byte(i)
		if 'A' <= i && i <= 'Z' {
			table[i] += 'a' - 'A'
		}
	}
	return table
}()

// lowerASCII copies text into buffer with its ASCII letters in lower case.
func lowerASCII(buffer, text []byte) []byte {
	buffer = slices.Grow(buffer[:0], len(text))[:len(text)]
	for i, c := range text {
		buffer[i] = lowerCase[c]
	}
	return buffer
}

// tooLarge reports whether a simplified expression compiles to more than
// maxProgram. It counts the leaves first, since a short pattern can repeat them
// millions of times, and to compile those takes hundreds of megabytes.
func tooLarge(tree *syntax.Regexp) bool {
	leaves := 0
	var fits func(*syntax.Regexp) bool
	fits = func(e *syntax.Regexp) bool {
		if len(e.Sub) == 0 {
			leaves++
		}
		return leaves <= maxProgram && !slices.ContainsFunc(e.Sub, func(sub *syntax.Regexp) bool { return !fits(sub) })
	}
	if !fits(tree) {
		return true
	}
	program, err := syntax.Compile(tree)
	return err != nil || len(program.Inst) > maxProgram
}

// maxHitBytes bounds what is shown of a line that matches.
const maxHitBytes = 300

var newline = []byte("\n")

// hit is a line that matches.
type hit struct {
	line int
	text string
}

// scanner searches one file after another, and reuses its memory.
type scanner struct {
	*query
	head           [sniffed]byte
	buffer, folded []byte
	// next holds the offset at which each needle is next found.
	next []int
}

func newScanner(q *query) *scanner {
	return &scanner{query: q, buffer: make([]byte, 128<<10), next: make([]int, len(q.needles))}
}

// scan returns the first lines of a file that match, up to a number.
func (s *scanner) scan(ctx context.Context, file io.Reader, wanted int) (hits []hit, err error) {
	text, err := asText(ctx, file, &s.head)
	if err != nil {
		return nil, err
	}
	chunks := bufio.NewScanner(text)
	chunks.Buffer(s.buffer, maxSearched)
	chunks.Split(wholeLines)
	for line := 1; chunks.Scan(); {
		chunk, counted := chunks.Bytes(), 0
		for from, to := range s.candidates(chunk) {
			text := trimLineEnd(chunk[from:to])
			match := s.find(ctx, text)
			if err := ctx.Err(); err != nil {
				return nil, err
			} else if match == nil {
				continue
			}
			line, counted = line+bytes.Count(chunk[counted:from], newline), from
			hits = append(hits, hit{line, window(string(text), match[0]-maxHitBytes/3, maxHitBytes)})
			if len(hits) == wanted {
				return hits, nil
			}
		}
		line += bytes.Count(chunk[counted:], newline)
	}
	return hits, chunks.Err()
}

// find returns the start and end of the first match in a line, or nil. A long
// line is fed to the expression in pieces, so that ctx can stop it.
func (s *scanner) find(ctx context.Context, line []byte) []int {
	const piece = 2 << 10
	if len(line) <= piece {
		return s.expr.FindIndex(line)
	}
	return s.expr.FindReaderIndex(bufio.NewReaderSize(cancellable{ctx, bytes.NewReader(line)}, piece))
}

// wholeLines splits off as many whole lines as there are.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	if !atEOF {
		end = bytes.LastIndexByte(data, '\n') + 1
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// candidates yields the start and end of each line that could match.
func (s *scanner) candidates(chunk []byte) iter.Seq2[int, int] {
	if s.fold && len(s.needles) > 0 {
		s.folded = lowerASCII(s.folded, chunk)
		chunk = s.folded
	}
	for i := range s.next {
		s.next[i] = -1
	}
	return func(yield func(from, to int) bool) {
		for from := 0; ; {
			at := s.nextNeedle(chunk, from)
			if at == len(chunk) {
				return
			}
			from += bytes.LastIndexByte(chunk[from:at], '\n') + 1
			to := min(indexFrom(chunk, newline, at)+1, len(chunk))
			if !yield(from, to) {
				return
			}
			from = to
		}
	}
}

// nextNeedle returns the offset of the first needle at or after from, or the
// length of chunk. With no needles, every offset is a candidate.
func (s *scanner) nextNeedle(chunk []byte, from int) int {
	if len(s.needles) == 0 {
		return from
	}
	for i, needle := range s.needles {
		if s.next[i] < from {
			s.next[i] = indexFrom(chunk, needle, from)
		}
	}
	return slices.Min(s.next)
}

func indexFrom(text, needle []byte, from int) int {
	if i := bytes.Index(text[from:], needle); i >= 0 {
		return from + i
	}
	return len(text)
}
