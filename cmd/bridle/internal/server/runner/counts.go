package runner

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/host/event"
)

// Counts say what the runner is doing, and has done.
type Counts struct {
	Held, Running, Waiting           atomic.Int64
	Steps, InputTokens, OutputTokens atomic.Int64
	// Takeovers is counted by a fleet's worker.
	Takeovers atomic.Int64

	mu    sync.Mutex
	ended map[event.Reason]int64
}

// End counts a turn that has ended.
func (c *Counts) End(reason event.Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended == nil {
		c.ended = map[event.Reason]int64{}
	}
	c.ended[reason]++
}

// Ended returns the turns by their reason. The usual reasons start at zero,
// since Prometheus's rate() misses the first count of a new series.
func (c *Counts) Ended() map[event.Reason]int64 {
	ended := map[event.Reason]int64{event.Completed: 0, event.Blocked: 0, event.OutOfBudget: 0, event.Unfinished: 0, event.Cancelled: 0, event.Failed: 0}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(ended, c.ended)
	return ended
}
