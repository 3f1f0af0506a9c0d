// Package exit holds the command's exit statuses, and gives one to an error.
// Scripts rely on them, so none may change its meaning.
package exit

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/host"
)

// Status is what the process ends with.
type Status int

// The statuses, which docs/reference/cli.md explains.
const (
	Done        Status = 0
	Failed      Status = 1
	Usage       Status = 2
	Blocked     Status = 3
	OutOfBudget Status = 4
	Unfinished  Status = 5
	Cancelled   Status = 130
)

// ErrInterrupted says that a signal has ended the command.
var ErrInterrupted = errors.New("cancelled")

type statusError struct {
	status Status
	error
}

func (e statusError) Unwrap() error { return e.error }

// With gives an error, which must not be nil, a status. Its text stays as it is.
func With(status Status, err error) error { return statusError{status, err} }

// Usagef returns an error of the user's: in the arguments, a recipe or a guest.
func Usagef(format string, args ...any) error { return With(Usage, fmt.Errorf(format, args...)) }

// Of returns the status of a command that has failed with err.
func Of(err error) Status {
	given, ok := errors.AsType[statusError](err)
	switch {
	case errors.Is(err, ErrInterrupted):
		return Cancelled
	case ok:
		return given.status
	case errors.Is(err, host.ErrRecipe), errors.Is(err, host.ErrNotFound):
		return Usage
	}
	return Failed
}

// ErrReported is a failure that the command's output has explained already.
var ErrReported = errors.New("see above")

// AsUsage makes an error the user's. It returns nil for nil.
func AsUsage(err error) error {
	if err == nil {
		return nil
	}
	return With(Usage, err)
}
