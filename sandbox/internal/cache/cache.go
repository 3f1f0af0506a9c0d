// Package cache keeps metered and compiled modules on disk.
//
// An entry is a folder that is filled under a temporary name and then renamed,
// so that other processes see all of it or none. One checksum covers every
// file in it, except for the middle of a large file of machine code, for which wazero
// has a checksum of its own. No failure is an error: the cost of a cache that does not
// work is compiling again.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/sandbox/internal/meter"
)

// Layout changes whenever the files of an entry do.
const Layout = "3"

const (
	prefix   = "guest-"
	wasmFile = "metered.wasm"
	infoFile = "info.json"
	sumFile  = "checksum"

	maxUnused = 30 * 24 * time.Hour

	// Between this much of the start and the end of wazero's file lies only machine
	// code, which a start should not read twice. The start holds 8 bytes for each
	// function, and the meter admits about 111,000 of those.
	codeHead, codeTail = 1 << 20, 64 << 10
)

// Entry is the place of one module in a cache.
type Entry struct{ dir string }

// At returns the entry for a key in a cache's folder.
func At(root, key string) Entry {
	sum := sha256.Sum256([]byte(key))
	return Entry{filepath.Join(root, prefix+hex.EncodeToString(sum[:]))}
}

// Dir returns the folder, in which the runtime may keep files of its own.
func (e Entry) Dir() string { return e.dir }

// Read returns the entry's module, unless it is missing or damaged.
func (e Entry) Read() (wasm []byte, info meter.Info, ok bool) {
	want, err := os.ReadFile(filepath.Join(e.dir, sumFile))
	if err != nil {
		return nil, info, false
	}
	intact := make(chan bool, 1)
	go func() {
		got, err := e.checksum()
		intact <- err == nil && bytes.Equal(got, want)
	}()
	wasm, err = os.ReadFile(filepath.Join(e.dir, wasmFile))
	if !<-intact || err != nil {
		return nil, info, false
	}
	text, err := os.ReadFile(filepath.Join(e.dir, infoFile))
	if err != nil || json.Unmarshal(text, &info) != nil {
		return nil, info, false
	}
	now := time.Now()
	_ = os.Chtimes(e.dir, now, now) // at worst, it is pruned while still in use
	return wasm, info, true
}

// Write replaces the entry with the module that compile returns, and the files
// that it leaves in a folder. It reports whether compile ran and succeeded.
func (e Entry) Write(info meter.Info, compile func(dir string) (wasm []byte, err error)) bool {
	root := filepath.Dir(e.dir)
	if os.MkdirAll(root, 0o700) != nil {
		return false
	}
	prune(root)
	dir, err := os.MkdirTemp(root, prefix+"draft-")
	if err != nil {
		return false
	}
	defer os.RemoveAll(dir)
	wasm, err := compile(dir)
	if err != nil {
		return false
	}
	if (Entry{dir}).seal(wasm, info) == nil && os.Rename(dir, e.dir) != nil {
		// What is in the way is damaged, or another process was quicker.
		_ = os.RemoveAll(e.dir)
		_ = os.Rename(dir, e.dir)
	}
	return true
}

func (e Entry) seal(wasm []byte, info meter.Info) error {
	text, err := json.Marshal(info)
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{wasmFile: wasm, infoFile: text} {
		if err := os.WriteFile(filepath.Join(e.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	sum, err := e.checksum()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(e.dir, sumFile), sum, 0o600)
}

func (e Entry) checksum() ([]byte, error) {
	sum, buffer := crc32.NewIEEE(), make([]byte, 64<<10)
	err := fs.WalkDir(os.DirFS(e.dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || path == sumFile {
			return err
		}
		f, err := os.Open(filepath.Join(e.dir, path))
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		fmt.Fprintln(sum, path, info.Size())
		var content io.Reader = f
		if path != wasmFile && path != infoFile && info.Size() > codeHead+codeTail {
			content = io.MultiReader(io.LimitReader(f, codeHead), io.NewSectionReader(f, info.Size()-codeTail, codeTail))
		}
		_, err = io.CopyBuffer(sum, struct{ io.Reader }{content}, buffer)
		return err
	})
	return fmt.Appendf(nil, "%08x\n", sum.Sum32()), err
}

// prune removes entries and abandoned drafts that have long been unused.
func prune(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > maxUnused {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}
