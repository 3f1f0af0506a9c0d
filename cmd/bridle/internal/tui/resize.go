package tui

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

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
