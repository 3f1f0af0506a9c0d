package tui

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// What the host's goroutines send to [model.Update].
type (
	compilingMsg struct{}
	openedMsg    struct {
		host *host.Host
		err  error
	}
	// sessionMsg brings the session to go on with, and what it holds.
	sessionMsg struct {
		session *host.Session
		past    past
		err     error
	}
	eventMsg      event.Event
	agentEventMsg event.Event
	textMsg       string
	logMsg        string
	progressMsg   string
	failureMsg    struct{ error }
	changeMsg     struct {
		callID
		host.FileChange
	}
	// withdrawMsg says that nobody waits for a dialog any more.
	withdrawMsg struct{ *dialog }
)

// link is the side of the terminal that waits for the host. Update never
// does, since the host may be waiting for Update to take an event.
type link struct {
	send    func(tea.Msg)
	session atomic.Pointer[host.Session]

	// mu is held while the host opens, so that close waits for that.
	mu     sync.Mutex
	host   *host.Host
	closed bool
}

func (l *link) openHost(ctx context.Context, opts host.Options) tea.Msg {
	opts.Commands = append(slices.Clip(opts.Commands), l.commands()...)
	opts.OnCompile = func(string) { l.send(compilingMsg{}) }
	h, err := l.open(ctx, opts)
	if err == nil {
		err = h.Ready()
	}
	return openedMsg{h, err}
}

// openSession resumes a session, or with no ID starts one.
func (l *link) openSession(ctx context.Context, dir, id string) sessionMsg {
	opts := host.SessionOptions{
		Dir: dir, Approvers: []host.Approver{l.approve}, Asker: l.ask,
		OnEvent:      func(e event.Event) { l.send(eventMsg(e)) },
		OnAgentEvent: func(e event.Event) { l.send(agentEventMsg(e)) },
		OnText:       func(delta string) { l.send(textMsg(delta)) },
		OnLog:        func(guest, text string) { l.send(logMsg("guest " + guest + ": " + text)) },
		OnProgress:   func(_, text string) { l.send(progressMsg(text)) },
		OnFileChange: func(session, call string, c host.FileChange) { l.send(changeMsg{callID{session, call}, c}) },
	}
	var s *host.Session
	var err error
	if id == "" {
		s, err = l.host.NewSession(ctx, opts)
	} else {
		s, err = l.host.Resume(ctx, id, opts)
	}
	if err != nil {
		return sessionMsg{err: err}
	}
	return l.switchTo(ctx, s)
}

// switchTo closes the session that was in use, and reads the next one's past.
func (l *link) switchTo(ctx context.Context, next *host.Session) sessionMsg {
	msg := sessionMsg{session: next}
	if old := l.session.Swap(next); old != nil {
		msg.err = old.Close()
	}
	msg.err = errors.Join(msg.err, l.host.Events(ctx, next.ID(), 0, msg.past.add))
	return msg
}

// showDialog waits for the person to answer a dialog.
func (l *link) showDialog(ctx context.Context, d *dialog) ([]choice, error) {
	d.answered = make(chan []choice, 1)
	l.send(d)
	select {
	case choices := <-d.answered:
		return choices, nil
	case <-ctx.Done():
		l.send(withdrawMsg{d})
		return nil, context.Cause(ctx)
	}
}

// shownTurns is how many turns of a resumed session are drawn again.
const shownTurns = 20

// past is the end of a stored session.
type past struct {
	turns   [][]event.Event
	skipped int
	prompts []string
	undone  render.Undone
	// last is the number of the last event.
	last int64
}

func (p *past) add(e event.Event) error {
	p.undone.Add(e)
	if _, starts := e.Data.(event.TurnStart); starts || p.turns == nil {
		p.turns = append(p.turns, nil)
		if len(p.turns) > shownTurns {
			if p.turns[0][0].Seq > 1 {
				p.skipped++
			}
			p.turns = slices.Delete(p.turns, 0, 1)
		}
	}
	if prompt, ok := e.Data.(event.UserMessage); ok {
		p.prompts = append(p.prompts, prompt.Text)
	}
	p.turns[len(p.turns)-1], p.last = append(p.turns[len(p.turns)-1], e), e.Seq
	return nil
}

func (l *link) open(ctx context.Context, opts host.Options) (_ *host.Host, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, host.ErrClosed
	}
	l.host, err = host.Open(ctx, opts)
	return l.host, err
}

func (l *link) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.host == nil {
		return nil
	}
	return l.host.Close()
}

const keys = `Enter            send; during a turn, steer it
Ctrl+J           new line (also Alt+Enter, Shift+Enter, or \ and Enter)
Esc              cancel the turn
Up, Down         earlier prompts
Tab              complete a /command or an @file
Shift+Tab        plan mode on or off
Ctrl+O           show the latest result in full
Ctrl+C           clear the prompt, or cancel; twice to leave
Ctrl+D           leave
Ctrl+L, Ctrl+Z   redraw, suspend`

// commands are those that only the terminal has.
func (l *link) commands() []host.Command {
	return []host.Command{
		{Name: "rate", Usage: "good|bad|clear [NOTE]", Description: "Rate the model's last message", Run: l.rate},
		{Name: "keys", Description: "List the keys", Run: func(context.Context, *host.Session, string) (host.CommandResult, error) {
			return host.CommandResult{Text: keys}, nil
		}},
		// [model.submit] obeys a bare /quit, also before there is a session.
		{Name: "quit", Description: "Leave", Run: func(context.Context, *host.Session, string) (host.CommandResult, error) {
			return host.CommandResult{}, errors.New("/quit takes no arguments")
		}},
	}
}

func (l *link) rate(ctx context.Context, s *host.Session, args string) (none host.CommandResult, _ error) {
	word, note, _ := strings.Cut(args, " ")
	score, known := map[string]int{"good": 1, "bad": -1, "clear": 0}[word]
	if !known {
		return none, errors.New("type /rate good or /rate bad, with a note if you like, or /rate clear")
	}
	rating := host.Rating{Session: s.ID(), Score: score, Note: strings.TrimSpace(note)}
	err := l.host.Events(ctx, s.ID(), 0, func(e event.Event) error {
		if reply, ok := e.Data.(event.AssistantMessage); ok && reply.Text != "" {
			rating.Message = e.Seq
		}
		return nil
	})
	if err != nil {
		return none, err
	}
	ratings, err := l.host.Ratings(ctx, s.ID())
	if i := slices.IndexFunc(ratings, func(r host.Rating) bool { return r.Message == rating.Message }); i >= 0 {
		rating.Version = ratings[i].Version
	}
	switch {
	case err != nil:
		return none, err
	case rating.Message == 0:
		return none, errors.New("the model has said nothing yet")
	case score == 0 && rating.Version == 0:
		return none, errors.New("the last message has no rating")
	case score == 0:
		return host.CommandResult{Text: "The rating is removed."}, l.host.DeleteRating(ctx, rating)
	}
	_, err = l.host.PutRating(ctx, rating)
	return host.CommandResult{Text: "The last message is rated " + word + ". The model will not see that."}, err
}
