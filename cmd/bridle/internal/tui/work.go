package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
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
	case m.host == nil || m.sideTask != nil || m.picker != nil || m.quitting:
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
	case m.openPicker(text):
		return nil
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

// onHostMsg takes a message from the host's side.
func (m *model) onHostMsg(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case compilingMsg:
		// The script engine is compiled later, by the first call that needs it.
		m.progress = "Compiling guests; later starts take them from the cache"
	case changeMsg:
		m.changes[msg.callID] = msg.FileChange
	case openedMsg:
		return m.opened(msg)
	case sessionMsg:
		m.sideTask = nil
		m.useSession(msg)
	case textMsg:
		m.say(string(msg))
	case eventMsg:
		m.event(event.Event(msg))
	case agentEventMsg:
		m.tell(event.Event(msg), false)
	case logMsg:
		m.remark(render.MarkInfo, quiet, string(msg))
	case progressMsg:
		m.progress = string(msg)
	case failureMsg:
		m.fail(msg)
	case turnMsg:
		m.finished(msg)
	case steeredMsg:
		cancelled := m.sideTask.cancelled
		m.sideTask = nil
		switch {
		case msg.err == nil:
		case cancelled:
			m.restoreDraft(msg.text)
		case errors.Is(msg.err, host.ErrIdle):
			m.followUps = append(m.followUps, msg.text)
		default:
			m.fail(msg.err)
		}
	case commandMsg:
		m.commandFinished(msg)
	}
	return nil
}

func (m *model) opened(msg openedMsg) tea.Cmd {
	m.progress = ""
	if msg.host != nil {
		for _, warning := range msg.host.Warnings() {
			m.remark(render.MarkWarning, warn, warning)
		}
	}
	if msg.err != nil {
		m.failure = msg.err
		m.quit()
		return nil
	}
	m.host, m.status = msg.host, msg.host.Status()
	if m.opts.History == nil {
		return m.offer()
	}
	return tea.Batch(m.offer(), func() tea.Msg { return historyMsg(m.opts.History(m.ctx)) })
}

// useSession goes on with another session, and shows the end of it.
func (m *model) useSession(msg sessionMsg) {
	if msg.session == nil {
		m.failure = msg.err
		m.quit()
		return
	}
	m.session, m.status, m.lastShown, m.prompted = msg.session, msg.session.Status(), msg.past.last, len(msg.past.prompts) > 0
	m.story, m.steers = render.Story{Interactive: true}, nil
	m.history.prepend(msg.past.prompts)
	if n := msg.past.skipped; n > 0 {
		m.remark(render.MarkInfo, quiet, fmt.Sprintf(`"bridle log %s" shows the %s before these`, m.session.ID(), render.Count(n, "turn")))
	}
	for _, e := range slices.Concat(msg.past.turns...) {
		instead, hidden := msg.past.undone.Hides(e)
		m.remark(render.MarkUndo, quiet, instead)
		if !hidden {
			m.follow(e, true)
			m.tell(e, true)
		} else if prompt, ok := e.Data.(event.UserMessage); ok {
			m.delivered(prompt)
		}
		m.control(e)
	}
	early := m.early
	m.early = nil
	for _, e := range early {
		m.event(e)
	}
	if msg.err != nil {
		m.fail(msg.err)
	}
}

func (m *model) event(e event.Event) {
	if m.session == nil || e.Session != m.session.ID() {
		m.early = append(m.early, e)
		return
	}
	if e.Seq <= m.lastShown {
		return
	}
	m.status, m.progress = m.session.Status(), ""
	m.tell(e, true)
	m.follow(e, false)
	switch e.Data.(type) {
	case event.PermissionRule, event.GoalEnd:
		if m.sideTask == nil { // a command says what it did
			m.control(e)
		}
	}
}

// follow shows a steer once it reaches the model. Any other prompt was shown
// when it was sent, unless it is in the past.
func (m *model) follow(e event.Event, past bool) {
	switch d := e.Data.(type) {
	case event.InputQueued:
		if d.Source == "" {
			m.steers = append(m.steers, steer{e.Seq, d.Text})
		}
	case event.UserMessage:
		steered := m.delivered(d)
		if past || steered {
			m.prompt(d.Text)
		}
	}
}

// delivered stops waiting for a steer, and reports whether the message was one.
func (m *model) delivered(d event.UserMessage) bool {
	waiting := len(m.steers)
	m.steers = slices.DeleteFunc(m.steers, func(s steer) bool { return s.seq == d.Queued })
	return len(m.steers) < waiting
}

func (m *model) finished(msg turnMsg) {
	m.turn = nil
	m.endReply()
	r := msg.result
	switch {
	case r.Reason == "" && errors.Is(msg.err, context.Canceled):
	case r.Reason == "":
		m.fail(msg.err)
	case r.Reason == event.Completed && r.Calls > 0:
		m.write(harness, m.prose(hanging(good.of(render.MarkDone+" ")), quiet.of(render.Totals(r)))...)
	case r.Reason == event.Failed && !m.closed:
		m.fail(msg.err) // the journal itself failed, so no event has said so
	}
}

func (m *model) commandFinished(msg commandMsg) {
	m.sideTask, m.status = nil, m.session.Status()
	if msg.err != nil {
		m.fail(msg.err)
		return
	}
	if msg.next != nil {
		m.useSession(*msg.next)
	}
	if msg.result.Diff {
		m.write(harness, patch(m.canvas, msg.result.Text)...)
	} else {
		m.write(harness, m.columns(hanging(plain.of(render.MarkInfo+" ")), msg.result.Text)...)
	}
	if msg.result.Draft != "" && m.editor.text == "" {
		m.editor.set(msg.result.Draft)
		m.takenBack = m.editor.text
		m.remark(render.MarkInfo, quiet, "The prompt is back, to edit or send again. Ctrl+C or a /command clears it.")
	}
	if msg.result.Prompt != "" {
		m.followUps = append(m.followUps, msg.result.Prompt)
	}
}
