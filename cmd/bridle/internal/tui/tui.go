// Package tui is the interactive terminal. It is a client of host, and decides
// nothing.
//
// It draws inline. What is finished is printed once and belongs to the
// terminal's scrollback. Only the live tail is redrawn: the line that is
// streaming, a dialog or the picker, the prompt and the status line.
//
// Start at model.go, which holds the state: "model" there is Bubble Tea's word,
// and not the LLM. keys.go obeys the keyboard, work.go starts turns and commands
// and takes what the host sends back, and link.go waits for the host.
// transcript.go writes the scrollback and view.go the live tail, both on the
// canvas of canvas.go, which makes every text safe to show.
package tui

import (
	"context"
	"errors"
	"io"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/workspace"
)

// Options configure [Run].
type Options struct {
	In    io.Reader
	Out   io.Writer
	Color bool

	Workspace workspace.Workspace
	// Host is opened once the prompt is on the screen. The terminal adds its
	// own commands, and sets OnCompile.
	Host host.Options
	// Resume, if set, is the whole ID of the session to go on with.
	Resume string
	// History, if set, returns earlier prompts, the oldest first.
	History func(context.Context) []string
	// OnRestored, if set, is called once the terminal is as it was, before the
	// host is closed.
	OnRestored func()
}

// Run shows the terminal until the person leaves or ctx ends, and then puts the
// terminal back as it was. It returns the ID of the last session, if that has
// had a prompt.
func Run(ctx context.Context, opts Options) (session string, err error) {
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(work, opts)
	program := m.program()
	defer context.AfterFunc(ctx, func() { program.Send(quitMsg{}) })()
	release := make(chan func(), 1)
	go func() { release <- restoreOnCrash(opts.In, opts.Out) }() // the prompt does not wait for it
	_, err = program.Run()
	(<-release)()
	cancel()
	if m.prompted {
		session = m.session.ID()
	}
	if ctx.Err() != nil {
		// After a hang-up, writes fail too.
		err, m.failure = nil, ctx.Err()
	}
	if opts.OnRestored != nil {
		opts.OnRestored()
	}
	return session, errors.Join(err, m.failure, m.link.close())
}

func (m *model) program(options ...tea.ProgramOption) *tea.Program {
	// To detect the profile would start a process under tmux.
	profile := colorprofile.ASCII
	if m.opts.Color {
		profile = colorprofile.ANSI
	}
	p := tea.NewProgram(m, append(options,
		tea.WithInput(m.opts.In), tea.WithOutput(m.opts.Out), tea.WithColorProfile(profile), tea.WithFPS(120), tea.WithoutSignalHandler())...)
	m.link.send = p.Send
	return p
}
