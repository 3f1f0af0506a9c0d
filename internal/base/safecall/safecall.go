// Package safecall calls an application's code, so that neither a panic nor a
// disregard for its context can take the turn with it. It also keeps a panic in
// Bridle's own tools from ending the process.
package safecall

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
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

// Fault is a panic in Bridle's own code.
type Fault struct {
	// Value is what the code panicked with, and Place its file and line.
	Value, Place string
}

func (f *Fault) Error() string {
	return fmt.Sprintf("a fault in Bridle (panic at %s: %s)", f.Place, f.Value)
}

// Catch calls Bridle's own code on the caller's goroutine. It returns that
// code's error, or a [*Fault] if it panics.
func Catch(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Fault{Value: fmt.Sprint(value), Place: panicPlace()}
		}
	}()
	return f()
}

// panicPlace returns the innermost line outside Go's runtime. Only the function
// that recovers may call it.
func panicPlace() string {
	const ownFrames = 3 // runtime.Callers, this function and its caller
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line)
		}
	}
}
