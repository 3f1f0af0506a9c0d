package meter_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/sandbox/internal/meter"
	"github.com/bridle/bridle/sandbox/internal/wasmtest"
)

func rewrite(wasm []byte) ([]byte, meter.Info, error) {
	m, err := meter.Parse(wasm)
	if err != nil {
		return nil, meter.Info{}, err
	}
	metered, err := m.Rewrite(func(meter.Import) bool { return false })
	return metered, m.Info, err
}

// instantiate runs a module on a host that calls tick, and never stops it otherwise.
func instantiate(ctx context.Context, runtime wazero.Runtime, wasm []byte, tick func()) (api.Module, error) {
	if runtime.Module("test") == nil {
		_, err := runtime.NewHostModuleBuilder("test").
			NewFunctionBuilder().WithFunc(func(n int32) int32 { return 2 * n }).Export("double").Instantiate(ctx)
		if err != nil {
			return nil, err
		}
		_, err = runtime.NewHostModuleBuilder(meter.HostModule).
			NewFunctionBuilder().WithFunc(tick).Export(meter.Tick).
			NewFunctionBuilder().WithFunc(func(int32) { panic("stopped") }).Export(meter.Stop).Instantiate(ctx)
		if err != nil {
			return nil, err
		}
	}
	return runtime.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions(meter.Start))
}

// both returns a module as it is, and metered.
func both(t *testing.T, wasm []byte) (plain, metered api.Module, info meter.Info) {
	t.Helper()
	runtime := wazero.NewRuntime(t.Context())
	t.Cleanup(func() { runtime.Close(context.Background()) })
	rewritten, info, err := rewrite(wasm)
	if err != nil {
		t.Fatal(err)
	}
	if plain, err = instantiate(t.Context(), runtime, wasm, func() {}); err != nil {
		t.Fatal(err)
	}
	if metered, err = instantiate(t.Context(), runtime, rewritten, func() {}); err != nil {
		t.Fatal(err)
	}
	return plain, metered, info
}

func memoryOf(m api.Module) []byte {
	memory, _ := m.Memory().Read(0, m.Memory().Size())
	return memory
}

