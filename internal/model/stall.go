package model

import (
	"context"
	"fmt"
	"time"
)

const (
	// keepAliveFactor is how many stall timeouts a server can buy with
	// keep-alives, as gateways send while a model thinks or waits in a queue.
	keepAliveFactor = 5
	// usageWait is how long a finished reply waits for its usage.
	usageWait = 2 * time.Second
	// closeWait is how long a whole reply waits for the stream to end, which
	// lets the next request use the same connection.
	closeWait = 200 * time.Millisecond
)

// stallClock ends an attempt's context when the server stops making progress.
// Its methods are for the one goroutine that reads the answer.
type stallClock struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
	// limit is the time past which only progress keeps the attempt going.
	limit time.Time
}

func startStallClock(ctx context.Context, timeout time.Duration) (context.Context, *stallClock) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &stallClock{timeout: timeout, cancel: cancel}
	c.timer = time.AfterFunc(timeout, func() {
		cancel(&failure{
			what:      fmt.Sprintf("stalled: no progress for at least %s", timeout),
			advice:    "if the model is just slow, raise stall_timeout under {table}",
			retryable: true,
		})
	})
	c.progress(false, false)
	return ctx, c
}

// alive notes that some bytes arrived.
func (c *stallClock) alive() {
	c.timer.Reset(min(c.timeout, time.Until(c.limit)))
}

// progress notes that the reply grew, whether it is now finished, and whether
// its usage has just come.
func (c *stallClock) progress(finished, usage bool) {
	switch {
	case finished && usage:
		c.allow(closeWait)
	case finished:
		c.allow(usageWait)
	default:
		c.allow(max(c.timeout, keepAliveFactor*c.timeout)) // The product can overflow.
	}
}

// allow gives the server at most d from now.
func (c *stallClock) allow(d time.Duration) {
	c.limit = time.Now().Add(d)
	c.alive()
}

// pause holds the clock until the next sign of life.
func (c *stallClock) pause() { c.timer.Stop() }

// stop ends the clock and its context.
func (c *stallClock) stop() {
	c.timer.Stop()
	c.cancel(nil)
}
