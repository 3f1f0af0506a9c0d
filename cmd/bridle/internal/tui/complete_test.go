package tui

import (
	"slices"
	"testing"

	"github.com/bridle/bridle/host"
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
