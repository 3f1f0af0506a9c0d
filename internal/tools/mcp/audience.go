package mcp

import (
	"context"
	"slices"
	"sync"

	"github.com/bridle/bridle/internal/tools/network"
)

// audience is those who wait for a server's start, or for its answer to a call. The server's
// connections are nested in the call of the latest, who can be asked about them.
type audience struct {
	mu sync.Mutex
	// link is that of the server's process, once it has one. leave ends the latest's hold on it.
	link    *network.Link
	leave   func()
	waiting []*context.Context
	// refusals counts the link's, and unasked says that one came while nobody waited.
	refusals int
	unasked  bool
}

// follow takes the link of a new process.
func (a *audience) follow(link *network.Link) {
	a.change(func() { a.link, a.refusals = link, 0 })
}

// join says that somebody waits, until done is called.
func (a *audience) join(ctx context.Context) (done func()) {
	a.change(func() { a.waiting = append(a.waiting, &ctx) })
	return func() {
		a.change(func() {
			a.waiting = slices.DeleteFunc(a.waiting, func(other *context.Context) bool { return other == &ctx })
		})
	}
}

func (a *audience) change(apply func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count()
	apply()
	switch {
	case a.link != nil && len(a.waiting) > 0:
		a.leave = a.link.During(*a.waiting[len(a.waiting)-1])
	case a.leave != nil:
		a.leave()
	}
}

// count takes note of new refusals. The caller holds mu.
func (a *audience) count() {
	if a.link == nil || a.link.Refusals() == a.refusals {
		return
	}
	a.refusals = a.link.Refusals()
	if !slices.ContainsFunc(a.waiting, func(ctx *context.Context) bool { return (*ctx).Err() == nil }) {
		a.unasked = true
	}
}

// declined reports whether a connection was refused. Under the same rules, another start would only ask again.
func (a *audience) declined() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count()
	return a.refusals > 0
}

// missed reports whether a connection was refused while nobody waited who could have allowed it.
func (a *audience) missed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count()
	return a.unasked
}
