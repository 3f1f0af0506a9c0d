// Package awake lets commands and their time limits pause while Bridle does, as
// after Ctrl-Z or when a laptop sleeps.
package awake

import (
	"context"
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
			if gap := time.Since(began); gap <= longestGap {
				left -= gap
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
