package tui

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/workspace"
)

// What the terminal sends itself.
type (
	quitMsg    struct{}
	printedMsg struct{}
	tickMsg    struct{}
	statusMsg  struct{}
	// quietMsg says that the keyboard has rested, if it is still at that count.
	quietMsg   int
	filesMsg   []string
	historyMsg []string
)

// model is the terminal's state. Only Update changes it.
type model struct {
	transcript
	work
	ctx    context.Context
	opts   Options
	link   *link
	height int

	editor editor
	// takenBack is a prompt that an undo has just put in the editor, until the next key.
	takenBack string
	history   history
	menu      menu
	// files are those that @ offers. listed says that they are fresh.
	files  []string
	listed bool
	// dialogs wait their turn. The first is on the screen.
	dialogs []*dialog
	// picker, if set, is on the screen unless a dialog is.
	picker *picker
	// inputCount counts the keys and the dialogs, each of which restarts the quiet period.
	inputCount int

	// printing says that lines are on their way to the screen. The next wait, to keep the order.
	printing bool
	// spill goes to the screen even while the transcript is held back.
	spill             []string
	ticking, watching bool
	// leaving says that one more Ctrl+C quits.
	leaving, quitting bool
	failure           error
}

func newModel(ctx context.Context, opts Options) *model {
	return &model{ctx: ctx, opts: opts, link: new(link), transcript: transcript{canvas: canvas{color: opts.Color}, changes: map[callID]host.FileChange{}}}
}

// Init waits for the size of the screen.
func (*model) Init() tea.Cmd { return nil }

// Update takes a message, and then starts whatever has become possible.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.update(msg)
	return m, tea.Batch(cmd, m.dispatch(), m.present(), m.print(), m.tick(), m.watchJobs())
}

func (m *model) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		first := m.width == 0
		m.eraseWrapped(msg.Width)
		// The live tail leaves the top row alone: tmux takes an erase from there
		// for a clear, and copies the screen to its scrollback.
		m.width, m.height = max(msg.Width, 1), max(msg.Height-1, 1)
		if first {
			m.printBanner()
			return func() tea.Msg { return m.link.openHost(m.ctx, m.opts.Host) }
		}
	case tea.KeyPressMsg:
		return tea.Batch(m.press(msg), m.delayDialog())
	case tea.PasteMsg:
		m.paste(msg.Content)
		return m.delayDialog()
	case quietMsg:
		if d := m.dialog(); d != nil && !d.armed && int(msg) == m.inputCount {
			// With a draft in the editor, Enter may be meant for that, so no option is preselected.
			d.armed = true
			if m.editor.text != "" {
				d.at = -1
			}
		}
	case *dialog:
		m.dialogs = append(m.dialogs, msg)
	case withdrawMsg:
		m.dialogs = slices.DeleteFunc(m.dialogs, func(d *dialog) bool { return d == msg.dialog })
	case filesMsg:
		m.files = msg
		return m.offer()
	case historyMsg:
		m.history.prepend(msg)
	case printedMsg:
		m.printing = false
	case tickMsg:
		m.ticking = false
	case statusMsg:
		m.watching, m.status = false, m.session.Status()
	case quitMsg:
		m.quit()
	default:
		return m.onHostMsg(msg)
	}
	return nil
}

func (m *model) printBanner() {
	dir := m.opts.Workspace.Dir
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 && workspace.Within(home, dir) {
		dir = "~" + strings.TrimPrefix(dir, home)
	}
	release, _, _ := strings.Cut(version.String(), "-")
	m.write(user, m.clip((strong+active).of("bridle"), quiet.of(" "+release+" · "+dir)))
}

// quit leaves what was not sent on the screen, where it can be copied.
func (m *model) quit() {
	if m.quitting {
		return
	}
	m.quitting, m.dialogs = true, nil
	m.endReply()
	m.cancel()
	if strings.TrimSpace(m.editor.text) != "" {
		m.remark(render.MarkInfo, quiet, "not sent: "+m.editor.value())
	}
}

func (m *model) dialog() *dialog {
	if len(m.dialogs) == 0 {
		return nil
	}
	return m.dialogs[0]
}

// present brings up the next dialog. One that is taller than the screen goes to
// the scrollback, since all of it must be there to read.
func (m *model) present() (cmd tea.Cmd) {
	d := m.dialog()
	if d == nil {
		return nil
	}
	if !d.shown {
		d.shown, m.menu = true, menu{}
		m.write(assistant, drawMarkdown(m.canvas, d.preface)...)
		cmd = m.delayDialog()
	}
	if d.spilled {
		return cmd
	}
	rows, _ := d.rows(m.canvas, m.height/2)
	if head := d.head(m.canvas); len(head)+len(rows)+dialogFrame > m.height {
		m.spill, m.out, d.spilled = slices.Concat(m.spill, m.out, []string{""}, head), nil, true
	}
	return cmd
}

// delayDialog starts the wait of a dialog that takes no keys yet, or starts it again.
func (m *model) delayDialog() tea.Cmd {
	if d := m.dialog(); d == nil || d.armed {
		return nil
	}
	m.inputCount++
	inputCount := quietMsg(m.inputCount)
	return tea.Tick(quietPeriod, func(time.Time) tea.Msg { return inputCount })
}

// print hands finished lines to the scrollback, but none that would come
// between a dialog and its options.
func (m *model) print() tea.Cmd {
	if m.printing {
		return nil
	}
	lines := m.spill
	if d := m.dialog(); d == nil || !d.spilled {
		lines, m.out = append(lines, m.out...), nil
	}
	m.spill = nil
	if len(lines) == 0 {
		if m.quitting {
			return tea.Quit
		}
		return nil
	}
	m.printing = true
	text := strings.Join(lines, "\n")
	if text == "" {
		text = " " // Bubble Tea drops an empty print
	}
	return tea.Sequence(tea.Println(text), func() tea.Msg { return printedMsg{} })
}

// tick keeps the spinner going. An idle terminal does nothing at all.
func (m *model) tick() tea.Cmd {
	if m.ticking || m.activity() == "" || m.dialog() != nil {
		return nil
	}
	m.ticking = true
	return tea.Tick(spinnerStep, func(time.Time) tea.Msg { return tickMsg{} })
}

// watchJobs keeps the status line true while it has a job's address. No event marks the end of a job.
func (m *model) watchJobs() tea.Cmd {
	if m.watching || m.status.Addresses == "" {
		return nil
	}
	m.watching = true
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return statusMsg{} })
}

func (m *model) commands() []host.Command {
	if m.host == nil {
		return nil
	}
	return m.host.Commands()
}
