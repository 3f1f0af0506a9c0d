package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

// editor is a field of several lines, with the keys of a shell. The text area of
// Bubbles would bring in Lip Gloss, whose init runs `tmux info` at every start.
type editor struct {
	text string
	// at is the cursor, as an offset in text.
	at int
	// killed is what Ctrl+Y puts back.
	killed string
	// pastes holds each long paste after the label that stands for it.
	pastes []string
}

func (e *editor) set(text string) { e.text, e.at = text, len(text) }

func (e *editor) replace(from, to int, with string) {
	e.text, e.at = e.text[:from]+with+e.text[to:], from+len(with)
}

// value returns the text with its long pastes in place.
func (e *editor) value() string { return strings.NewReplacer(e.pastes...).Replace(e.text) }

// paste inserts text, or a label if it is long.
func (e *editor) paste(text string) {
	const mostLines, mostBytes = 10, 2000
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > mostLines || len(text) > mostBytes {
		label := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, render.Count(lines, "line"))
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.replace(e.at, e.at, text)
}

func (e *editor) lineStart() int { return strings.LastIndexByte(e.text[:e.at], '\n') + 1 }

func (e *editor) lineEnd() int {
	line, _, _ := strings.Cut(e.text[e.at:], "\n")
	return e.at + len(line)
}

// previous and next return the offsets of the characters beside the cursor.
func (e *editor) previous() int {
	if before := cells(plain.of(e.text[e.lineStart():e.at])); len(before) > 0 {
		return e.at - before[len(before)-1].size
	}
	return max(e.at-1, 0)
}

func (e *editor) next() int {
	if e.at == len(e.text) {
		return e.at
	}
	return e.at + firstCell(e.text[e.at:]).size
}

func (e *editor) wordStart(in func(rune) bool) int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.at], not(in)), in))
}

func (e *editor) wordEnd() int {
	return len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.at:], not(inWord)), inWord))
}

func not(is func(rune) bool) func(rune) bool { return func(r rune) bool { return !is(r) } }

func (e *editor) kill(from, to int) {
	if from < to {
		e.killed = e.text[from:to]
		e.replace(from, to, "")
	}
}

// press obeys a key that types, deletes or moves along the text.
func (e *editor) press(key tea.KeyPressMsg) {
	switch key.String() {
	case "left", "ctrl+b":
		e.at = e.previous()
	case "right", "ctrl+f":
		e.at = e.next()
	case "alt+left", "ctrl+left", "alt+b":
		e.at = e.wordStart(inWord)
	case "alt+right", "ctrl+right", "alt+f":
		e.at = e.wordEnd()
	case "home", "ctrl+a":
		e.at = e.lineStart()
	case "end", "ctrl+e":
		e.at = e.lineEnd()
	case "backspace", "shift+backspace", "ctrl+h":
		from := e.previous()
		for pair := range slices.Chunk(e.pastes, 2) {
			if strings.HasSuffix(e.text[:e.at], pair[0]) {
				from = e.at - len(pair[0])
			}
		}
		e.replace(from, e.at, "")
	case "delete", "ctrl+d":
		e.replace(e.at, e.next(), "")
	case "ctrl+w":
		e.kill(e.wordStart(not(unicode.IsSpace)), e.at)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordStart(inWord), e.at)
	case "alt+d":
		e.kill(e.at, e.wordEnd())
	case "ctrl+u":
		e.kill(min(e.lineStart(), e.previous()), e.at)
	case "ctrl+k":
		e.kill(e.at, max(e.lineEnd(), e.next()))
	case "ctrl+y":
		e.replace(e.at, e.at, e.killed)
	case "shift+enter", "alt+enter", "ctrl+j":
		e.replace(e.at, e.at, "\n")
	default:
		e.replace(e.at, e.at, key.Text)
	}
}

// editorRow is a row on the screen, and the offset at which it starts.
type editorRow struct {
	cells []cell
	start int
}

// layout wraps the text, and finds the cursor.
func (e *editor) layout(width int) (rows []editorRow, cursor tea.Position) {
	offset := 0
	for line := range strings.SplitSeq(e.text, "\n") {
		for _, row := range fold(cells(plain.of(line)), width, true) {
			if offset <= e.at {
				cursor = tea.Position{Y: len(rows)}
			}
			rows = append(rows, editorRow{row, offset})
			for _, c := range row {
				offset += c.size
				if offset <= e.at {
					cursor.X += c.width
				}
			}
		}
		offset++
	}
	return rows, cursor
}

// moveRows moves the cursor by some rows, and reports whether there was such a row.
func (e *editor) moveRows(width, by int) bool {
	rows, cursor := e.layout(width)
	y := cursor.Y + by
	if y < 0 || y >= len(rows) {
		return false
	}
	e.at = rows[y].start
	for _, c := range rows[y].cells {
		wraps := y+1 < len(rows) && e.at+c.size == rows[y+1].start
		cursor.X -= c.width
		if cursor.X < 0 || wraps {
			break
		}
		e.at += c.size
	}
	return true
}

// draw returns at most height rows around the cursor, or the hint if there is no text.
func (e *editor) draw(c canvas, m margin, hint span, height int) (lines []string, cursor tea.Position) {
	indent := widthOf(m.first)
	rows, cursor := e.layout(c.room(indent))
	if e.text == "" {
		rows[0].cells = fold(cells(hint), c.room(indent), true)[0]
	}
	top := max(cursor.Y-height+1, 0)
	for _, row := range rows[top:min(top+height, len(rows))] {
		lines, m.first = append(lines, c.paint(m.first, row.cells)), m.rest
	}
	return lines, tea.Position{X: min(cursor.X+indent, c.width-1), Y: cursor.Y - top}
}

// history holds what was sent, the oldest first.
type history struct {
	entries []string
	// back counts the steps from the draft, which is kept meanwhile.
	back  int
	draft string
}

func (h *history) add(text string) {
	h.entries = append(slices.DeleteFunc(h.entries, func(old string) bool { return old == text }), text)
	h.back = 0
}

// prepend puts older entries before those that are there. Of two that are the
// same, the newer stays.
func (h *history) prepend(older []string) {
	var entries []string
	seen := map[string]bool{}
	for _, text := range slices.Backward(slices.Concat(older, h.entries)) {
		if !seen[text] {
			entries, seen[text] = append(entries, text), true
		}
	}
	slices.Reverse(entries)
	h.entries = entries
}

// recall puts an older entry, or a newer one, in the editor.
func (h *history) recall(e *editor, older int) {
	if h.back == 0 {
		h.draft = e.text
	}
	h.back = min(max(h.back+older, 0), len(h.entries))
	if h.back == 0 {
		e.set(h.draft)
	} else {
		e.set(h.entries[len(h.entries)-h.back])
	}
}
