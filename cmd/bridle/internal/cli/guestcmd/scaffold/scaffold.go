// Package scaffold writes the source of a new guest, and builds a guest's folder.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/bridle/bridle"
	"github.com/bridle/bridle/abi"
)

// templates has a folder for each language. In a template's name, KIND stands
// for the kind of guest.
//
//go:embed templates
var templates embed.FS

// Kind is a kind of guest, as its example shows it.
type Kind struct {
	Name string
	// Example says what the new guest does, and Message is one to try it with.
	Example, Message string
	// Stub answers the request that the example makes, as "guest call" takes it.
	Stub  string
	Needs abi.Grants
}

// Kinds are the kinds of guest.
var Kinds = []Kind{
	{
		Name: "hook", Example: "blocks writes to lock files",
		Message: `{"kind":"hook","event":"pre_tool_use","tool":"write","effects":[{"kind":"write","path":"yarn.lock"}]}`,
	},
	{
		Name: "context", Example: "gives the model the workspace's NOTES.md",
		Message: `{"kind":"context","query":"fix the build"}`, Stub: `read="Use make."`, Needs: abi.Grants{Read: []string{"NOTES.md"}},
	},
	{
		Name: "tool", Example: "counts the words in a text",
		Message: `{"kind":"tool","name":"count_words","args":{"text":"one two three"}}`,
	},
}

// Language is a language that guests are written in.
type Language struct {
	Name string
	// Main is the file to edit, and Module the one that a recipe names.
	Main, Module string
	// Test is the command that tests the guest, in its folder.
	Test string

	// files maps the scaffold's own files to their templates.
	files map[string]string
	// sdk maps places in the scaffold to files and folders of [bridle.Files].
	sdk map[string]string
}

// The files that a recipe names in a guest's folder.
const (
	WasmFile   = "guest.wasm"
	ScriptFile = "guest.js"
)

// Languages are those that have an SDK.
var Languages = []Language{
	{
		Name: "go", Main: "main.go", Module: WasmFile, Test: "go test",
		files: map[string]string{"main.go": "KIND.go", "main_test.go": "KIND_test.go", "go.mod": "go.mod", "sdk/go.mod": "sdk.mod"},
		sdk:   map[string]string{"sdk/LICENSE": "LICENSE", "sdk/abi": "abi", "sdk/guests/sdk": "guests/sdk"},
	},
	{
		Name: "rust", Main: "src/lib.rs", Module: WasmFile, Test: "cargo test",
		files: map[string]string{"src/lib.rs": "KIND.rs", "Cargo.toml": "Cargo.toml", ".gitignore": "gitignore"},
		sdk:   map[string]string{"sdk/LICENSE": "LICENSE", "sdk": "guests/sdk/rust"},
	},
	{
		Name: "js", Main: ScriptFile, Module: ScriptFile, Test: "node --test",
		files: map[string]string{ScriptFile: "KIND.js", "guest.test.mjs": "KIND.test.mjs"},
		sdk:   map[string]string{"bridle.d.ts": "guests/sdk/js/bridle.d.ts"},
	},
}

// Write makes the folder dir, which must be empty if it exists, and fills it
// with a guest of the given name, its test and a copy of its SDK.
func Write(dir, name string, kind Kind, lang Language) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s: %w", dir, fs.ErrExist)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files := map[string][]byte{}
	for to, from := range lang.files {
		t, err := template.ParseFS(templates, path.Join("templates", lang.Name, strings.Replace(from, "KIND", kind.Name, 1)+".tmpl"))
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if err := t.Execute(&text, struct{ Name, Package string }{name, "guest-" + strings.ToLower(name)}); err != nil {
			return err
		}
		files[to] = text.Bytes()
	}
	for to, from := range lang.sdk {
		if err := collect(files, to, from); err != nil {
			return err
		}
	}
	for name, data := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// collect adds a file or folder of an SDK, without its tests and without the
// other languages' SDKs that lie inside it.
func collect(files map[string][]byte, to, from string) error {
	return fs.WalkDir(bridle.Files(), from, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != from && slices.Contains([]string{"rust", "js", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasSuffix(name, "_test.go"):
			files[to+strings.TrimPrefix(name, from)], err = fs.ReadFile(bridle.Files(), name)
		}
		return err
	})
}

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