func features(t testing.TB) []byte {
	t.Helper()
	wasm, err := exec.Command(testenv.Need(t, "wat2wasm"), "--output=-", "testdata/features.wat").Output()
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

func TestEveryFeatureComputesTheSame(t *testing.T) {
	plain, metered, info := both(t, features(t))
	if info.Restorable || info.Globals != 3 || info.Memory != 1<<16 {
		t.Errorf("info = %+v", info)
	}
	delete(info.Exports, meter.Start)
	delete(info.Exports, "import") // wazero cannot call that one as it was
	for _, arg := range []uint64{0, 1, 2, 3, 30, 999_999, 1<<32 - 1, 77, 4} {
		for _, name := range slices.Sorted(maps.Keys(info.Exports)) {
			want, wantErr := plain.ExportedFunction(name).Call(t.Context(), arg)
			got, err := metered.ExportedFunction(name).Call(t.Context(), arg)
			if wantErr != nil && arg != 77 && arg != 4 {
				t.Fatalf("%s(%d) traps before its segments are dropped: %v", name, arg, wantErr)
			}
			if (err == nil) != (wantErr == nil) || err == nil && uint32(got[0]) != uint32(want[0]) {
				t.Errorf("%s(%d) = %v, %v; want %v, %v", name, arg, got, err, want, wantErr)
			}
		}
	}
	if got, err := metered.ExportedFunction("import").Call(t.Context(), 21); err != nil || got[0] != 42 {
		t.Errorf("import(21) = %v, %v", got, err)
	}
}

func TestBulkMemoryInChunksIsTheSame(t *testing.T) {
	const size, args = 32 << 16, "local.get 0 local.get 1 local.get 2 "
	plain, metered, _ := both(t, wasmtest.Module{Pages: size >> 16, Funcs: []wasmtest.Func{
		{Name: "copy", Type: "iii:", Code: args + "memory.copy"},
		{Name: "fill", Type: "iii:", Code: args + "memory.fill"},
	}}.Bytes())
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	number := rapid.Custom(func(t *rapid.T) uint64 {
		near := rapid.SampledFrom([]int{0, 4 << 10, 256 << 10, 512 << 10, 900 << 10, size}).Draw(t, "near")
		return uint64(uint32(near + rapid.IntRange(-2, 2).Draw(t, "off")))
	})
	testenv.Check(t, 100, func(t *rapid.T) {
		copy(memoryOf(plain), noise)
		copy(memoryOf(metered), noise)
		for range 3 {
			name, args := rapid.SampledFrom([]string{"copy", "fill"}).Draw(t, "op"), rapid.SliceOfN(number, 3, 3).Draw(t, "args")
			_, wantErr := plain.ExportedFunction(name).Call(t.Context(), args...)
			_, err := metered.ExportedFunction(name).Call(t.Context(), args...)
			if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(memoryOf(plain), memoryOf(metered)) {
				t.Fatalf("%s%v differs: errors %v and %v", name, args, err, wantErr)
			}
			if err != nil {
				return
			}
		}
	})
}

// module puts sections, each an id and its content, behind the header.
func module(sections ...string) []byte {
	wasm := []byte("\x00asm\x01\x00\x00\x00")
	for _, s := range sections {
		wasm = append(append(wasm, s[0], byte(len(s)-1)), s[1:]...)
	}
	return wasm
}

const onePage = "\x05\x01\x00\x01"

func TestJoinedDataIsTheSame(t *testing.T) {
	for _, offsets := range [][]byte{{0, 10, 20}, {20, 0, 10}, {10, 8, 12}, {0, 4, 4}} {
		data := []byte("\x0b\x03")
		for i, offset := range offsets {
			data = fmt.Appendf(data, "\x00\x41%c\x0b\x04abc%d", offset, i)
		}
		if plain, metered, _ := both(t, module(onePage, string(data))); !bytes.Equal(memoryOf(plain), memoryOf(metered)) {
			t.Errorf("segments at %v give %q, want %q", offsets, memoryOf(metered)[:24], memoryOf(plain)[:24])
		}
	}
}

func code(locals int, text string) []byte {
	return wasmtest.Module{Funcs: []wasmtest.Func{{Name: "f", Locals: locals, Code: text}}}.Bytes()
}

var refusals = map[string][]byte{
	"not a WebAssembly binary":  []byte("(module)"),
	"a component":               []byte("\x00asm\x0d\x00\x01\x00"),
	"cut short":                 code(0, "")[:30],
	"has no memory":             module(),
	"too many memories":         module("\x05\x02\x00\x01\x00\x01"),
	"shared and 64-bit":         module("\x05\x01\x03\x01\x01"),
	"too many table entries":    module("\x04\x01\x70\x00\xff\xff\xff\x7f"),
	"too many types":            module("\x01\xff\xff\xff\xff\x0f"),
	"too many table elements":   module("\x09\x01\x01\x00\xff\xff\xff\x7f"),
	"out of range":              module("\x01\xff\xff\xff\xff\x7f"),
	"out of order":              module(onePage, onePage),
	"type form 0x5f":            module("\x01\x01\x5f\x00"),
	"only functions":            module("\x02\x01\x01a\x01b\x02\x00\x01"),
	"not a plain constant":      module("\x06\x01\x7f\x00\x23\x00\x0b"),
	"lies outside the memory":   module(onePage, "\x0b\x01\x00\x41\x7f\x0b\x01x"),
	"reserved for the host":     wasmtest.Module{Funcs: []wasmtest.Func{{Name: meter.Global(1)}}}.Bytes(),
	"too many locals":           code(1<<28, ""),
	"nested more than":          code(0, strings.Repeat("block ", 20_001)),
	"too complex":               code(9000, strings.Repeat("block end ", 4000)),
	"too complex to":            code(0, strings.Repeat("loop ", 3000)),
	"too complex to compile":    code(0, strings.Repeat("global.get 0 ", 20_000)+strings.Repeat("call $f ", 2000)),
	"a function has":            code(0, strings.Repeat("#01 ", 600_000)),
	"without threads":           code(0, "#fe0300"),
	"without tail calls":        code(0, "#1200"),
	"without exceptions":        code(0, "#0800"),
	"without relaxed SIMD":      code(0, "#fd8002"),
	"no alignment 64":           code(0, "i32.const 0 #28400100 drop"),
	"unexpected bytes at the e": code(0, "end loop br 0"),
	// What the meter adds must be out of a guest's reach.
	"no global 1":     code(0, "i32.const 0 global.set 1"),
	"no local 2":      code(2, "i32.const 0 local.set 2"),
	"no function 1":   code(0, "call 1"),
	"no type 1":       code(0, "i32.const 0 call_indirect 1 0"),
	"no block type 1": code(0, "#0201 end"),
	"no label 1":      code(0, "br 1"),
}

func TestRefusals(t *testing.T) {
	for says, wasm := range refusals {
		if _, _, err := rewrite(wasm); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("error = %v, want %q", err, says)
		}
	}
	if _, err := meter.Parse(make([]byte, 64<<20+1)); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a huge module gave %v", err)
	}
}

// A file that Version left out could change without emptying the caches.
func TestVersionCoversEveryFile(t *testing.T) {
	sum := sha256.New()
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if text, _ := os.ReadFile(file); !strings.HasSuffix(file, "_test.go") {
			sum.Write(text)
		}
	}
	if meter.Version() != fmt.Sprintf("%x", sum.Sum(nil)) {
		t.Error("add the new file to the embedded source")
	}
}

// FuzzRewrite checks that the rewriter never panics, that a valid module stays
// valid, and that the host can stop whatever comes out.
func FuzzRewrite(f *testing.F) {
	for _, wasm := range refusals {
		if len(wasm) < 1000 {
			f.Add(wasm)
		}
	}
	f.Add(code(1, "loop local.get 0 if call $f end i32.const 0 i32.const 1 local.get 0 memory.fill br 0 end"))
	if _, err := exec.LookPath("wat2wasm"); err == nil {
		f.Add(features(f))
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, info, err := rewrite(wasm)
		if err != nil || info.Memory > 1<<20 {
			return
		}
		ctx := t.Context()
		runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(16))
		defer runtime.Close(ctx)
		if _, err := runtime.CompileModule(ctx, metered); err != nil {
			if _, plainErr := runtime.CompileModule(ctx, wasm); plainErr == nil {
				t.Fatalf("metering spoilt a valid module: %v", err)
			}
			return
		}
		ticks := 0
		instance, err := instantiate(ctx, runtime, metered, func() {
			if ticks++; ticks%3 == 0 {
				panic("stopped")
			}
		})
		if err != nil {
			return
		}
		for name, t := range info.Exports {
			_, _ = instance.ExportedFunction(name).Call(ctx, make([]uint64, len(t.Params))...) // it only has to return
		}
	})
}
