package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/text/clip"
)

// picker offers the prompts to which /rewind can go back.
type picker struct {
	prompts []host.Prompt
	// at is the prompt with the cursor, and top the first that is on the screen.
	at, top int
}

// openPicker reports whether a line is a bare /rewind, for which it has opened the picker.
func (m *model) openPicker(line string) bool {
	if !strings.EqualFold(strings.TrimSpace(line), "/rewind") {
		return false
	}
	if prompts := m.session.Prompts(); len(prompts) > 0 {
		m.picker = &picker{prompts: prompts, at: len(prompts) - 1}
	}
	return m.picker != nil
}

func (m *model) pickerRows() int { return max(m.height/2, 1) }

// pick obeys a key of the picker.
func (m *model) pick(key string) {
	p := m.picker
	p.top = p.first(m.pickerRows())
	switch key {
	case "up", "ctrl+p":
		p.at--
	case "down", "ctrl+n":
		p.at++
	case "pgup":
		p.at -= m.pickerRows()
	case "pgdown":
		p.at += m.pickerRows()
	case "enter":
		m.queue = slices.Insert(m.queue, 0, "/rewind "+strconv.Itoa(p.prompts[p.at].Turn))
		m.picker = nil
	case "esc", "ctrl+c":
		m.picker = nil
	}
	p.at = min(max(p.at, 0), len(p.prompts)-1)
}

// first returns the first prompt to draw, scrolling no more than the cursor needs.
func (p *picker) first(rows int) int { return min(max(p.top, p.at-rows+1), p.at) }

func (m *model) drawPicker() ([]string, tea.Position) {
	p, mark := m.picker, active.of(bar)
	top := p.first(m.pickerRows())
	end := min(top+m.pickerRows(), len(p.prompts))
	more := func(arrow string, n int) string {
		if n == 0 {
			return m.clip(mark)
		}
		return m.clip(mark, quiet.of(fmt.Sprintf("  %s %d more", arrow, n)))
	}
	lines := []string{"", m.clip(mark, (strong + active).of("Go back to before which prompt?")), more("↑", top)}
	cursor := tea.Position{X: min(widthOf(cells(mark)), m.width-1), Y: len(lines) + p.at - top}
	digits := len(strconv.Itoa(p.prompts[len(p.prompts)-1].Turn))
	for i := top; i < end; i++ {
		pointer, l := "  ", plain
		if i == p.at {
			pointer, l = "› ", strong+active
		}
		words := strings.Join(strings.Fields(clip.Chars(p.prompts[i].Text, 4*m.width)), " ")
		lines = append(lines, m.clip(mark, l.of(fmt.Sprintf("%s%*d  %s", pointer, digits, p.prompts[i].Turn, words))))
	}
	hint := fmt.Sprintf("  ↑↓ choose · enter takes back %s, files too · esc closes", render.Count(len(p.prompts)-p.at, "turn"))
	return append(lines, more("↓", len(p.prompts)-end), m.clip(quiet.of(hint))), cursor
}
