package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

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
	m.story, m.steers = render.Story{}, nil
	m.history.prepend(msg.past.prompts)
	if n := msg.past.skipped; n > 0 {
		m.remark(render.MarkInfo, quiet, fmt.Sprintf(`"bridle log %s" shows the %s before these`, m.session.ID(), render.Count(n, "turn")))
	}
	for _, e := range slices.Concat(msg.past.turns...) {
		m.follow(e, true)
		m.tell(e, true)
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
		waiting := len(m.steers)
		m.steers = slices.DeleteFunc(m.steers, func(s steer) bool { return s.seq == d.Queued })
		if past || len(m.steers) < waiting {
			m.prompt(d.Text)
		}
	}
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
	m.write(harness, m.columns(hanging(plain.of(render.MarkInfo+" ")), msg.result.Text)...)
	if msg.result.Prompt != "" {
		m.followUps = append(m.followUps, msg.result.Prompt)
	}
}
