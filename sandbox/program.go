package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/tetratelabs/wazero"

	"github.com/bridle/bridle/sandbox/internal/cache"
	"github.com/bridle/bridle/sandbox/internal/call"
	"github.com/bridle/bridle/sandbox/internal/meter"
	"github.com/bridle/bridle/sandbox/internal/native"
	"github.com/bridle/bridle/sandbox/internal/plugin"
)

// A program is a module that has been metered and compiled for one of the two
// runtimes.
type program struct {
	info   meter.Info
	native *native.Program
	plugin *plugin.Program
}

// toolchain identifies all that a cache entry depends on, beside its module.
var toolchain = sync.OnceValue(func() string {
	parts := []string{meter.Version(), plugin.Version(), cache.Layout, runtime.GOOS, runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if dep.Path == "github.com/tetratelabs/wazero" || dep.Path == "github.com/extism/go-sdk" {
				parts = append(parts, dep.Version)
			}
		}
	}
	return fmt.Sprintln(parts)
})

func (id identity) entry(cacheDir string) cache.Entry {
	return cache.At(cacheDir, fmt.Sprint(toolchain(), id))
}

// prepare takes a program from the cache, or else makes it and puts it there.
func prepare(opts Options, spec Spec, id identity) (*program, error) {
	entry := id.entry(opts.CacheDir)
	if opts.CacheDir != "" {
		if metered, info, ok := entry.Read(); ok {
			if p, err := compile(metered, info, entry.Dir(), native.CachedOnly); err == nil {
				return p, nil
			}
		}
	}
	// wazero's workers are out of reach of a recover, so a stranger's module
	// is compiled on this goroutine alone.
	wasm, workers := spec.Wasm, 1
	if spec.Embedded {
		unpacked, err := zstd.DecodeTo(nil, wasm)
		if err != nil {
			return nil, fmt.Errorf("the embedded module does not unpack: %w", err)
		}
		wasm, workers = unpacked, runtime.GOMAXPROCS(0)
	}
	metered, info, err := inspect(wasm)
	if err != nil {
		return nil, err
	}
	if opts.OnCompile != nil {
		opts.OnCompile(spec.Name)
	}
	var p *program
	if opts.CacheDir != "" && entry.Write(info, func(dir string) (kept []byte, err error) {
		p, err = compile(metered, info, dir, workers)
		if err != nil || p.native == nil {
			return metered, err
		}
		return hollowOut(metered, info, dir)
	}) {
		return p, nil
	}
	return compile(metered, info, "", workers)
}

// hollowOut returns the module to keep beside the compiled code in dir.
//
// wazero validates a module before it looks in its cache, which is half of a
// warm start. So the code is filed under the name of a module without bodies,
// and later processes load that one. They load it with [native.CachedOnly], so that
// wazero fails if it misses the file, and does not compile the empty bodies.
func hollowOut(metered []byte, info meter.Info, dir string) ([]byte, error) {
	files := func() []string {
		names, _ := fs.Glob(os.DirFS(dir), "*/*")
		return names
	}
	code := files()
	if len(code) != 1 { // wazero interprets on this platform
		return metered, nil
	}
	hollow := meter.Hollow(metered)
	if _, err := compile(hollow, info, dir, 1); err != nil {
		return nil, err
	}
	for _, name := range files() {
		if name != code[0] {
			return hollow, os.Rename(filepath.Join(dir, code[0]), filepath.Join(dir, name))
		}
	}
	return metered, nil
}

// inspect refuses a module, or returns it metered.
func inspect(wasm []byte) ([]byte, meter.Info, error) {
	module, err := meter.Parse(wasm)
	if err != nil {
		return nil, meter.Info{}, err
	}
	funcs, err := link(module.Info)
	if err != nil {
		return nil, meter.Info{}, err
	}
	metered, err := module.Rewrite(func(imp meter.Import) bool {
		return slices.ContainsFunc(funcs, func(f call.Func) bool { return f.Module == imp.Module && f.Name == imp.Name })
	})
	return metered, module.Info, err
}

func link(info meter.Info) ([]call.Func, error) {
	if plugin.Is(info) {
		return plugin.Link(info)
	}
	return native.Link(info)
}

// compile compiles a metered module, with wazero's cache in codeDir unless that is "".
func compile(metered []byte, info meter.Info, codeDir string, workers int) (p *program, err error) {
	defer func() {
		if r := recover(); r != nil {
			p, err = nil, fmt.Errorf("the compiler failed on this module: %v", r)
		}
	}()
	funcs, err := link(info)
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	p = &program{info: info}
	if codeDir != "" {
		files, err := wazero.NewCompilationCacheWithDir(codeDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(files)
	}
	if plugin.Is(info) {
		p.plugin, err = plugin.Compile(config, metered, funcs)
	} else {
		p.native, err = native.Compile(config, metered, info, funcs, workers)
	}
	if err != nil {
		return nil, fmt.Errorf("the module is not valid: %w", err)
	}
	return p, nil
}
