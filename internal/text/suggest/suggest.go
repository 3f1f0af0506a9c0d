// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Hint returns ` (did you mean "NAME"?)` for the known name nearest to word,
// or "" if none is near.
func Hint(word string, known []string) string {
	if name := Nearest(word, known); name != "" {
		return fmt.Sprintf(" (did you mean %q?)", name)
	}
	return ""
}

// Nearest returns the known name nearest to word, or "" if none is near.
func Nearest(word string, known []string) string {
	const longest = 256
	if len(word) > longest {
		return ""
	}
	typed := []rune(strings.ToLower(word))
	best, limit := "", max(1, len(typed)/3)+1
	for _, name := range known {
		meant := []rune(strings.ToLower(name))
		if max(len(typed)-len(meant), len(meant)-len(typed)) >= limit {
			continue
		}
		// A name is not near if nothing of the word is left in it.
		if d := distance(typed, meant); d < limit && d < max(len(typed), len(meant)) {
			best, limit = name, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
