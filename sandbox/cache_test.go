package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/bridle/bridle/sandbox"
	"github.com/bridle/bridle/sandbox/internal/wasmtest"
)

// overreach fails only in a module that has been metered.
const overreach = "i32.const -1 memory.grow drop"

// compiles loads and calls a guest on a new engine, as a new process would,
// and reports whether that had to compile it.
func compiles(t *testing.T, cacheDir string, wasm []byte) (compiled bool) {
	t.Helper()
	e := sandbox.NewEngine(sandbox.Options{CacheDir: cacheDir, OnCompile: func(name string) { compiled = name == "rogue" }})
	defer e.Close()
	m, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: wasm})
	if err != nil {
		t.Error(err)
		return compiled
	}
	if reply, err := m.Call(t.Context(), []byte(benign), sandbox.Host{}); string(reply) != "fine" {
		t.Errorf("reply = %q, %v", reply, err)
	}
	if _, err := m.Call(t.Context(), []byte(attack), sandbox.Host{}); !errors.As(err, new(*sandbox.LimitError)) {
		t.Errorf("the meter let it overreach: %v", err)
	}
	return compiled
}

func TestAnEmbeddedModule(t *testing.T) {
	wasm, dir := rogue(overreach).Bytes(), t.TempDir()
	packed := zstd.EncodeTo(nil, wasm)
	for _, wantCompiled := range []bool{true, false} {
		compiled := false
		e := sandbox.NewEngine(sandbox.Options{CacheDir: dir, OnCompile: func(string) { compiled = true }})
		defer e.Close()
		// A stranger's copy of the same bytes neither gains from the bundle nor spoils it.
		_, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: packed})
		wantError(t, err, "not a WebAssembly binary")
		m, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: packed, Embedded: true})
		if err != nil || compiled != wantCompiled {
			t.Fatalf("compiled = %v, %v; want %v", compiled, err, wantCompiled)
		}
		wantReply(t, m, benign, "fine")
		_, err = m.Call(t.Context(), []byte(attack), sandbox.Host{})
		wantLimit(t, err, "memory")
	}
	_, err := tryLoad(t.Context(), engine, sandbox.Spec{Wasm: wasm, Embedded: true})
	wantError(t, err, "does not unpack")
}

func cacheFiles(t *testing.T, dir string) (files []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("the cache has %d files: %v", len(files), err)
	}
	return files
}

func TestTheCacheHealsItself(t *testing.T) {
	flip := func(at func(size int) int) func(string) error {
		return func(path string) error {
			content, _ := os.ReadFile(path)
			content[at(len(content))] ^= 0x40
			return os.WriteFile(path, content, 0o600)
		}
	}
	damages := map[string]func(path string) error{
		"removed":            os.Remove,
		"emptied":            func(path string) error { return os.Truncate(path, 0) },
		"changed near start": flip(func(size int) int { return min(24, size-1) }),
		"changed midway":     flip(func(size int) int { return size / 2 }),
	}
	for name, wasm := range map[string][]byte{"native": rogue(overreach).Bytes(), "Extism": roguePlugin(overreach).Bytes()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "not", "there", "yet")
			if !compiles(t, dir, wasm) || compiles(t, dir, wasm) {
				t.Fatal("want one compilation, and then none")
			}
			for _, file := range cacheFiles(t, dir) {
				for how, damage := range damages {
					if err := damage(file); err != nil {
						t.Fatal(err)
					}
					if !compiles(t, dir, wasm) || compiles(t, dir, wasm) {
						t.Errorf("%s %s: want one compilation, and then none", filepath.Base(file), how)
					}
				}
			}
		})
	}
}

// The entry's checksum leaves the middle of a large file of code to wazero's.
func TestDamageToLargeCodeIsNoticed(t *testing.T) {
	var filler []wasmtest.Func
	for i := range 400 {
		filler = append(filler, wasmtest.Func{Name: fmt.Sprint("f", i), Type: "i:", Code: strings.Repeat("local.get 0 i32.load local.set 0 ", 200)})
	}
	dir, wasm := t.TempDir(), rogue(overreach, filler...).Bytes()
	compiles(t, dir, wasm)
	code := cacheFiles(t, dir)[3] // after the entry's own three
	for _, at := range []int{100, 1<<20 + 100, -65 << 10, -2} {
		content, err := os.ReadFile(code)
		if err != nil || len(content) < 3<<19 {
			t.Fatalf("the code has only %d bytes: %v", len(content), err)
		}
		content[(at+len(content))%len(content)] ^= 0x40
		if err := os.WriteFile(code, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if !compiles(t, dir, wasm) || compiles(t, dir, wasm) {
			t.Errorf("damage at %d: want one compilation, and then none", at)
		}
	}
}

func TestACacheThatCannotBeWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if !compiles(t, filepath.Join(file, "cache"), rogue(overreach).Bytes()) {
		t.Error("nothing was compiled")
	}
}

func TestEnginesShareACache(t *testing.T) {
	dir, wasm := t.TempDir(), rogue(overreach).Bytes()
	var engines sync.WaitGroup
	for range 6 {
		engines.Go(func() { compiles(t, dir, wasm) })
	}
	engines.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || compiles(t, dir, wasm) {
		t.Errorf("want one good entry, got %v", entries)
	}
}

func TestTheCacheDropsOnlyItsOwnOldEntries(t *testing.T) {
	dir, old := t.TempDir(), rogue(overreach).Bytes()
	compiles(t, dir, old)
	foreign := filepath.Join(dir, "notes")
	if err := os.WriteFile(foreign, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if err := os.Chtimes(filepath.Join(dir, entry.Name()), time.Time{}, time.Now().AddDate(-1, 0, 0)); err != nil {
			t.Fatal(err)
		}
	}
	compiles(t, dir, rogue(overreach+" "+overreach).Bytes())
	if _, err := os.Stat(foreign); err != nil || !compiles(t, dir, old) {
		t.Errorf("want the old entry gone and the other file kept (%v)", err)
	}
}

func TestLoadsShareOneCompilation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var count atomic.Int32
	proceed := make(chan struct{})
	e := sandbox.NewEngine(sandbox.Options{OnCompile: func(string) {
		count.Add(1)
		cancel()
		<-proceed
	}})
	defer e.Close()
	if _, err := tryLoad(ctx, e, sandbox.Spec{Wasm: rogue("").Bytes()}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Load returned %v", err)
	}
	var loads sync.WaitGroup
	for range 5 {
		loads.Go(func() {
			if _, err := tryLoad(t.Context(), e, sandbox.Spec{Wasm: rogue("").Bytes()}); err != nil {
				t.Error(err)
			}
		})
	}
	close(proceed)
	if loads.Wait(); count.Load() != 1 {
		t.Errorf("compiled %d times", count.Load())
	}
}
