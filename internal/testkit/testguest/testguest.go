// Package testguest builds Wasm guests from source for tests, and runs one
// without the sandbox for comparison.
package testguest

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/sandbox"
)

const rustTarget = "wasm32-unknown-unknown"

// Go builds the package in a folder as a library.
func Go(t testing.TB, dir string, flags ...string) []byte {
	t.Helper()
	return once(append([]string{dir}, flags...), func() []byte {
		product := filepath.Join(t.TempDir(), "guest.wasm")
		args := append([]string{"build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-o", product}, flags...)
		cmd := exec.Command(testenv.Need(t, "go"), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		return compile(t, cmd, product)
	})
}

// C builds a file with clang, with no C library.
func C(t testing.TB, file string, flags ...string) []byte {
	t.Helper()
	testenv.Need(t, "wasm-ld")
	product := filepath.Join(t.TempDir(), "guest.wasm")
	args := append([]string{"--target=wasm32", "-nostdlib", "-Wl,--no-entry", "-o", product, file}, flags...)
	return compile(t, exec.Command(testenv.Need(t, "clang"), args...), product)
}

// Rust builds the crate in a folder, and returns the product at a path within
// Cargo's release folder.
func Rust(t testing.TB, dir, product string, flags ...string) []byte {
	t.Helper()
	return once(append([]string{dir, product}, flags...), func() []byte {
		libraries, _ := exec.Command(testenv.Need(t, "rustc"), "--print", "target-libdir", "--target", rustTarget).Output()
		if _, err := os.Stat(strings.TrimSpace(string(libraries))); err != nil {
			testenv.Missing(t, "Rust's "+rustTarget+" target")
		}
		out := cmp.Or(cacheDir("cargo"), t.TempDir())
		args := append([]string{"build", "--locked", "--release", "--target", rustTarget, "--target-dir", out}, flags...)
		cmd := exec.Command(testenv.Need(t, "cargo"), args...)
		cmd.Dir = dir
		return compile(t, cmd, filepath.Join(out, rustTarget, "release", product))
	})
}

// built holds the modules that this process has built, by their arguments.
var built sync.Map

func once(args []string, build func() []byte) []byte {
	key := strings.Join(args, " ")
	wasm, ok := built.Load(key)
	if !ok {
		wasm, _ = built.LoadOrStore(key, build())
	}
	return wasm.([]byte)
}

func compile(t testing.TB, cmd *exec.Cmd, product string) []byte {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	wasm, err := os.ReadFile(product)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

// Engine returns an engine whose compiled code is shared with other test
// processes, and with later runs.
func Engine() *sandbox.Engine { return sandbox.NewEngine(sandbox.Options{CacheDir: cacheDir("wasm")}) }

// cacheDir returns a folder that outlasts the test, so that its next run is quick, or else "".
func cacheDir(name string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "bridle-test", name)
}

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
