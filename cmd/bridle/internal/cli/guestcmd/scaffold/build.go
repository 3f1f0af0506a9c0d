package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const rustTarget = "wasm32-unknown-unknown"

// ErrNoSource says that a folder holds no guest's source.
var ErrNoSource = errors.New("it has no Go files, Cargo.toml or " + ScriptFile)

// Build builds the guest in a folder, and returns the path of the file that a
// recipe names. JavaScript needs no building. The compiler's messages go to log.
func Build(ctx context.Context, dir string, log io.Writer) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	has := func(pattern string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
			matched, _ := filepath.Match(pattern, e.Name()) // the patterns are well formed
			return matched
		})
	}
	switch {
	case has("Cargo.toml"):
		return filepath.Join(dir, WasmFile), buildRust(ctx, dir, log)
	case has("*.go"):
		return filepath.Join(dir, WasmFile), buildGo(ctx, dir, log)
	case has(ScriptFile):
		return filepath.Join(dir, ScriptFile), nil
	}
	return "", fmt.Errorf("%s: %w", dir, ErrNoSource)
}

func buildGo(ctx context.Context, dir string, log io.Writer) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", WasmFile)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, log, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if _, err := os.Stat(filepath.Join(dir, "sdk", "go.mod")); err == nil {
		cmd.Env = append(cmd.Env, "GOWORK=off") // a scaffold stands alone, also below a go.work
	}
	return explain(cmd.Run(), "go", "install Go from https://go.dev/dl")
}

func buildRust(ctx context.Context, dir string, log io.Writer) error {
	if libraries, err := wasmLibraries(ctx, dir); err == nil {
		if _, err := os.Stat(libraries); err != nil {
			return fmt.Errorf("this Rust cannot build Wasm; run: rustup target add %s", rustTarget)
		}
	}
	cmd := exec.CommandContext(ctx, "cargo", "build", "--release", "--target", rustTarget, "--message-format", "json-render-diagnostics")
	cmd.Dir, cmd.Stderr = dir, log
	messages, err := cmd.Output()
	if err != nil {
		return explain(err, "cargo", "install Rust from https://rustup.rs")
	}
	// Cargo says where it put each crate, and the folder's own comes last.
	var built string
	for line := range bytes.Lines(messages) {
		var artifact struct{ Filenames []string }
		_ = json.Unmarshal(line, &artifact) // other lines name no files
		if i := slices.IndexFunc(artifact.Filenames, func(name string) bool { return filepath.Ext(name) == ".wasm" }); i >= 0 {
			built = artifact.Filenames[i]
		}
	}
	if built == "" {
		return errors.New(`cargo made no .wasm file; under [lib] in Cargo.toml, set crate-type = ["cdylib"]`)
	}
	wasm, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, WasmFile), wasm, 0o666)
}

// wasmLibraries returns the folder in which Rust would have its libraries for Wasm.
func wasmLibraries(ctx context.Context, dir string) (string, error) {
	cmd := exec.CommandContext(ctx, "rustc", "--print", "target-libdir", "--target", rustTarget)
	cmd.Dir = dir
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

func explain(err error, compiler, install string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s is not on the PATH; %s, or write the guest in JavaScript, which needs no compiler", compiler, install)
	}
	return fmt.Errorf("%s build failed: %w", compiler, err)
}
