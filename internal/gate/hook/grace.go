package hook

import (
	"context"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
)

// grace is how long built-in hooks may go on with a result once the turn is stopped.
const grace = 5 * time.Second

// withGrace lets a result pass hooks that are all built in, although ctx has ended.
// So a command that is stopped keeps the output that it gave. Any other hook
// could hold up the stop, and is cut short.
func (c *Chain) withGrace(ctx context.Context, at abi.Event) (context.Context, context.CancelFunc) {
	if at != abi.PreToolResult || slices.ContainsFunc(c.byEvent[at], func(h Hook) bool { return !h.Builtin }) {
		return ctx, func() {}
	}
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return longer, func() {
		stop()
		cancel(nil)
	}
}
