package tui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	spinnerStep = 100 * time.Millisecond
	// dialogFrame counts the rows around a dialog's head and options.
	dialogFrame = 4
	editorRows  = 10
	// usersCursor, with no blink, encodes as style 0: whatever the user has set.
	usersCursor = tea.CursorBlock - 1
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// View draws the live tail. It always places the cursor, which [model.eraseWrapped] counts from.
func (m *model) View() tea.View {
	if m.quitting || m.width == 0 {
		return tea.NewView("")
	}
	draw := m.drawPrompt
	if m.dialog() != nil {
		draw = m.drawDialog
	} else if m.picker != nil {
		draw = m.drawPicker
	}
	lines, cursor := draw()
	cut := max(len(lines)-m.height, 0)
	view := tea.NewView(strings.Join(lines[cut:], "\n"))
	view.Cursor = &tea.Cursor{Position: tea.Position{X: cursor.X, Y: max(cursor.Y-cut, 0)}, Shape: usersCursor}
	return view
}

func (m *model) drawEditor(height int) ([]string, tea.Position) {
	hint := "Ask for anything · / for commands · @ for files"
	if m.turn != nil {
		hint = "Type to steer"
	}
	return m.editor.draw(m.canvas, hanging((strong + active).of("❯ ")), quiet.of(hint), height)
}

func (m *model) drawPrompt() ([]string, tea.Position) {
	lines := append(m.tail(), "")
	if doing := m.drawWork(); len(doing) > 0 {
		lines = append(append(lines, doing...), "")
	}
	field, cursor := m.drawEditor(max(min(editorRows, m.height/2), 1))
	cursor.Y += len(lines)
	lines = append(lines, field...)
	if len(m.menu.offers) > 0 {
		return append(lines, m.menu.draw(m.canvas, max(min(menuHeight, m.height/3), 1))...), cursor
	}
	return append(lines, "", m.statusLine()), cursor
}

func (m *model) drawDialog() ([]string, tea.Position) {
	d := m.dialog()
	lines := d.reminder(m.canvas)
	if !d.spilled {
		lines = append([]string{""}, d.head(m.canvas)...)
	}
	lines = append(lines, m.clip(d.look.of(bar)))
	rows, cursor := d.rows(m.canvas, max(m.height/2, 1))
	cursor.Y += len(lines)
	lines = append(append(lines, rows...), "")
	if d.armed {
		return append(lines, m.clip(quiet.of("  "+d.hint()))), cursor
	}
	// Until the dialog takes keys, the prompt still does.
	field, at := m.drawEditor(1)
	at.Y += len(lines)
	return append(lines, field...), at
}

// activity says what the person is waiting for, if anything.
func (m *model) activity() string {
	switch t := cmp.Or(m.turn, m.sideTask); {
	case m.host == nil:
		return m.progress
	case t == nil:
		return ""
	case t.cancelled:
		return "Cancelling"
	case m.progress != "":
		return m.progress
	case len(m.open) > 0:
		call := m.open[len(m.open)-1]
		return call.Tool + " " + render.Args(call.Tool, call.Args)
	default:
		return t.label
	}
}

// drawWork shows what is running, and what waits for it.
func (m *model) drawWork() (lines []string) {
	if doing := m.activity(); doing != "" {
		var since string
		if t := cmp.Or(m.turn, m.sideTask); t != nil {
			since = fmt.Sprintf(" · %s · esc cancels", time.Since(t.began).Truncate(time.Second))
		}
		frame := spinner[time.Now().UnixMilli()/spinnerStep.Milliseconds()%int64(len(spinner))]
		short := canvas{m.width - len([]rune(since)), m.color}
		lines = append(lines, short.clip(active.of(string(frame)+" "), plain.of(clip.Chars(doing, m.width)))+m.clip(quiet.of(since)))
	}
	waits := func(label, text string) {
		lines = append(lines, m.clip(quiet.of("  "+label), plain.of(strings.ReplaceAll(clip.Chars(text, m.width), "\n", " "))))
	}
	when := "next step: "
	if m.turn == nil {
		when = "goes with your next prompt: "
	}
	for _, steer := range m.steers {
		waits(when, steer.text)
	}
	for _, text := range slices.Concat(m.followUps, m.queue) {
		waits("waiting: ", text)
	}
	return lines
}

// statusLine gives the model, the preset, the context in use, the addresses of jobs and the cost.
func (m *model) statusLine() string {
	s := m.status
	switch {
	case m.leaving:
		return m.clip(warn.of("  Press Ctrl+C again to leave"))
	case m.host == nil:
		return m.clip(quiet.of("  starting"))
	}
	preset := quiet.of(s.Preset)
	if s.Planning {
		preset = accent.of("plan mode")
	} else if s.Preset == rule.DangerFullAccess.String() {
		preset.look = bad
	}
	used := 100 * s.Context / max(s.Window, 1)
	context := quiet.of(fmt.Sprintf("context %d%%", used))
	if used >= 80 {
		context.look = warn
	}
	dot := quiet.of(" · ")
	rest := []span{dot, preset, dot, context}
	for address := range strings.FieldsSeq(s.Addresses) {
		rest = append(rest, dot, active.of(address))
	}
	if s.Usage.CostUSD > 0 {
		rest = append(rest, dot, quiet.of(fmt.Sprintf("$%.2f", max(s.Usage.CostUSD, 0.01))))
	}
	name := clip.Chars(s.Model, max(m.room(2)-widthOf(cells(rest...)), 8))
	if s.Goal != "" {
		rest = append(rest, dot, accent.of("goal: "+strings.ReplaceAll(clip.Chars(s.Goal, m.width), "\n", " ")))
	}
	return m.clip(append([]span{quiet.of("  " + name)}, rest...)...)
}

// eraseWrapped runs before the live tail is drawn on a narrower screen. The terminal
// has wrapped the old tail onto more rows than the renderer drew, so the renderer
// would leave the top ones behind. This erases them all, and puts the cursor where
// the renderer expects it. The renderer writes nothing between a resize and the next view.
func (m *model) eraseWrapped(width int) {
	if width < 1 || width >= m.width || m.quitting || !reflows() {
		return
	}
	view := m.View()
	lines, gained := strings.Split(ansi.Strip(view.Content), "\n"), 0
	lines[view.Cursor.Y] = ansi.Truncate(lines[view.Cursor.Y], view.Cursor.X+1, "")
	for _, line := range lines[:view.Cursor.Y+1] {
		gained += len(fold(cells(plain.of(line)), width, false)) - 1
	}
	if gained == 0 {
		return
	}
	// tmux takes an erase from the top corner for a clear, and keeps what it erases.
	erase := "\r" + ansi.CursorUp(view.Cursor.Y+gained) + ansi.EraseLineRight + ansi.CursorForward(1) + ansi.EraseScreenBelow + "\r"
	_, _ = io.WriteString(m.opts.Out, erase+strings.Repeat("\n", view.Cursor.Y)) // the renderer's next write reports a failure
}

// reflows reports whether the terminal wraps its rows again when it narrows. Nearly
// all do, and none can be asked. xterm, st and the Linux console cut them instead.
func reflows() bool {
	name, _, _ := strings.Cut(os.Getenv("TERM"), "-")
	return name != "linux" && name != "st" && (name != "xterm" || os.Getenv("XTERM_VERSION") == "")
}
