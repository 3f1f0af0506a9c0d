package files

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/text/textfile"
)

const (
	maxNearLines = 12
	maxNearBytes = 300
)

var numbered = regexp.MustCompile(`^\s*\d+\t`)

// miss explains why the text to replace was not found, and shows the nearest lines.
// view is the file's text with LF line ends.
func (c change) miss(view string) error {
	if err := c.missedMarker(view); err != nil {
		return err
	}
	problem := "old_text was not found."
	size := min(textfile.LineCount(c.from), maxNearLines)
	first, spacing := findIgnoringSpace(view, c.from)
	switch {
	case strings.ContainsRune(c.from, utf8.RuneError) && !utf8.ValidString(view):
		problem += " Each \ufffd stands for bytes that are not UTF-8: replace only the text between them."
	case spacing:
		problem = "old_text differs from the file only in white space (tabs, spaces or blank lines)."
	case numbered.MatchString(c.from):
		problem += " Leave out the line numbers that read adds."
	case strings.TrimSpace(c.to) != "" && strings.Count(view, c.to) == 1:
		before, _, _ := strings.Cut(view, c.to)
		problem += fmt.Sprintf(" new_text is already at line %d.", 1+strings.Count(before, "\n"))
	}
	if !spacing {
		var skipped int
		first, skipped = nearest(view, c.from)
		if first < 0 {
			first, _ = nearest(view, nearestWord(view, c.from))
		}
		if first < 0 {
			return errors.New(problem + " No line is like it: read the file again.")
		}
		first += skipped
	}
	var near strings.Builder
	n := 0
	for line := range strings.Lines(view) {
		n++
		if n > first+size+1 {
			break
		} else if n >= first {
			fmt.Fprintf(&near, "\n%d\t%s", n, clip.Bytes(strings.TrimSuffix(line, "\n"), maxNearBytes))
		}
	}
	return errors.New(problem + " The nearest lines are:" + near.String())
}

var redactionMarker = lazy.Regexp(`\[REDACTED:[^\]\n]{1,100}\]`)

// missedMarker explains a miss that comes of copying a marker from a result. It
// quotes no line of the file: redacted again, that would look just like old_text.
func (c change) missedMarker(view string) error {
	for _, marker := range redactionMarker().FindAllString(c.from, -1) {
		if !strings.Contains(view, marker) {
			return fmt.Errorf("the marker %s is not in the file: it stands for a secret that was hidden from you. "+
				"Edit around it: take old_text only from before the marker or only from after it, and leave the marker out of new_text. "+
				"To change the secret itself, ask the user", marker)
		}
	}
	return nil
}

// findIgnoringSpace returns the line, from 0, at which text stands in view if
// white space does not count.
func findIgnoringSpace(view, text string) (line int, found bool) {
	text = squeeze(text)
	at := strings.Index(squeeze(view), text)
	if at < 0 || text == "" {
		return 0, false
	}
	for each := range strings.Lines(view) {
		at -= len(squeeze(each))
		if at < 0 {
			break
		}
		line++
	}
	return line, true
}

func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

// nearest returns the line, from 0, at which view is most like text, or -1.
// For a long text, skipped is how many lines further on they start to differ.
//
// A word that both have votes for the start that would line the two up. A
// rare word's vote counts for more.
func nearest(view, text string) (start, skipped int) {
	const maxPlaces = 8 // of one word in text, which keeps the time linear
	places := map[string][]int{}
	eachWord(text, func(line int, word string) {
		if len(places[word]) < maxPlaces {
			places[word] = append(places[word], line)
		}
	})
	uses := map[string]int{}
	eachWord(view, func(_ int, word string) {
		if places[word] != nil {
			uses[word]++
		}
	})
	votes := make([]float32, textfile.LineCount(view))
	start = -1
	eachWord(view, func(line int, word string) {
		for _, place := range places[word] {
			at := max(line-place, 0)
			votes[at] += float32(len(word)) / float32(uses[word])
			if start < 0 || votes[at] > votes[start] {
				start = at
			}
		}
	})
	if start < 0 || textfile.LineCount(text) <= maxNearLines {
		return start, 0
	}
	for range start {
		_, view, _ = strings.Cut(view, "\n")
	}
	same, _ := shared(view, text)
	return start, strings.Count(text[:same], "\n")
}

// nearestWord returns the word of view that is nearest to the longest of text, or "".
func nearestWord(view, text string) string {
	const maxWords = 20_000
	var longest string
	eachWord(text, func(_ int, word string) {
		if len(word) > len(longest) {
			longest = word
		}
	})
	words := map[string]bool{}
	eachWord(view, func(_ int, word string) {
		if len(words) < maxWords {
			words[word] = true
		}
	})
	return suggest.Nearest(longest, slices.Sorted(maps.Keys(words)))
}

func eachWord(text string, visit func(line int, word string)) {
	n := 0
	for line := range strings.Lines(text) {
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			visit(n, word)
		}
		n++
	}
}
