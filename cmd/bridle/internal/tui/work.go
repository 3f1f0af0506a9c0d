package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// How a task has ended.
type (
	turnMsg struct {
		result host.Result
		err    error
	}
	steeredMsg struct {
		text string
		err  error
	}
	commandMsg struct {
		result host.CommandResult
		// next is set if the command has switched sessions.
		next *sessionMsg
		err  error
	}
)

// work is what the host is doing for the person, and has yet to do.
type work struct {
	host *host.Host
	// session is nil until it is needed, so that a look at the prompt leaves none behind.
	session  *host.Session
	status   host.Status
	prompted bool
	// lastShown is the number of the session's last event that has been shown, and
	// early holds the events of one that is still opening.
	lastShown int64
	early     []event.Event

	// queue holds what was typed, and followUps what must wait for the turn's end.
	queue, followUps []string
	// steers are in the journal, and wait for the next step.
	steers []steer
	// One turn runs at a time, and beside it one side task: a command, a steer or
	// the opening of a session.
	turn, sideTask *task
	// progress is the latest news of the work, or of the host while that opens.
	progress string
}

type steer struct {
	seq  int64
	text string
}

type task struct {
	label     string
	began     time.Time
	cancel    context.CancelFunc
	cancelled bool
}

// start runs do in the background, as the task in slot.
func (m *model) start(slot **task, label string, do func(context.Context) tea.Msg) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	*slot = &task{label: label, began: time.Now(), cancel: cancel}
	return func() tea.Msg {
		defer cancel()
		return do(ctx)
	}
}

// dispatch starts on the next thing that was typed, if it can.
func (m *model) dispatch() tea.Cmd {
	s := m.session
	switch {
	case m.host == nil || m.sideTask != nil || m.quitting:
		return nil
	case s == nil && (len(m.queue) > 0 || m.opts.Resume != ""):
		dir, id := m.opts.Workspace.Dir, m.opts.Resume
		return m.start(&m.sideTask, "Opening the session", func(context.Context) tea.Msg { return m.link.openSession(m.ctx, dir, id) })
	case m.turn == nil && len(m.followUps) > 0:
		return m.run(shift(&m.followUps))
	case len(m.queue) == 0:
		return nil
	}
	text := shift(&m.queue)
	switch {
	case host.IsCommand(text):
		m.prompt(text)
		return m.start(&m.sideTask, "Running "+strings.Fields(text)[0], func(ctx context.Context) tea.Msg {
			result, err := s.Command(ctx, text)
			if err != nil || result.Session == nil {
				return commandMsg{result: result, err: err}
			}
			return commandMsg{result: result, next: new(m.link.switchTo(m.ctx, result.Session))}
		})
	case m.turn != nil:
		return m.start(&m.sideTask, "Steering", func(ctx context.Context) tea.Msg { return steeredMsg{text, s.Steer(ctx, text)} })
	}
	return m.run(text)
}

func shift(queue *[]string) (first string) {
	first, *queue = (*queue)[0], (*queue)[1:]
	return first
}

func (m *model) run(prompt string) tea.Cmd {
	// The steers that a cancelled turn left reach the model before this prompt.
	for _, steer := range m.steers {
		m.prompt(steer.text)
	}
	m.prompt(prompt)
	m.steers, m.prompted, m.closed = nil, true, false
	s := m.session
	return m.start(&m.turn, "Working", func(ctx context.Context) tea.Msg {
		result, err := s.Run(ctx, prompt)
		return turnMsg{result, err}
	})
}

// cancel stops what is running, and gives back what has not been sent.
func (m *model) cancel() {
	for _, t := range []*task{m.turn, m.sideTask} {
		if t != nil {
			t.cancelled = true
			t.cancel()
		}
	}
	m.restoreDraft(slices.Concat(m.followUps, m.queue)...)
	m.queue, m.followUps = nil, nil
}

func (m *model) restoreDraft(texts ...string) {
	if len(texts) > 0 {
		m.editor.set(strings.TrimSuffix(strings.Join(append(texts, m.editor.text), "\n"), "\n"))
	}
}
