package search

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestHeadKeepsWordsWhole(t *testing.T) {
	for line, want := range map[string]string{
		"a " + strings.Repeat("b/", 20):            "a ",
		"a " + strings.Repeat("長", 20):             "a " + strings.Repeat("長", 10),
		"short":                                    "short",
		"one two three four five six seven eight":  "one two three four five six ",
		`{"first":"aaaaaaaaaa","token":"bbbbbbb"}`: `{"first":"aaaaaaaaaa",`,
		"https://example.com/path/bbbbbbbbbbbbbb":  "https://example.com/path/",
		"its private key: -----BEGIN PRIVATE KEY":  "its private key: ",
		strings.Repeat("a", 40):                    strings.Repeat("a", 32),
		strings.Repeat("長", 40):                    strings.Repeat("長", 10),
	} {
		if got := Head(line, 32); got != want {
			t.Errorf("the head of %q is %q, want %q", line, got, want)
		}
	}
}

func TestOnlyTheInsideOfAKeyIsBare(t *testing.T) {
	const begin, end = "-----BEGIN RSA PRIVATE" + " KEY-----", "-----END RSA PRIVATE" + " KEY-----"
	body := strings.Repeat("Ab1/", 16)
	var key KeyTracker
	for i, c := range []struct {
		piece string
		bare  bool
	}{
		{body, false},
		{"a key:\n" + begin, false},
		{"  " + body + "\n  " + body, true},
		{body + `\n` + body, true},
		{body + "\n" + end, false},
		{body, false},
		{"It starts with " + begin, false},
		{"鍵はここに置かない。", false},
		{body, false},
		{"-----BEGIN CERTIFICATE-----", false},
		{body, false},
	} {
		if got := key.Read(c.piece); got != c.bare {
			t.Errorf("piece %d, %q: bare is %v", i, c.piece, got)
		}
	}
}

func TestPassagesStayWithinANarrowBound(t *testing.T) {
	text := "# one\n\n" + strings.Repeat("長", 900) + "\n" + strings.Repeat("a short line\n", 200) + strings.Repeat("x", 2500)
	var all strings.Builder
	for p := range (Cutter{Enough: 900, Max: 1000}).Passages(text) {
		if len(p.Text) > 1000 || !utf8.ValidString(p.Text) || p.Heading != "" {
			t.Errorf("got %+v", p)
		}
		all.WriteString(p.Text)
	}
	if strings.ReplaceAll(all.String(), "\n", "") != strings.ReplaceAll(text, "\n", "") {
		t.Errorf("the passages come to %q", all.String())
	}
}
