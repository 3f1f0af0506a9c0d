package tui

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func ctrl(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModCtrl} }
func alt(r rune) tea.KeyPressMsg  { return tea.KeyPressMsg{Code: r, Mod: tea.ModAlt} }

func TestEditing(t *testing.T) {
	for _, c := range []struct {
		text string
		keys []tea.KeyPressMsg
		want string
	}{
		{"a👩‍🔬", []tea.KeyPressMsg{{Code: tea.KeyBackspace}}, "a|"},
		{"one src/two ", []tea.KeyPressMsg{ctrl('w')}, "one |"},
		{"one src/two", []tea.KeyPressMsg{alt('b'), ctrl('k'), ctrl('a'), ctrl('y')}, "two|one src/"},
		{"one\ntwo", []tea.KeyPressMsg{ctrl('u'), ctrl('u')}, "one|"},
		{"漢字", []tea.KeyPressMsg{ctrl('b'), ctrl('j'), ctrl('d')}, "漢\n|"},
	} {
		var e editor
		e.set(c.text)
		for _, key := range c.keys {
			e.press(key)
		}
		if got := e.text[:e.at] + "|" + e.text[e.at:]; got != c.want {
			t.Errorf("%q became %q, want %q", c.text, got, c.want)
		}
	}
}

func TestTheCursorStaysOnACharacterAndInTheField(t *testing.T) {
	keys := []tea.KeyPressMsg{alt('b'), alt('f'), alt('d')}
	for _, r := range "abdefhjkuwy" {
		keys = append(keys, ctrl(r))
	}
	pieces := []string{" ", "word", "漢字", "e\u0301", "👩‍🔬", "\t", "\r\n", "\x1b[2J", strings.Repeat("long\n", 20)}
	testenv.Check(t, 100, func(t *rapid.T) {
		var e editor
		c := canvas{width: rapid.IntRange(10, 30).Draw(t, "width")}
		t.Repeat(map[string]func(*rapid.T){
			"paste": func(t *rapid.T) { e.paste(rapid.SampledFrom(pieces).Draw(t, "text")) },
			"press": func(t *rapid.T) { e.press(rapid.SampledFrom(keys).Draw(t, "key")) },
			"climb": func(t *rapid.T) { e.moveRows(c.room(2), rapid.SampledFrom([]int{-1, 1}).Draw(t, "by")) },
			"": func(t *rapid.T) {
				lines, at := e.draw(c, hanging(plain.of("> ")), span{}, 3)
				if !utf8.ValidString(e.text[:e.at]) || len(lines) > 3 || at.Y >= len(lines) || at.X >= c.width || strings.Contains(lines[at.Y], "\x1b") {
					t.Fatalf("%q at %d is drawn as %q, with the cursor at %v", e.text, e.at, lines, at)
				}
			},
		})
	})
}

func TestHistoryKeepsTheDraft(t *testing.T) {
	var h history
	h.add("b")
	h.prepend([]string{"b", "a", "a"})
	e := editor{text: "draft"}
	var seen []string
	for _, older := range []int{1, 1, 1, -1, -1, -1} {
		h.recall(&e, older)
		seen = append(seen, e.text)
	}
	if want := []string{"b", "a", "a", "b", "draft", "draft"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

func TestAnAnswerMayStartWithADigit(t *testing.T) {
	d := dialog{pages: []page{{options: []string{"one", "two"}}}}
	for _, r := range "120 ms" {
		d.press(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
	if c := d.turn(); c.text != "120 ms" || len(c.picked) > 0 {
		t.Errorf("the answer is %+v", c)
	}
}
