package host

import (
	"errors"

	"github.com/bridle/bridle/internal/journal"
)

// Errors to test for with [errors.Is]. Their texts may change.
var (
	// ErrRecipe marks a fault in the set-up: a bad recipe, a guest that does not
	// load, or no model.
	ErrRecipe = errors.New("bad recipe")
	// ErrUntrusted is the ErrRecipe of a workspace whose recipe is not trusted, and
	// could have restrained the run. See [Options.Untrusted].
	ErrUntrusted = errors.New("untrusted recipe")
	// ErrWider is the ErrRecipe of a resume that would drop a restraint of the
	// session's, or send its past elsewhere. Its text says what would allow that.
	ErrWider = errors.New("the session would be wider")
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
	// ErrIdle says that there is no turn to steer.
	ErrIdle = errors.New("no turn is running")
	// ErrBlocked says that a hook blocked the text or the change.
	ErrBlocked = errors.New("blocked")
	// ErrHandover says that a turn was let go without being ended. As the cause
	// with which the context of [Session.RunOnce] is cancelled, it does that at
	// once: running calls are stopped, and the model later reads what became of them.
	ErrHandover = errors.New("the turn was handed over")
)

// marked is an error that also matches one of the above.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }
