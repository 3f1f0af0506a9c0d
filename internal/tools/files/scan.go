package files

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"iter"
	"slices"
)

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
