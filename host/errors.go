package host

import (
	"errors"

	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/resume"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop"
)

// Errors to test for with [errors.Is]. Their texts may change.
var (
	// ErrRecipe marks a fault in the set-up: a bad recipe, a guest that does not
	// load, or no model.
	ErrRecipe = agent.ErrRecipe
	// ErrUntrusted is the ErrRecipe of a workspace whose recipe is not trusted, and
	// could have restrained the run. See [Options.Untrusted].
	ErrUntrusted = resume.ErrUntrusted
	// ErrWider is the ErrRecipe of a resume that would drop a restraint of the
	// session's, or send its past elsewhere. Its text says what would allow that.
	ErrWider = resume.ErrWider
	// ErrNotFound says that there is no such session, message or memory.
	ErrNotFound = journal.ErrNotFound
	// ErrHeld says that the session is open elsewhere.
	ErrHeld = journal.ErrHeld
	// ErrLost says that another process may have the session now, because this
	// one's lease on it has ended. All that remains is to close it.
	ErrLost = journal.ErrLost
	// ErrClosed says that the session or its host has been closed.
	ErrClosed = journal.ErrClosed
	// ErrConflict says that a rating has changed since it was read, or that a
	// memory's state rules a change out.
	ErrConflict = journal.ErrConflict
	// ErrUnknownCommand says that there is no such command.
	ErrUnknownCommand = errors.New("unknown command")
	// ErrNothingToUndo says that there is no such turn to undo, or no undo to redo.
	ErrNothingToUndo = changes.ErrNothing
	// ErrIdle says that there is no turn to steer.
	ErrIdle = loop.ErrIdle
	// ErrBlocked says that a hook blocked the text or the change.
	ErrBlocked = hook.ErrBlocked
	// ErrHandover says that a turn was let go without being ended. As the cause
	// with which the context of [Session.RunOnce] is cancelled, it does that at
	// once: running calls are stopped, and the model later reads what became of them.
	ErrHandover = loop.ErrHandover
)
