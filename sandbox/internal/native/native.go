// Package native runs guests that implement Bridle's own ABI.
package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/bridle/bridle/sandbox/internal/call"
	"github.com/bridle/bridle/sandbox/internal/linear"
	"github.com/bridle/bridle/sandbox/internal/meter"
)

const (
	allocExport  = "bridle_alloc"
	handleExport = "bridle_handle"
)

var imports = map[string]call.Func{
	"call": {Type: meter.Type{Params: meter.I32 + meter.I32, Results: meter.I32}, Run: func(c *call.Call, stack []uint64) {
		c.Reply = c.Request(c.Bytes(stack[0], uint64(uint32(stack[1]))))
		stack[0] = uint64(len(c.Reply))
	}},
	"take": {Type: meter.Type{Params: meter.I32}, Run: func(c *call.Call, stack []uint64) {
		copy(c.Bytes(stack[0], uint64(len(c.Reply))), c.Reply)
		c.Reply = nil
	}},
}

// Link checks a module against the ABI, and returns the functions that it needs.
func Link(info meter.Info) ([]call.Func, error) {
	for _, want := range []meter.Import{
		{Name: handleExport, Type: meter.Type{Params: meter.I32 + meter.I32, Results: meter.I64}},
		{Name: allocExport, Type: meter.Type{Params: meter.I32, Results: meter.I32}},
	} {
		switch got, ok := info.Exports[want.Name]; {
		case !ok:
			return nil, fmt.Errorf("it does not export %s; build it on a Bridle SDK or an Extism PDK, as a library", want.Name)
		case got != want.Type:
			return nil, fmt.Errorf("it exports %s as %s, but the ABI's is %s", want.Name, got, want.Type)
		}
	}
	_, command := info.Exports["_start"]
	if _, library := info.Exports["_initialize"]; command && !library {
		return nil, errors.New("it is a command, which exports _start; build it as a library (in Go, with -buildmode=c-shared)")
	}
	return call.Link(info.Imports, func(imp meter.Import) (call.Func, bool) {
		f, ok := imports[imp.Name]
		return f, ok && imp.Module == "bridle"
	})
}

// Program is a compiled module. The garbage collector releases it.
type Program struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	globals  int
}

// CachedOnly is a special number of workers, with which [Compile] fails unless the code is cached.
const CachedOnly = 0

// Compile compiles a metered module on a number of goroutines.
func Compile(config wazero.RuntimeConfig, wasm []byte, info meter.Info, funcs []call.Func, workers int) (*Program, error) {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, config)
	host := runtime.NewHostModuleBuilder(meter.HostModule)
	for _, f := range funcs {
		run := api.GoFunc(func(ctx context.Context, stack []uint64) { f.Run(call.From(ctx), stack) })
		host.NewFunctionBuilder().WithGoFunction(run, []byte(f.Type.Params), []byte(f.Type.Results)).Export(f.Name)
	}
	if _, err := host.Instantiate(ctx); err != nil {
		return nil, err
	}
	if workers == CachedOnly {
		// wazero has no such option. But it looks in its cache before it looks at the
		// context, and with more than one worker it compiles nothing once that is cancelled.
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		ctx, workers = cancelled, 2
	}
	compiled, err := runtime.CompileModule(experimental.WithCompilationWorkers(ctx, workers), wasm)
	if err != nil {
		return nil, err
	}
	return &Program{runtime, compiled, info.Globals}, nil
}

// Instance is one instance of a program. It takes one call at a time.
type Instance struct {
	module        api.Module
	space         *linear.Space
	alloc, handle api.Function
	globals       []api.MutableGlobal
}

// Instantiate returns an instance in which no code has run.
func (p *Program) Instantiate(memoryLimit int64) (*Instance, error) {
	space := linear.NewSpace(memoryLimit)
	ctx := experimental.WithMemoryAllocator(context.Background(), space)
	module, err := p.runtime.InstantiateModule(ctx, p.compiled, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		space.Close()
		return nil, err
	}
	in := &Instance{
		module: module, space: space,
		alloc: module.ExportedFunction(allocExport), handle: module.ExportedFunction(handleExport),
	}
	for i := range p.globals {
		in.globals = append(in.globals, module.ExportedGlobal(meter.Global(i)).(api.MutableGlobal))
	}
	return in, nil
}

// Close releases the instance.
func (in *Instance) Close() {
	in.module.Close(context.Background())
	in.space.Close()
}

// Invoke runs an export that takes and returns nothing.
func (in *Instance) Invoke(c *call.Call, export string) error {
	c.Memory = in.space.Last()
	return c.Run(func() error {
		_, err := in.module.ExportedFunction(export).Call(c.Context())
		return err
	})
}

// Send gives the guest a message, and returns a copy of its reply.
func (in *Instance) Send(c *call.Call, message []byte) (reply []byte, err error) {
	if int64(len(message)) > c.Limits.Memory {
		return nil, call.TooLarge("memory", c.Limits.Memory)
	}
	c.Memory, c.Reply = in.space.Last(), nil
	err = c.Run(func() error {
		ctx, size := c.Context(), uint64(len(message))
		stack := []uint64{size, size}
		if err := in.alloc.CallWithStack(ctx, stack); err != nil {
			return err
		}
		room, err := c.View("the room from "+allocExport, stack[0], size)
		if err != nil {
			return err
		}
		copy(room, message)
		stack[0], stack[1] = stack[0]&math.MaxUint32, size
		if err := in.handle.CallWithStack(ctx, stack); err != nil {
			return err
		}
		view, err := c.View("its reply", stack[0]>>32, stack[0]&math.MaxUint32)
		if int64(len(view)) > c.Limits.Output {
			return call.TooLarge("output", c.Limits.Output)
		}
		reply = bytes.Clone(view)
		return err
	})
	return reply, err
}
