// Command engine is the Wasm module that runs a JavaScript guest, on goja.
//
// It passes JSON through and does not import package abi, so that a new field
// or event needs no new build.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"

	"github.com/bridle/bridle/guests/sdk/internal/wire"
)

// maxDepth turns endless recursion into an error that names a line.
const maxDepth = 2000

// sample is the message with which the engine warms up.
const sample = `{"kind":"hook","event":"","turn":1,"recheck":true,"args":{"a":"b\n"},"effects":[{"argv":["a","b"]}]}`

//go:embed runtime.js
var runtimeSource string

func init() { wire.Serve(new(engine).handle) }

func main() {}

type engine struct {
	vm *goja.Runtime
	// file is the script's name.
	file string
	// dispatch is the handle function of runtime.js, once init has succeeded.
	dispatch goja.Callable
}

func (e *engine) handle(message []byte) []byte {
	answer := e.call
	if e.dispatch == nil {
		answer = e.start
	}
	reply, err := answer(message)
	if err != nil {
		failure, _ := json.Marshal(map[string]string{"error": e.explain(err)}) // strings always encode
		return failure
	}
	return []byte(reply)
}

// start runs the script's top level, and returns its manifest.
func (e *engine) start(message []byte) (string, error) {
	var init struct {
		ABI    int
		Config json.RawMessage
		Script struct{ Name, Source string }
	}
	if err := json.Unmarshal(message, &init); err != nil {
		return "", err
	}
	if init.ABI != 1 {
		return "", fmt.Errorf("the host speaks ABI %d, but this engine was built for ABI 1", init.ABI)
	}
	e.file = init.Script.Name
	if e.file == "" {
		return "", errors.New("the init message has no script")
	}
	tree, err := goja.Parse(e.file, init.Script.Source, parser.WithDisableSourceMaps)
	if err != nil {
		return "", err
	}
	program, err := goja.CompileAST(tree, false)
	if err != nil {
		return "", err
	}

	runtime, err := e.newRuntime(init.Config)
	if err != nil {
		return "", err
	}
	if _, err := e.vm.RunProgram(program); err != nil {
		return "", err
	}
	manifest, err := method(runtime, "load")(nil, e.globals(tree))
	if err != nil {
		return "", err
	}
	wire.Reserve()
	if _, err := method(runtime, "warmUp")(nil, e.parse([]byte(sample))); err != nil {
		return "", err
	}
	e.dispatch = method(runtime, "handle")
	return manifest.String(), nil
}

func (e *engine) newRuntime(config []byte) (*goja.Object, error) {
	e.vm = goja.New()
	e.vm.SetMaxCallStackSize(maxDepth)
	// The same message must give the same reply.
	e.vm.SetTimeSource(func() time.Time { return time.Unix(0, 0) })
	e.vm.SetRandSource(rand.New(rand.NewPCG(1, 1)).Float64)

	if _, err := e.vm.RunScript("bridle:runtime", runtimeSource); err != nil {
		return nil, err
	}
	exchange := func(call goja.FunctionCall) goja.Value {
		return e.parse(wire.Call([]byte(call.Argument(0).String())))
	}
	runtime, err := method(e.vm.GlobalObject(), "createRuntime")(nil, e.vm.ToValue(exchange), e.vm.ToValue(e.describe), e.parse(config))
	if err != nil {
		return nil, err
	}
	return runtime.ToObject(e.vm), nil
}

// globals gathers the script's top-level names. Those from const and let are
// not on the global object, and a hook defined so must not go unnoticed.
func (e *engine) globals(tree *ast.Program) *goja.Object {
	names := e.vm.GlobalObject().Keys()
	for _, statement := range tree.Body {
		if declaration, ok := statement.(*ast.LexicalDeclaration); ok {
			for _, binding := range declaration.List {
				if identifier, ok := binding.Target.(*ast.Identifier); ok {
					names = append(names, identifier.Name.String())
				}
			}
		}
	}
	globals := e.vm.NewObject()
	for _, name := range names {
		_ = globals.Set(name, e.vm.Get(name)) // a plain object takes any property
	}
	return globals
}

// call answers one message. goja has run every pending job by the time that
// dispatch returns, and there are no timers, so a promise is settled or stuck.
func (e *engine) call(message []byte) (string, error) {
	reply, err := e.dispatch(nil, e.parse(message))
	if err != nil {
		return "", err
	}
	if goja.IsString(reply) {
		return reply.String(), nil
	}
	promise, _ := reply.Export().(*goja.Promise)
	switch {
	case promise == nil || promise.State() == goja.PromiseStatePending:
		return "", fmt.Errorf("%s: it waits for a promise that nothing will settle", e.file)
	case promise.State() == goja.PromiseStateRejected:
		return "", errors.New(e.describe(promise.Result()))
	}
	return promise.Result().String(), nil
}

func method(object *goja.Object, name string) goja.Callable {
	function, _ := goja.AssertFunction(object.Get(name))
	return function
}
