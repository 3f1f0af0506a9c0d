// Package bench sets one small hook, as each kind of guest, beside the other
// ways to run it. docs/reference/performance.md has the figures and the method.
package bench
