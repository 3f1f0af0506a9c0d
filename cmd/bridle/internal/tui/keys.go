package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/text/clip"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name, leaving, d := key.String(), m.leaving, m.dialog()
	m.leaving = false
	switch {
	case m.quitting:
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.picker != nil && d == nil:
		m.pick(name)
	case name == "esc" && len(m.menu.offers) > 0:
		m.menu = menu{}
	case name == "esc":
		m.cancel()
	case name == "ctrl+c":
		m.interrupt(leaving)
	case d != nil && d.armed:
		if d.press(key) {
			m.answer(d)
		}
	case len(m.menu.offers) > 0 && m.choose(name):
	default:
		return m.compose(key)
	}
	return nil
}

// interrupt handles Ctrl+C: it clears the draft, or else cancels. A second one quits.
func (m *model) interrupt(again bool) {
	switch {
	case again:
		m.quit()
	case m.editor.text != "" && m.dialog() == nil:
		m.history.add(m.editor.text)
		m.editor.set("")
		m.menu = menu{}
	default:
		m.cancel()
		m.leaving = true
	}
}

// answer takes the answer to a dialog's page.
func (m *model) answer(d *dialog) {
	p := d.page()
	c := d.turn()
	if p.echo != "" {
		said := slices.DeleteFunc(append(p.selected(c), c.text), func(text string) bool { return text == "" })
		m.write(harness, m.prose(hanging(good.of(render.MarkVerdict+" ")),
			quiet.of(clip.Chars(p.echo, 200)+" "), plain.of(cmp.Or(strings.Join(said, ", "), "(no answer)")))...)
	}
	if len(d.choices) == len(d.pages) {
		d.answered <- d.choices
		m.dialogs = m.dialogs[1:]
	}
}

// choose obeys a key of the menu, and reports whether that was all it meant.
func (m *model) choose(name string) bool {
	n := len(m.menu.offers)
	switch name {
	case "up", "ctrl+p":
		m.menu.at = (m.menu.at + n - 1) % n
	case "down", "ctrl+n":
		m.menu.at = (m.menu.at + 1) % n
	case "tab", "enter":
		// Enter sends what is typed out in full, and only completes the rest.
		if name == "enter" && m.menu.offers[m.menu.at].text == m.editor.word() {
			return false
		}
		m.menu.accept(&m.editor)
		m.menu = menu{}
	default:
		return false
	}
	return true
}

// compose obeys a key at the prompt.
func (m *model) compose(key tea.KeyPressMsg) tea.Cmd {
	e := &m.editor
	// Added to that prompt, a /redo or another /undo would send it.
	if key.Text == "/" && e.text == m.takenBack {
		e.set("")
	}
	m.menu, m.takenBack = menu{}, ""
	switch name := key.String(); {
	case name == "enter" && strings.HasSuffix(e.text[:e.at], `\`):
		e.replace(e.at-1, e.at, "\n")
	case name == "enter":
		m.submit()
	case name == "up" || name == "ctrl+p":
		if !e.moveRows(m.room(2), -1) {
			m.history.recall(e, 1)
		}
	case name == "down" || name == "ctrl+n":
		if !e.moveRows(m.room(2), 1) {
			m.history.recall(e, -1)
		}
	case name == "shift+tab" && m.status.Planning:
		m.queue = append(m.queue, "/plan off")
	case name == "shift+tab":
		m.queue = append(m.queue, "/plan")
	case name == "ctrl+o":
		m.showLastResult()
	case name == "ctrl+d" && e.text == "":
		m.quit()
	default:
		e.press(key)
		return m.offer()
	}
	return nil
}

func (m *model) paste(text string) {
	if d := m.dialog(); d != nil && d.armed {
		d.paste(text)
	} else {
		m.editor.paste(text)
		m.menu = menu{}
	}
}

func (m *model) submit() {
	typed, text := m.editor.text, strings.TrimRight(m.editor.value(), " \t\n")
	m.editor.set("")
	switch strings.TrimSpace(text) {
	case "":
	case "/quit", "/exit":
		m.quit()
	default:
		m.history.add(typed)
		m.queue = append(m.queue, text)
	}
}

// offer fills the menu for the word at the cursor. Each new @ lists the files again.
func (m *model) offer() tea.Cmd {
	if m.dialog() == nil {
		m.menu = complete(&m.editor, m.commands(), m.files)
	}
	fresh := m.listed
	m.listed = strings.HasPrefix(m.editor.word(), "@")
	if fresh || !m.listed {
		return nil
	}
	return func() tea.Msg { return filesMsg(listFiles(m.opts.Workspace)) }
}
