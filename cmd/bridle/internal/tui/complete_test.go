package tui

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/workspace"
)

func TestKeywordsComeFromACommandsUsage(t *testing.T) {
	for usage, want := range map[string][]string{
		"[PRESET | allow RULE]": {"read-only", "workspace-write", "danger-full-access", "allow"},
		"good|bad|clear [NOTE]": {"good", "bad", "clear"},
		"[TASK | off]":          {"off"},
		"TEXT":                  nil,
	} {
		commands := []host.Command{{Name: "other", Usage: "never"}, {Name: "x", Usage: usage}}
		if got := keywords(commands, "/x "); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", usage, got, want)
		}
	}
}

func TestAGitignoreCountsHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{".gitignore": "\xff\xfea\x00\n\x00", "a": "", "b": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	w, err := workspace.At(dir, dir)
	if err != nil {
		t.Fatal(err)
	}
	if got := listFiles(w); !slices.Equal(got, []string{"b", ".gitignore"}) {
		t.Errorf("@ offers %q", got)
	}
}
