package testguest

import (
	"bytes"
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// Bare runs a module as it is on wazero, in one instance that nothing meters,
// interrupts or resets. It returns a function that sends the guest a message.
func Bare(t testing.TB, wasm []byte) func(message []byte) (reply []byte) {
	t.Helper()
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime := wazero.NewRuntime(ctx)
	t.Cleanup(func() { runtime.Close(ctx) })
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	_, err := runtime.NewHostModuleBuilder("bridle").
		NewFunctionBuilder().WithFunc(func(_, _ uint32) uint32 { return 0 }).Export("call").
		NewFunctionBuilder().WithFunc(func(uint32) {}).Export("take").Instantiate(ctx)
	check(err)
	module, err := runtime.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithStartFunctions("_initialize"))
	check(err)
	alloc, handle := module.ExportedFunction("bridle_alloc"), module.ExportedFunction("bridle_handle")
	return func(message []byte) []byte {
		stack := []uint64{uint64(len(message)), 0}
		check(alloc.CallWithStack(ctx, stack))
		module.Memory().Write(uint32(stack[0]), message)
		stack[1] = uint64(len(message))
		check(handle.CallWithStack(ctx, stack))
		reply, _ := module.Memory().Read(uint32(stack[0]>>32), uint32(stack[0]))
		return bytes.Clone(reply)
	}
}
