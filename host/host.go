package host

import (
	"context"
	"errors"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/mark"
)

// Host runs the sessions of one recipe, which share its compiled guests. It is
// safe for concurrent use.
type Host struct {
	runtime  *agent.Runtime
	commands []Command
	warnings []string
}

// Open reads the recipe, loads its guests and opens the journal. A fault in the
// set-up is an [ErrRecipe]; a missing model is not yet one, see [Host.Ready].
// The context bounds only the opening. Close the host when done with it.
func Open(ctx context.Context, opts Options) (*Host, error) {
	own, err := opts.forRuntime()
	if err != nil {
		return nil, mark.As(err, ErrRecipe)
	}
	commands, err := withCommands(opts.Commands)
	if err != nil {
		return nil, mark.As(err, ErrRecipe)
	}
	runtime, err := agent.Open(ctx, own)
	if err != nil {
		return nil, err
	}
	h := &Host{runtime: runtime, commands: commands}
	if err := h.takeSkills(opts.Skills); err != nil {
		return nil, errors.Join(mark.As(err, ErrRecipe), h.Close())
	}
	h.takeComponents(opts.Components)
	if opts.Observe != nil {
		runtime.Observe = func(id string, header event.RequestHeader) agent.Observer {
			return opts.Observe(id, header).forRuntime()
		}
	}
	return h, nil
}

// Warnings returns what the user should know of the set-up, such as the parts
// of an untrusted recipe that were left out.
func (h *Host) Warnings() []string { return slices.Concat(h.runtime.Agent.Warnings, h.warnings) }

// Ready returns nil if turns can run, or else an [ErrRecipe] that says how to set
// up a model. It sends no request. Sessions can call tools without one.
func (h *Host) Ready() error {
	if err := h.runtime.Agent.Recipe.Model.Ready(); err != nil {
		return mark.As(err, ErrRecipe)
	}
	return nil
}

// NewSession starts a session, and returns once that is on the disk. The session
// outlasts ctx: close it, or the host. Its MCP servers connect in the background.
func (h *Host) NewSession(ctx context.Context, opts SessionOptions) (*Session, error) {
	return h.session(h.runtime.NewSession(ctx, opts.forRuntime()))
}

// Resume opens a stored session. If its process died in a turn, that turn is
// closed first, unless [SessionOptions.KeepTurn] keeps it. A call that was open
// is never run again.
//
// The session keeps its recipe, unless the host names one, and its policies. Their
// files are read as they are now, but can only tighten it. [Overrides],
// [Options.AcceptChanges] and [Options.SendTo] are the ways to loosen it.
//
// It fails with [ErrWider] if the session cannot be kept as it was, with [ErrHeld]
// while it is open elsewhere, and with [ErrNotFound] if there is none or it is
// another tenant's.
func (h *Host) Resume(ctx context.Context, id string, opts SessionOptions) (*Session, error) {
	return h.session(h.runtime.Resume(ctx, id, opts.forRuntime(), false))
}

func (h *Host) session(inner *agent.Session, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{host: h, inner: inner}, nil
}

// Close closes the open sessions, and then the host. To call it again does nothing.
func (h *Host) Close() error {
	return h.runtime.Close()
}
