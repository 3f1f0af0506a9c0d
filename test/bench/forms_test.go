package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	extism "github.com/extism/go-sdk"

	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/sandbox"
)

const initMessage = `{"kind":"init","abi":1,"name":"hook","config":{}}`

// A form is one way to run the hook.
type form struct {
	name string
	call func(event []byte) (reply []byte)
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// sandboxed is a guest as a host runs it: metered, pristine and cancellable,
// under the default limits.
func sandboxed(b *testing.B, spec sandbox.Spec) form {
	engine := testguest.Engine()
	b.Cleanup(func() { engine.Close() })
	ctx := b.Context()
	module, err := engine.Load(ctx, spec)
	check(b, err)
	return form{"guest", func(event []byte) []byte {
		reply, err := module.Call(ctx, event, sandbox.Host{})
		check(b, err)
		return reply
	}}
}

func goGuest(b *testing.B) form {
	return sandboxed(b, sandbox.Spec{Wasm: testguest.Go(b, "testdata/go"), Init: []byte(initMessage)})
}

func rustGuest(b *testing.B) form {
	return sandboxed(b, sandbox.Spec{Wasm: testguest.Rust(b, "testdata/rust", "hook.wasm"), Init: []byte(initMessage)})
}

func javaScriptGuest(b *testing.B) form { return sandboxed(b, javaScriptSpec(b)) }

func javaScriptSpec(b *testing.B) sandbox.Spec {
	source, err := os.ReadFile("testdata/hook.js")
	check(b, err)
	script, err := json.Marshal(map[string]string{"name": "hook.js", "source": string(source)})
	check(b, err)
	init := fmt.Appendf(nil, `{"kind":"init","abi":1,"name":"hook","config":{},"script":%s}`, script)
	return sandbox.Spec{Wasm: builtin.JavaScript(), Embedded: true, Init: init}
}

// bareWazero is the Go guest's module with no rewriting, interruption or reset.
func bareWazero(b *testing.B) form {
	call := testguest.Bare(b, testguest.Go(b, "testdata/go"))
	call([]byte(initMessage))
	return form{"wazero", call}
}

// extismSDK is the Go guest's code as a plugin with a timeout, in one instance
// that is never reset.
func extismSDK(b *testing.B) form {
	ctx := context.Background()
	wasm := extism.WasmData{Data: testguest.Go(b, "testdata/go", "-tags=extism")}
	unused := func(context.Context, *extism.CurrentPlugin, []uint64) {}
	i32 := extism.ValueTypeI32
	imports := []extism.HostFunction{
		extism.NewHostFunctionWithStack("call", unused, []extism.ValueType{i32, i32}, []extism.ValueType{i32}),
		extism.NewHostFunctionWithStack("take", unused, []extism.ValueType{i32}, nil),
	}
	for i := range imports {
		imports[i].SetNamespace("bridle")
	}
	plugin, err := extism.NewPlugin(ctx, extism.Manifest{Wasm: []extism.Wasm{wasm}, Timeout: 1000}, extism.PluginConfig{EnableWasi: true}, imports)
	check(b, err)
	b.Cleanup(func() { plugin.Close(ctx) })
	call := func(event []byte) []byte {
		_, reply, err := plugin.CallWithContext(ctx, "hook", event)
		check(b, err)
		return reply
	}
	call([]byte(initMessage))
	return form{"extism", call}
}

// child starts a process for each event, directly and with no environment.
func child(b *testing.B, name, program string, args ...string) form {
	return form{name, func(event []byte) []byte {
		var reply bytes.Buffer
		cmd := exec.Command(program, args...)
		cmd.Stdin, cmd.Stdout, cmd.Env = bytes.NewReader(event), &reply, []string{}
		check(b, cmd.Run())
		return reply.Bytes()
	}}
}

func sh(b *testing.B) form { return child(b, "sh", testenv.Need(b, "sh"), "testdata/hook.sh") }

// python is the system's if there is one, since a build from source is seldom
// optimized. It skips the site module, so that no installed package slows it.
func python(b *testing.B) form {
	program := "/usr/bin/python3"
	if _, err := exec.LookPath(program); err != nil {
		program = "python3"
	}
	return child(b, "python", interpreter(b, program, "-c", "import sys; print(sys.executable)"), "-I", "-S", "testdata/hook.py")
}

func node(b *testing.B) form {
	return child(b, "node", interpreter(b, "node", "-p", "process.execPath"), "testdata/hook.cjs")
}

// interpreter asks a program where it really is. What is on the PATH may be a
// version manager's shim, which takes longer than the interpreter itself.
func interpreter(b *testing.B, program string, args ...string) string {
	path, err := exec.Command(testenv.Need(b, program), args...).Output()
	check(b, err)
	return strings.TrimSpace(string(path))
}
