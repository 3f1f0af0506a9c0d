// Package sandbox runs untrusted WebAssembly modules within limits.
//
// A guest takes a message and gives a reply. Whatever it does, it cannot hang
// the host, exhaust it, crash it, or carry anything from one call to the next.
// It has no files, sockets, environment, clock or randomness: all that it can
// do beyond computing is to ask the [Host] of the call.
//
// [Engine.Load] makes a [Guest] of a module, and [Guest.Call] sends it a message.
// A module implements Bridle's ABI or is an Extism plugin. docs/reference/sandbox.md
// lists the limits and the forms of plugin.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/sandbox/internal/call"
)

// Spec describes a guest.
type Spec struct {
	// Name is what errors call the guest.
	Name string
	// Wasm is the module. It must not change afterwards.
	Wasm []byte
	// Digest, if not zero, saves hashing Wasm again. It must be the SHA-256 that
	// the caller has computed of these bytes, never one that came with them.
	Digest [sha256.Size]byte
	// Embedded says that Wasm was built into this program, compressed with
	// Zstandard. It is unpacked only if it must be compiled, and then every
	// processor compiles it. A module that crashed the compiler would thus end
	// the process, so never set this for a stranger's. The limits are the same.
	Embedded bool
	Limits   Limits
	// Init is the guest's first message. Every call starts from the state
	// that it left.
	Init []byte
	// Host serves the guest while it handles Init, and is not kept.
	Host Host
	// Config is an Extism plugin's config. Other modules ignore it.
	Config map[string]string
	// Tools are the plain exports of an Extism plugin to offer as tools.
	Tools []Tool
}

// Tool offers a function of an Extism plugin as a tool. Its input is the
// tool's arguments, and its output the result's text.
type Tool struct {
	Name string
	// Export names the function. Empty means the same as Name.
	Export      string
	Description string
	InputSchema json.RawMessage
}

// Limits bound each call of a guest. A zero field takes its default.
type Limits struct {
	// Time is the guest's own run time, without its wait for the host, an
	// instance or a processor. The default is 1s. Init gets 2s more.
	Time time.Duration
	// Memory is in bytes, at most 2 GiB. The default is 64 MiB.
	Memory int64
	// Output is the size of a reply, or of a request to the host, in bytes.
	// The default is 1 MiB.
	Output int64
}

func (l Limits) resolve() (call.Limits, error) {
	const maxTime, maxMemory = 10000 * time.Hour, 2 << 30
	switch {
	case l.Time < 0 || l.Memory < 0 || l.Output < 0:
		return call.Limits{}, errors.New("a limit cannot be negative")
	case l.Memory > maxMemory:
		return call.Limits{}, errors.New("the memory limit can be at most 2 GiB")
	}
	return call.Limits{
		Time:   min(cmp.Or(l.Time, time.Second), maxTime),
		Memory: cmp.Or(l.Memory, 64<<20),
		Output: cmp.Or(l.Output, 1<<20),
	}, nil
}

// Host serves a guest during one call. Its functions run on the goroutine of
// that call.
type Host struct {
	// Call answers a request, which it may keep. Its context derives from the
	// call's. It may take long, and may call any guest, this one too, with that
	// context. Nil refuses every request.
	Call func(ctx context.Context, request []byte) (reply []byte)
	// Log gets the guest's standard output and error, a line at a time and
	// without control characters. Nil discards them.
	Log func(text string)
}

// LimitError says that a guest was stopped at a limit.
type LimitError struct {
	Guest string
	// Limit is "time", "memory" or "output", which [Limits] sets, or one of the
	// fixed limits in docs/reference/sandbox.md, such as "stack" or "requests".
	Limit string
	// Max is where the limit lies, for people: "64 MiB". It can be empty.
	Max string
}

func (e *LimitError) Error() string {
	text := fmt.Sprintf("guest %q exceeded its %s limit", e.Guest, e.Limit)
	if e.Max != "" {
		text += " of " + e.Max
	}
	return text
}

// nameGuest puts a guest's name on an error.
func nameGuest(guest string, err error) error {
	if limit, ok := errors.AsType[*call.LimitError](err); ok {
		return &LimitError{guest, limit.Limit, limit.Max}
	}
	return fmt.Errorf("guest %q: %w", guest, err)
}
