// Package safecall calls an application's code, so that neither a panic nor a
// disregard for its context can take the turn with it. It also keeps a panic in
// Bridle's own tools from ending the process.
package safecall

import (
	"context"
	"fmt"
	"time"
)

// Call returns what f returns, or an error if f panics or ctx ends first. In
// the last case f is left to finish on its own.
func Call[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var zero T
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	done := make(chan outcome, 1)
	go func() {
		var out outcome
		returned := false
		defer func() {
			if !returned {
				out.err = fmt.Errorf("panic: %v", recover())
			}
			done <- out
		}()
		out.value, out.err = f()
		returned = true
	}()
	select {
	case out := <-done:
		return out.value, out.err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// Guest is [Call] for a guest's code, within its time limit unless that is 0.
func Guest[T any](ctx context.Context, name string, limit time.Duration, f func(context.Context) (T, error)) (T, error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("guest %q ran past its time limit of %v", name, limit))
		defer cancel()
	}
	return Call(ctx, func() (T, error) { return f(ctx) })
}
