// Package call holds what one call of a guest may use, and what it has used:
// time, requests to the host, a log, and a WASI that leads nowhere.
package call

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/bridle/bridle/sandbox/internal/linear"
	"github.com/bridle/bridle/sandbox/internal/meter"
)

// Bounds on one call that no recipe changes.
const (
	maxRequests     = 10_000
	maxRequestBytes = 64 << 20
)

// Limits are the bounds that a recipe sets. None is zero.
type Limits struct {
	Time           time.Duration
	Memory, Output int64
}

// Host is the other side of a call. Nil fields refuse and discard.
type Host struct {
	Call func(ctx context.Context, request []byte) (reply []byte)
	Log  func(text string)
}

// Refusal is the reply to a request that no host takes.
const Refusal = `{"error":"the host takes no requests here","code":"refused"}`

// LimitError says which limit stopped a call, and where it lies.
type LimitError struct{ Limit, Max string }

func (e *LimitError) Error() string { return "over the " + e.Limit + " limit" }

// TooLarge returns the error for a limit in bytes.
func TooLarge(limit string, size int64) *LimitError {
	switch {
	case size%(1<<20) == 0:
		return &LimitError{limit, fmt.Sprintf("%d MiB", size>>20)}
	case size%(1<<10) == 0:
		return &LimitError{limit, fmt.Sprintf("%d KiB", size>>10)}
	}
	return &LimitError{limit, fmt.Sprintf("%d bytes", size)}
}

// ErrClosed ends a call whose guest has been closed.
var ErrClosed = errors.New("it has been closed")

// Call is one call. Only the goroutine that runs the guest may use it.
type Call struct {
	Limits Limits
	// Memory is the guest's, for the functions that it imports.
	Memory *linear.Memory
	World  World
	// Reply is the host's latest, until the guest takes it.
	Reply []byte
	// Runtime is whatever else the imported functions of a runtime need.
	Runtime any

	ctx    context.Context
	done   <-chan struct{}
	closed <-chan struct{}
	host   Host
	watch  stopwatch
	log    log
	// stopped is why the host ended the call. It outranks whatever the runtime
	// makes of the panic.
	stopped error

	requests, requestBytes int
}

// New returns a call that ends early when ctx does, or when closed is closed.
func New(ctx context.Context, closed <-chan struct{}, limits Limits, host Host) *Call {
	return &Call{Limits: limits, ctx: ctx, done: ctx.Done(), closed: closed, host: host}
}

// Sibling returns a new call, with no host, that ends early when this one does.
func (c *Call) Sibling() *Call { return New(c.ctx, c.closed, c.Limits, Host{}) }

type key struct{}

// Context returns the context to give the runtime. It is never cancelled and
// has none of the caller's values, which the runtime would take as options.
func (c *Call) Context() context.Context { return context.WithValue(context.Background(), key{}, c) }

// From returns the call that a [Call.Context] belongs to.
func From(ctx context.Context) *Call { return ctx.Value(key{}).(*Call) }

// Run runs guest code on the call's time, and explains its failure.
func (c *Call) Run(guest func() error) error {
	defer func() { c.log.flush(c.host.Log) }()
	c.watch.start()
	defer c.watch.stop()
	err := guest()
	switch {
	case c.stopped != nil:
		return c.stopped
	case err != nil:
		return c.explain(err)
	}
	return nil
}

// SetHost hands the rest of the call to another host, with a new log and a
// new allowance of requests. It returns the previous host.
func (c *Call) SetHost(host Host) (previous Host) {
	previous, c.host = c.host, host
	c.log, c.requests, c.requestBytes = log{}, 0, 0
	return previous
}

// Stop ends the call from inside an imported function. It does not return.
func (c *Call) Stop(err error) {
	c.stopped = err
	panic(err)
}

// tick stops the call if it is out of time, cancelled or closed.
func (c *Call) tick() {
	select {
	case <-c.done:
		c.Stop(c.ctx.Err())
	default:
	}
	select {
	case <-c.closed:
		c.Stop(ErrClosed)
	default:
	}
	if c.watch.exceeds(c.Limits.Time) {
		c.Stop(&LimitError{"time", c.Limits.Time.String()})
	}
}

// Request passes a request to the host, whose time is not the guest's.
func (c *Call) Request(request []byte) []byte {
	c.requests++
	c.requestBytes += len(request)
	switch {
	case int64(len(request)) > c.Limits.Output:
		c.Stop(TooLarge("output", c.Limits.Output))
	case c.requests > maxRequests:
		c.Stop(&LimitError{"requests", fmt.Sprint(maxRequests, " in one call")})
	case int64(c.requestBytes) > max(maxRequestBytes, c.Limits.Output):
		c.Stop(TooLarge("requests", max(maxRequestBytes, c.Limits.Output)))
	case c.host.Call == nil:
		return []byte(Refusal)
	}
	reply := c.ask(append([]byte(nil), request...))
	c.tick()
	return reply
}

func (c *Call) ask(request []byte) []byte {
	c.watch.stop()
	defer c.watch.start()
	c.log.flush(c.host.Log)
	return c.host.Call(c.ctx, request)
}

// View returns a range of the guest's memory, which the error calls what. The
// pointer is an i32, whose upper bits are undefined.
func (c *Call) View(what string, ptr, n uint64) ([]byte, error) {
	memory, start := c.Memory.Bytes(), uint64(uint32(ptr))
	if start+n > uint64(len(memory)) {
		return nil, fmt.Errorf("%s lies outside its memory: %d bytes at %#x", what, n, start)
	}
	return memory[start : start+n], nil
}

// Bytes is [Call.View] for an imported function: a wild pointer stops the call.
func (c *Call) Bytes(ptr, n uint64) []byte {
	view, err := c.View("a buffer that it gave the host", ptr, n)
	if err != nil {
		c.Stop(err)
	}
	return view
}

// Func is a function that the host gives to guests.
type Func struct {
	Module, Name string
	Type         meter.Type
	// Run finds its parameters on the stack, and leaves its results there.
	Run func(c *Call, stack []uint64)
}

var errStack = &LimitError{Limit: "stack"}

// Link returns the functions that a module needs: those that the meter calls,
// WASI's, and those that find knows. A function whose Run is nil comes from
// elsewhere, and is only checked.
func Link(imports []meter.Import, find func(meter.Import) (Func, bool)) ([]Func, error) {
	funcs := []Func{
		{Name: meter.Tick, Run: func(c *Call, _ []uint64) { c.tick() }},
		{Name: meter.Stop, Type: meter.Type{Params: meter.I32}, Run: stop},
	}
	linked := map[meter.Import]bool{}
	for _, imp := range imports {
		f, ok := find(imp)
		if imp.Module == wasiModule {
			f, ok = wasi(imp.Name)
		}
		switch {
		case !ok:
			return nil, fmt.Errorf("it imports %q from %q, which the host does not provide", imp.Name, imp.Module)
		case f.Type != imp.Type:
			return nil, fmt.Errorf("it imports %q as %s, but the host's is %s", imp.Name, imp.Type, f.Type)
		case f.Run != nil && !linked[imp]:
			linked[imp] = true
			funcs = append(funcs, Func{imp.Module, imp.Name, f.Type, f.Run})
		}
	}
	return funcs, nil
}

func stop(c *Call, stack []uint64) {
	switch meter.Reason(stack[0]) {
	case meter.OutOfMemory:
		c.Stop(TooLarge("memory", c.Limits.Memory))
	case meter.OutOfTable:
		c.Stop(&LimitError{"table", fmt.Sprint(meter.MaxTableSize, " entries")})
	default:
		c.Stop(errStack)
	}
}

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
