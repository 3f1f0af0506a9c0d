package instructions_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/context-providers/instructions"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

func workspace(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// provide returns each item that has text as "ID: text", and the log.
func provide(t *testing.T, config sdk.Config, files fs.FS, request abi.ContextRequest) (got, log []string) {
	t.Helper()
	guest, err := instructions.New(config)
	if err != nil {
		t.Fatal(err)
	}
	stub := sdktest.Stub{Files: files}
	items, err := guest.Provide(stub.Host(), request)
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range items {
		if item.Text != "" {
			got = append(got, item.ID+": "+item.Text)
		}
	}
	return got, stub.Log
}

func TestEachFolderOnTheWayGivesOneFile(t *testing.T) {
	files := workspace(map[string]string{
		"AGENTS.md": "root\r\nrules\r\n", "CLAUDE.md": "loses",
		"a/CLAUDE.md":   "a",
		"a/b/AGENTS.md": "\n", "a/b/CLAUDE.md": "b",
		"a/b/c/AGENTS.md": "not touched",
		"x/AGENTS.md":     "root\nrules", "x/y/AGENTS.md": "y",
	})
	got, log := provide(t, "", files, abi.ContextRequest{Folder: "a/b", Touched: []string{"x/y/z", "a", "."}})
	want := []string{"AGENTS.md: root\nrules", "a/CLAUDE.md: a", "a/b/CLAUDE.md: b", "x/y/AGENTS.md: y"}
	if !slices.Equal(got, want) || log != nil {
		t.Errorf("got %q and the log %q, want %q", got, log, want)
	}
}

func TestTheFarthestIsCutFirst(t *testing.T) {
	files := workspace(map[string]string{"AGENTS.md": "root", "a/AGENTS.md": "ééééé", "a/b/AGENTS.md": "nearest"})
	got, log := provide(t, `{"max_bytes":12}`, files, abi.ContextRequest{Folder: "a/b"})
	want := []string{
		"AGENTS.md: [Cut to fit: 0 of 4 bytes are shown. Read AGENTS.md for the rest.]",
		"a/AGENTS.md: éé\n\n[Cut to fit: 4 of 10 bytes are shown. Read a/AGENTS.md for the rest.]",
		"a/b/AGENTS.md: nearest",
	}
	if !slices.Equal(got, want) || len(log) != 2 {
		t.Errorf("got %q and the log %q, want %q", got, log, want)
	}
}

func TestAnUnreadableFileIsLoggedAndSkipped(t *testing.T) {
	files := workspace(map[string]string{"AGENTS.md/is-a-folder": "", "a/AGENTS.md": "a"})
	got, log := provide(t, "", files, abi.ContextRequest{Folder: "a"})
	if !slices.Equal(got, []string{"a/AGENTS.md: a"}) || len(log) != 1 || !strings.HasPrefix(log[0], "AGENTS.md was skipped") {
		t.Errorf("got %q and the log %q", got, log)
	}
}

func TestAFileWithNULBytesIsLoggedAndSkipped(t *testing.T) {
	files := workspace(map[string]string{"AGENTS.md": "k\x00e\x00y\x00", "CLAUDE.md": "text"})
	got, log := provide(t, "", files, abi.ContextRequest{})
	if !slices.Equal(got, []string{"CLAUDE.md: text"}) || len(log) != 1 || !strings.HasPrefix(log[0], "AGENTS.md was skipped: it has NUL") {
		t.Errorf("got %q and the log %q", got, log)
	}
}
