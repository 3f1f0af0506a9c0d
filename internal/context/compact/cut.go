package compact

import (
	"unicode/utf8"

	"github.com/bridle/bridle/internal/recipe"
)

// cut says, in bytes, whether a text is too long and which ends of it stay.
type cut func(text string) recipe.Cut

// inBytes returns the cut of sizes that count bytes. It lets no more than limit bytes pass.
func inBytes(sizes recipe.Cut, limit int) cut {
	return func(string) recipe.Cut { return within(sizes, limit) }
}

// inCharacters is like [inBytes], for sizes that count characters.
func inCharacters(sizes recipe.Cut, limit int) cut {
	sizes = within(sizes, limit)
	return func(text string) recipe.Cut {
		bytes := recipe.Cut{Over: first(text, sizes.Over), Head: first(text, sizes.Head), Tail: last(text, sizes.Tail)}
		if max(bytes.Over, bytes.Head+bytes.Tail) > limit {
			return within(bytes, limit)
		}
		return bytes
	}
}

// within scales a cut down, so that it lets no more than limit bytes pass, and
// keeps clearly less than it cuts at.
func within(cut recipe.Cut, limit int) recipe.Cut {
	cut.Over = min(cut.Over, limit)
	if kept, most := float64(cut.Head)+float64(cut.Tail), float64(cut.Over)*3/4; kept > most {
		cut.Head, cut.Tail = int(float64(cut.Head)*most/kept), int(float64(cut.Tail)*most/kept)
	}
	return cut
}

// first returns how many bytes the first n characters of text take.
func first(text string, n int) int {
	for i := range text {
		n--
		if n < 0 {
			return i
		}
	}
	return len(text)
}

// last returns how many bytes the last n characters of text take.
func last(text string, n int) (bytes int) {
	for ; n > 0 && bytes < len(text); n-- {
		_, size := utf8.DecodeLastRuneInString(text[:len(text)-bytes])
		bytes += size
	}
	return bytes
}
