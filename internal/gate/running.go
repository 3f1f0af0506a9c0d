package gate

import (
	"context"

	"github.com/bridle/bridle/internal/journal"
)

// Running is a call that is under way. A tool finds its own in its context.
type Running struct {
	ID, Tool string
	// Caller is empty for the model.
	Caller string
	// Gate takes the calls that the tool itself makes.
	Gate  *Gate
	outer *Running
}

type runningKey struct{}

func enter(ctx context.Context, g *Gate, call Call) context.Context {
	return context.WithValue(ctx, runningKey{}, &Running{call.ID, call.Tool, call.Caller, g, Current(ctx)})
}

// Current returns the innermost call within which ctx was made, or nil.
func Current(ctx context.Context) *Running {
	r, _ := ctx.Value(runningKey{}).(*Running)
	return r
}

// Enclosing returns the calls of one session within which ctx was made, the
// innermost first.
func Enclosing(ctx context.Context, session *journal.Log) (calls []*Running) {
	for r := Current(ctx); r != nil; r = r.outer {
		if r.Gate.Log == session {
			calls = append(calls, r)
		}
	}
	return calls
}

// Progress reports a line on how the current call is getting on. It is for
// people, and is not journaled.
func Progress(ctx context.Context, text string) {
	if r := Current(ctx); r != nil && r.Gate.OnProgress != nil {
		r.Gate.OnProgress(r.ID, text)
	}
}
