package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

// quietPeriod is how long the keyboard must rest before a dialog takes keys, so that
// none that was meant for the prompt answers it.
const quietPeriod = 500 * time.Millisecond

// bar runs down the side of a dialog. Nothing that it quotes can leave it.
const bar = "┃ "

// dialog is something that the person is asked, on one or more pages.
type dialog struct {
	look look
	// preface, if set, is Markdown to show first.
	preface string
	pages   []page
	// answered gets a choice for each page. It has room for them.
	answered chan []choice

	choices []choice
	// at is the row with the cursor: an option, the field after them, or -1.
	at     int
	picked []int
	field  editor
	// digits have just moved the cursor, but may turn out to start a text.
	digits string
	// shown, armed and spilled say that the dialog is on the screen, that it
	// takes keys, and that the page's body has gone to the scrollback.
	shown, armed, spilled bool
	// drawn is the head at the width drawnAt, since a diff can be slow to make.
	drawn   []string
	drawnAt int
}

// page is one question.
type page struct {
	title   string
	body    func(canvas, span) []string
	options []string
	multi   bool
	// other labels the field for free text.
	other string
	// echo says that the answer is to stay in the scrollback, after this text.
	echo string
}

// choice is the answer to a page.
type choice struct {
	picked []int
	text   string
}

func (d *dialog) page() page { return d.pages[len(d.choices)] }

func (d *dialog) onField() bool { return d.at == len(d.page().options) }

// press obeys a key, and reports whether it answered the page. Only Enter does.
// Letters go to the field, so that typing blind never picks an option.
func (d *dialog) press(key tea.KeyPressMsg) bool {
	p := d.page()
	rows, name := len(p.options)+1, key.String()
	digit, digits := strings.Index("123456789", name), d.digits
	d.digits = ""
	switch {
	case name == "enter":
		return d.at >= 0
	case name == "up" || name == "shift+tab" || name == "ctrl+p":
		d.at = (max(d.at, 0) + rows - 1) % rows
	case name == "down" || name == "tab" || name == "ctrl+n":
		d.at = (d.at + 1) % rows
	case d.onField():
		d.field.press(key)
	case len(name) == 1 && digit >= 0 && digit < rows && d.at >= 0:
		d.at = digit
		if !p.multi && !d.onField() {
			d.digits = digits + name
		}
		d.toggle()
	case name == "space" && p.multi:
		d.toggle()
	case key.Text != "":
		d.paste(digits + key.Text)
	}
	return false
}

func (d *dialog) toggle() {
	if i := slices.Index(d.picked, d.at); i >= 0 {
		d.picked = slices.Delete(d.picked, i, i+1)
	} else if d.page().multi && d.at >= 0 && !d.onField() {
		d.picked = append(d.picked, d.at)
	}
}

func (d *dialog) paste(text string) {
	d.at = len(d.page().options)
	d.field.paste(text)
}

// turn takes the page's answer, and goes on to the next page.
func (d *dialog) turn() choice {
	c := choice{picked: slices.Sorted(slices.Values(d.picked))}
	if d.onField() || d.page().multi {
		c.text = strings.TrimSpace(d.field.value())
	}
	if !d.onField() && len(c.picked) == 0 {
		c.picked = []int{d.at}
	}
	*d = dialog{look: d.look, pages: d.pages, answered: d.answered, choices: append(d.choices, c), shown: true, armed: true}
	return c
}

// selected returns the options that a choice has picked.
func (p page) selected(c choice) (options []string) {
	for _, i := range c.picked {
		options = append(options, p.options[i])
	}
	return options
}

// head draws the title and all of the body.
func (d *dialog) head(c canvas) []string {
	if p, mark := d.page(), d.look.of(bar); d.drawnAt != c.width {
		d.drawn, d.drawnAt = append(c.prose(gutter(mark), (strong+d.look).of(p.title)), p.body(c, mark)...), c.width
	}
	return d.drawn
}

// reminder stands for a head that has gone to the scrollback.
func (d *dialog) reminder(c canvas) []string {
	mark := d.look.of(bar)
	return []string{c.clip(mark), c.clip(mark, d.look.of("↑ Scroll to read it all. "), (strong + d.look).of(d.page().title))}
}

// rows draws the options and the field, in at most height lines around the
// cursor.
func (d *dialog) rows(c canvas, height int) (lines []string, cursor tea.Position) {
	p, end := d.page(), 0
	cursor.X = min(widthOf(cells(plain.of(bar))), c.width-1)
	for i := range len(p.options) + 1 {
		pointer, l := "  ", plain
		if !d.armed {
			l = quiet
		} else if i == d.at {
			pointer, l = "› ", strong+active
		}
		label := fmt.Sprintf("%s%d. ", pointer, i+1)
		switch {
		case len(p.options) == 0:
			label = pointer
		case p.multi && slices.Contains(d.picked, i):
			label += "[x] "
		case p.multi && i < len(p.options):
			label += "[ ] "
		}
		m := margin{cells(d.look.of(bar), l.of(label)), cells(d.look.of(bar), plain.of(strings.Repeat(" ", len([]rune(label)))))}
		if i == d.at {
			cursor.Y = len(lines)
		}
		if i < len(p.options) {
			lines = append(lines, c.prose(m, l.of(p.options[i]))...)
		} else {
			hint := l.of(p.other)
			if d.onField() {
				hint.look = quiet
			}
			field, at := d.field.draw(c, m, hint, min(height, 4))
			at.Y += len(lines)
			if d.onField() {
				cursor = at
			}
			lines = append(lines, field...)
		}
		if i == d.at {
			end = len(lines)
		}
	}
	top := max(end-height, 0)
	cursor.Y = max(cursor.Y-top, 0)
	return lines[top:min(top+height, len(lines))], cursor
}

func (d *dialog) hint() string {
	switch p := d.page(); {
	case d.at < 0:
		return "↑↓ choose · enter answers · esc cancels the turn · your draft is kept"
	case p.multi:
		return "↑↓ move · space marks · enter answers · esc cancels the turn"
	case len(p.options) == 0:
		return "enter answers · esc cancels the turn"
	}
	return "↑↓ or a number · enter answers · esc cancels the turn"
}
