package process

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	tick = 250 * time.Millisecond
	// longestGap is the longest tick that counts. During a longer one, Bridle was not running.
	longestGap = 4 * tick
)

// WithTimeoutCause is [context.WithTimeoutCause] on a clock that counts only the
// time in which this process runs. The context has no deadline to report.
func WithTimeoutCause(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	return new(Clock).WithTimeoutCause(ctx, limit, cause)
}

// Clock is one that can also be paused, as while a person is asked. The zero value is running.
type Clock struct{ pauses atomic.Int32 }

// Pause stops the clock until resume is called.
func (c *Clock) Pause() (resume func()) {
	c.pauses.Add(1)
	return func() { c.pauses.Add(-1) }
}

// WithTimeoutCause is the function of that name, on this clock.
func (c *Clock) WithTimeoutCause(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limit <= 0 {
		cancel(cause)
	}
	go func() {
		for left := limit; left > 0; {
			began := time.Now()
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(left, tick)):
			}
			if gap := time.Since(began); gap <= longestGap && c.pauses.Load() == 0 {
				left -= gap
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
