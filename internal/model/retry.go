package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/bridle/bridle/host/event"
)

// longestWait is the longest Retry-After that is worth sitting through.
const longestWait = 5 * time.Minute

// awaitRetry waits until a failed attempt may be repeated, or returns why not.
func awaitRetry(ctx context.Context, f *failure, attempt, retries int, w Watcher) error {
	wait := backoff(attempt)
	if f.waitGiven {
		wait = f.wait
	}
	switch {
	case !f.retryable:
		return f
	case wait > longestWait:
		f.advice = fmt.Sprintf("it asks for a wait of %s, which is too long: try again then", wait.Round(time.Second))
		return f
	case retries <= 0:
		return f
	case attempt > retries:
		return fmt.Errorf("after %d attempts, %w", attempt, f)
	}
	f.advice = "" // There is nothing for anyone to do yet.
	if err := w.retry(event.RequestRetry{Attempt: attempt, Error: f.Error(), WaitMS: wait.Milliseconds()}); err != nil {
		return err
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// backoff returns the wait after an attempt: 0.5 s, doubling up to 8 s, and up
// to a quarter more, so that clients which failed together do not return together.
func backoff(attempt int) time.Duration {
	wait := 500 * time.Millisecond << min(attempt-1, 4)
	return wait + rand.N(wait/4)
}

// retryAfter returns the wait that a server asks for, if any.
func retryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	if wait, ok := amount(h.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait, true
	}
	if wait, ok := amount(h.Get("Retry-After"), time.Second); ok {
		return wait, true
	}
	date, err := http.ParseTime(h.Get("Retry-After"))
	if err != nil {
		return 0, false
	}
	// The server's own clock is the one that its date refers to.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return date.Sub(now), date.After(now)
}

func amount(text string, unit time.Duration) (time.Duration, bool) {
	const year = float64(365 * 24 * time.Hour) // It keeps a huge number from overflowing.
	n, err := strconv.ParseFloat(text, 64)
	return time.Duration(min(n*float64(unit), year)), err == nil && n >= 0
}
