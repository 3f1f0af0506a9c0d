package gate

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
)

// Call is a request to use a tool.
type Call struct {
	ID, Tool string
	// Args need not be valid.
	Args []byte
	// Caller is empty for the model.
	Caller string
	// Approved answers an ask in advance. It lifts no deny.
	Approved bool
	// Grant, if not nil, must also accept the call's effects.
	Grant func([]abi.Effect) error
	// Op, if not nil, is called in place of the named tool, as for a guest's own read or fetch.
	// The journal keeps only the digest of its result.
	Op *Tool
}

// Storable reports whether args can stand as JSON inside an event, where they
// are nested a little deeper.
func Storable(args []byte) bool {
	return json.Valid(args) && json.Valid(slices.Concat([]byte("[[[["), args, []byte("]]]]")))
}

// NewID returns a call ID that no other call has.
func NewID() string { return "call_" + strings.ToLower(rand.Text()[:16]) }
