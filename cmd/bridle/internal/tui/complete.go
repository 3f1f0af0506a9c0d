package tui

import (
	"strings"
	"unicode"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/rule"
)

const menuHeight = 6

// offer is one way to complete the word at the cursor.
type offer struct{ text, usage, about string }

// menu offers completions for the editor's text from an offset to the cursor.
type menu struct {
	offers   []offer
	from, at int
}

// keywords returns the fixed words that can follow typed, if that is a command's
// name. They come from its usage: "[PRESET | allow RULE]" gives the presets and allow.
func keywords(commands []host.Command, typed string) (words []string) {
	for _, c := range commands {
		if typed != "/"+c.Name+" " {
			continue
		}
		for form := range strings.SplitSeq(strings.TrimPrefix(c.Usage, "["), "|") {
			word, _, _ := strings.Cut(strings.Trim(form, " ]"), " ")
			if word == "PRESET" {
				words = append(words, rule.PresetNames...)
			} else if word == strings.ToLower(word) {
				words = append(words, word)
			}
		}
	}
	return words
}

// word returns the word that ends at the cursor.
func (e *editor) word() string {
	return e.text[len(strings.TrimRightFunc(e.text[:e.at], not(unicode.IsSpace))):e.at]
}

func complete(e *editor, commands []host.Command, files []string) menu {
	word := e.word()
	m := menu{from: e.at - len(word)}
	switch {
	case strings.HasPrefix(word, "@"):
		for _, file := range matchFiles(files, word[1:]) {
			m.offers = append(m.offers, offer{text: "@" + file})
		}
	case m.from == 0 && word != "":
		for _, c := range commands {
			if strings.HasPrefix("/"+c.Name, word) {
				m.offers = append(m.offers, offer{"/" + c.Name, c.Usage, c.Description})
			}
		}
	case word != "":
		for _, argument := range keywords(commands, e.text[:m.from]) {
			if strings.HasPrefix(argument, word) {
				m.offers = append(m.offers, offer{text: argument})
			}
		}
	}
	return m
}

// accept puts the chosen offer in the editor.
func (m menu) accept(e *editor) {
	text := m.offers[m.at].text
	if strings.Contains(text, " ") {
		text = `@"` + text[1:] + `"`
	}
	e.replace(m.from, e.at, text+" ")
}

func (m menu) draw(c canvas, height int) (lines []string) {
	name := func(o offer) string { return o.text + " " + o.usage }
	column := 0
	for _, o := range m.offers {
		column = max(column, len(name(o)))
	}
	top := max(m.at-height+1, 0)
	for i, o := range m.offers[top:min(top+height, len(m.offers))] {
		mark, l := "  ", plain
		if top+i == m.at {
			mark, l = "› ", active
		}
		rest := strings.TrimRight(" "+o.usage+strings.Repeat(" ", column-len(name(o))+2)+o.about, " ")
		lines = append(lines, c.clip(l.of("  "+mark+o.text), quiet.of(rest)))
	}
	return lines
}
