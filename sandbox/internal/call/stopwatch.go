package call

import (
	"runtime"
	"time"
)

// A stopwatch measures the processor time of the thread that runs a guest, so
// that a busy machine does not make an honest guest fail.
type stopwatch struct {
	used    time.Duration // up to the last reading, sleep included
	reading time.Duration
	readAt  time.Time
	checks  int
}

func (s *stopwatch) start() {
	runtime.LockOSThread()
	s.reading, s.readAt = threadTime(), time.Now()
}

func (s *stopwatch) stop() {
	s.read()
	runtime.UnlockOSThread()
}

func (s *stopwatch) read() {
	now := threadTime()
	s.used += now - s.reading
	s.reading, s.readAt = now, time.Now()
}

// exceeds reports whether more than limit has been used. The thread's clock
// costs a system call, so it is read when the wall clock says that it might
// matter, and now and then in case that one stands still, as under synctest.
func (s *stopwatch) exceeds(limit time.Duration) bool {
	s.checks++
	if s.checks%256 == 0 || s.used+time.Since(s.readAt) > limit {
		s.read()
	}
	return s.used > limit
}

// processStart is the origin of the wall clock, which stands in where a
// thread's time cannot be had precisely.
var processStart = time.Now()
