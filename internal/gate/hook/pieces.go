package hook

import (
	"strings"

	"github.com/bridle/bridle/internal/text/clip"
)

const (
	// pieceSize is about as much text as a hook gets at once.
	pieceSize = 64 << 10
	// overlap is how much of a piece's end is shown again at the start of the
	// next, so that anything shorter is seen whole at least once.
	overlap = 4 << 10
)

// inPieces takes text through a filter, piece by piece, and joins the results.
// It returns "" as soon as the filter says stop.
func inPieces(text string, filter func(piece string) (result string, ok bool)) string {
	var joined strings.Builder
	for {
		end, clean := cut(text, pieceSize)
		result, ok := filter(text[:end])
		if ok && !clean && commonSuffix(text[:end], result) == 0 {
			// The filter acted on a word that the cut has split: move the cut.
			end, _ = cut(text, pieceSize+overlap)
			result, ok = filter(text[:end])
		}
		if !ok {
			return ""
		}
		if end == len(text) && joined.Len() == 0 {
			return result
		}
		if end == len(text) {
			joined.WriteString(result)
			return joined.String()
		}
		// Only text that the filter left alone is shown again.
		again := repeated(text[:end], commonSuffix(text[:end], result))
		joined.WriteString(result[:len(result)-len(again)])
		text = text[end-len(again):]
	}
}

// cut returns where a piece of at most size bytes should end: outside any PEM
// block, and after a line or else a word. It is not clean if it splits a word.
func cut(text string, size int) (end int, clean bool) {
	if len(text) <= size {
		return len(text), true
	}
	half := size / 2
	window := text[half:size]
	if begin := strings.LastIndex(window, "-----BEGIN "); begin >= 0 {
		if _, after, closed := strings.Cut(window[begin:], "-----END "); !closed || !strings.Contains(after, "\n") {
			return half + begin, true
		}
	}
	for _, separators := range []string{"\n", " \t", `"',;<>(){}[]`} {
		if i := strings.LastIndexAny(window, separators); i >= 0 {
			return half + i + 1, true
		}
	}
	return len(clip.Head(text, size)), false
}

// repeated returns at most size bytes from the end of a piece, to start the next one
// with. A whole overlap starts after a space, if one is near, so that it splits no word.
func repeated(piece string, size int) string {
	if size == overlap {
		if i := strings.IndexAny(piece[len(piece)-size:][:overlap/16], "\n \t"); i >= 0 {
			size -= i + 1
		}
	}
	return clip.Tail(piece, size)
}

// commonSuffix returns how many bytes a and b share at their ends, up to overlap.
func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b), overlap) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
