// Package builtin embeds the first-party guests, compiled to Wasm and compressed
// with Zstandard. The sandbox takes them as they are, in a Spec that is Embedded.
// The guests' source is under guests/, and folder module links them together.
//
// After a change to a guest, the SDK or package abi, rebuild them with
//
//	go generate ./internal/guest/builtin
package builtin

import (
	_ "embed"
)

//go:generate go run ./build

var (
	//go:embed guests.wasm.zst
	guestsZstd []byte

	//go:embed javascript.wasm.zst
	javaScriptZstd []byte
)

// Module returns the module that holds every first-party guest. The "builtin"
// field of its init message selects one. Callers share the bytes, and must not
// change them.
func Module() []byte { return guestsZstd }

// JavaScript returns the module that runs a JavaScript guest. Its init message
// carries the script in one more field:
//
//	"script": {"name": "guard.js", "source": "…"}
//
// Callers share the bytes, and must not change them.
func JavaScript() []byte { return javaScriptZstd }
