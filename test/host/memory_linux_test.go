package host_test

import (
	"path/filepath"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAConfinedCommandCannotReachTheMemory(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['read', 'write']"})
	m := openTerminal(t, w)
	memorize(t, m.Memory(), "a hidden fact")
	// A path in a file is one that the rules cannot know.
	ht.WriteFiles(t, w.Workspace, texts{"try.sh": `cd "` + filepath.Join(w.Options.DataDir, "journal") + `"; cat memory.db; echo damage >memory.db; echo tried`})
	got := callTool(t, m.Session, "shell", shellArgs("sh try.sh", false)).Content
	ht.Contains(t, got, "tried")
	ht.Lacks(t, got, "hidden fact")
	equal(t, "the memory", remembered(t, m.Memory()), "active by application: a hidden fact")
}
