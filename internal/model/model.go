// Package model gets replies from a language model: from a server, or from a script.
//
// It has what all APIs share: sending, retries, stalls, cutting a stream into chunks,
// and joining those into a reply. What differs is a [dialect.Dialect], in a package of its own.
package model

import (
	"context"
	"errors"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

// Model answers requests. It is safe for concurrent use.
type Model interface {
	// Generate returns one whole reply, or an error and nothing else. Usage is
	// what the server reported, and zero if it reported none. A call's ID is the
	// server's, and may be empty or repeat. A reply that the token limit cut off
	// has the finish reason [CutOff], and one that a filter did [Filtered].
	//
	// When ctx ends, the error is its cause.
	Generate(ctx context.Context, req surface.Request, w Watcher) (event.AssistantMessage, error)
}

// Watcher is told of a request's progress, on the goroutine that made it. Any
// function may be nil.
type Watcher struct {
	// Text gets each piece of the reply's text as it arrives.
	Text func(delta string)
	// Retry is called before the wait for another attempt. The text so far is
	// then void. An error ends the request, and Generate returns it.
	Retry func(event.RequestRetry) error
	// Lost gets what had come of a reply when its attempt failed, since that is paid
	// for too. It is called before Retry, and its error too ends the request.
	Lost func(partial event.AssistantMessage) error
}

// The finish reasons of a reply that is not whole.
const (
	CutOff   = dialect.CutOff
	Filtered = dialect.Filtered
)

// Incomplete reports whether a finish reason is one of those.
func Incomplete(finish string) bool { return finish == CutOff || finish == Filtered }

// Failures that a different request can cure. They are never retried.
var (
	// ErrOverflow says that the request does not fit the model's context window.
	ErrOverflow = errors.New("the request exceeds the model's context window")
	// ErrTokenField says that the server refused the request's max_tokens or
	// max_completion_tokens field, and may take the other one.
	ErrTokenField = errors.New("the server wants another name for the output limit")
)

func (w Watcher) text(delta string) {
	if w.Text != nil && delta != "" {
		w.Text(delta)
	}
}

func (w Watcher) retry(retry event.RequestRetry) error {
	if w.Retry == nil {
		return nil
	}
	return w.Retry(retry)
}
