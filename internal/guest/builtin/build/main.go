// Command build compiles the modules that package builtin embeds. With -check
// it writes nothing, and fails if one of them is stale.
//
// The same source and the same release of Go give the same bytes anywhere.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const root = "github.com/bridle/bridle/"

var modules = []struct{ file, pkg string }{
	{"guests.wasm.zst", root + "internal/guest/builtin/module"},
	{"javascript.wasm.zst", root + "guests/sdk/js/internal/engine"},
}

func main() {
	check := flag.Bool("check", false, "fail if a module is stale, instead of rebuilding it")
	flag.Parse()
	if err := run(*check); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(check bool) error {
	folder, err := goCommand("list", "-e", "-f", "{{.Dir}}", root+"internal/guest/builtin")
	if err != nil {
		return err
	}
	for _, module := range modules {
		wasm, err := compile(module.pkg)
		if err != nil {
			return err
		}
		file := filepath.Join(folder, module.file)
		if holds(file, wasm) {
			continue
		}
		if check {
			return fmt.Errorf("%s is not what %s builds from the source: run `go generate ./internal/guest/builtin`", file, runtime.Version())
		}
		if err := store(file, wasm); err != nil {
			return err
		}
	}
	return nil
}

func compile(pkg string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "bridle-guests")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "guest.wasm")
	if _, err := goCommand("build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", out, pkg); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

// goCommand runs go for Wasm, without the settings that would change its output.
func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOWASM=", "GOWORK=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// holds compares unpacked bytes, so that a new compressor makes nothing stale.
func holds(file string, wasm []byte) bool {
	compressed, err := os.ReadFile(file)
	if err != nil {
		return false
	}
	stored, err := zstd.DecodeTo(nil, compressed)
	return err == nil && bytes.Equal(stored, wasm)
}

func store(file string, wasm []byte) error {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	defer encoder.Close()
	return os.WriteFile(file, encoder.EncodeAll(wasm, nil), 0o644)
}
