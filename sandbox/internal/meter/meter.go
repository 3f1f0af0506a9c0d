// Package meter inspects a WebAssembly module, and rewrites it so that it
// cannot run for long, or recurse deeply, without calling the host.
//
// Everything that reaches the output has been parsed and encoded anew, so the
// runtime cannot read a byte differently from this package, and no index of
// the guest's can name an injected global, local, type or function. Checking
// types is left to the runtime.
package meter

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strconv"
	"strings"
)

// Bounds on what the runtime would otherwise allocate or compute without one.
const (
	MaxTableSize = 1 << 17 // entries of one table

	maxSize      = 64 << 20 // bytes of a module
	maxTables    = 8
	maxTypes     = 10_000
	maxArity     = 128
	maxImports   = 1_000
	maxExports   = 10_000
	maxGlobals   = 1_000
	maxFunctions = 100_000
	maxSegments  = 200_000
	maxElements  = 2 * MaxTableSize // in all segments together
	maxName      = 1_000
	maxBody      = 512 << 10
	maxLocals    = 10_000
	maxNesting   = 20_000
	maxTargets   = 1 << 16 // of one br_table
)

// What a rewritten module imports and exports beside its own names.
const (
	// HostModule is where Tick, Stop and every redirected import come from.
	HostModule = reserved + "host"
	// Tick, of type () -> (), is called when a slice of fuel ends and before
	// each imported function.
	Tick = "tick"
	// Stop, of type (i32) -> (), is called with a [Reason], and must not return.
	Stop = "stop"
	// Start is the export that replaces the start section.
	Start = reserved + "start"

	reserved = "bridle:"
)

// Reason says why a module calls [Stop].
type Reason int32

// The reasons.
const (
	OutOfStack Reason = iota
	OutOfMemory
	OutOfTable
)

// Global returns the name under which the nth mutable global is exported.
func Global(n int) string { return reserved + "global" + strconv.Itoa(n) }

// Info describes a module as its author wrote it, except that Exports has [Start].
type Info struct {
	Imports []Import
	// Exports holds the exported functions.
	Exports map[string]Type
	// Memory is the initial size of the memory, in bytes.
	Memory int64
	// Globals counts the mutable globals.
	Globals int
	// Restorable says that the memory and the low 64 bits of each global are
	// all the state that the code can change. Rewrite completes it.
	Restorable bool
}

// Import is an imported function.
type Import struct {
	Module, Name string
	Type         Type
}

// Type is the type of a function. Each byte of its fields is a value type.
type Type struct{ Params, Results string }

// The value types.
const (
	I32       = "\x7f"
	I64       = "\x7e"
	f32       = "\x7d"
	f64       = "\x7c"
	v128      = "\x7b"
	funcref   = "\x70"
	externref = "\x6f"
)

var typeNames = map[string]string{
	I32: "i32", I64: "i64", f32: "f32", f64: "f64", v128: "v128", funcref: "funcref", externref: "externref",
}

func (t Type) String() string {
	list := func(types string) string {
		var names []string
		for _, t := range types {
			names = append(names, typeNames[string(t)])
		}
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("(%s) -> (%s)", list(t.Params), list(t.Results))
}

//go:embed meter.go binary.go opcodes.go parse.go code.go inject.go rewrite.go
var source embed.FS

// Version changes whenever this package does, so that no cache can keep a
// module that today's rules would meter differently, or refuse.
func Version() string {
	sum := sha256.New()
	files, _ := source.ReadDir(".")
	for _, file := range files {
		text, _ := source.ReadFile(file.Name())
		sum.Write(text)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
