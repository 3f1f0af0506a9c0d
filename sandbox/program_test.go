package sandbox

import (
	"testing"

	"github.com/bridle/bridle/sandbox/internal/meter"
	"github.com/bridle/bridle/sandbox/internal/wasmtest"
)

// On another processor, wazero passes over the compiled code of a sound entry.
func TestAHollowModuleWithoutItsCodeIsNotUsed(t *testing.T) {
	wasm := wasmtest.Module{Funcs: []wasmtest.Func{
		{Name: "bridle_alloc", Type: "i:i", Code: "i32.const 0"},
		{Name: "bridle_handle", Type: "ii:I", Code: "i64.const 0"},
	}}.Bytes()
	metered, info, err := inspect(wasm)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	entry := identify(Spec{Wasm: wasm}).entry(dir)
	if !entry.Write(info, func(string) ([]byte, error) { return meter.Hollow(metered), nil }) {
		t.Fatal("the entry was not written")
	}
	compiled := false
	e := NewEngine(Options{CacheDir: dir, OnCompile: func(string) { compiled = true }})
	defer e.Close()
	if _, err := e.Load(t.Context(), Spec{Wasm: wasm}); err != nil || !compiled {
		t.Errorf("compiled = %t, %v", compiled, err)
	}
}
