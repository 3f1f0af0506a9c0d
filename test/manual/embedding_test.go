package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestTheEmbeddingPagesProgramRuns(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	ht.ShareCompiled(t, home)
	ht.WriteFiles(t, dir, map[string]string{
		"main.go":      snippets("go", read(t, "docs/reference/embedding.md"))[0],
		"harness.toml": `model.script = "replies.toml"`,
		"replies.toml": `reply = [{ expect = ["Say hello"], text = "Hello." }]`,
	})
	program := filepath.Join(dir, "agent.exe")
	build := exec.CommandContext(t.Context(), testenv.Need(t, "go"), "build", "-ldflags=-s -w", "-o", program, filepath.Join(dir, "main.go"))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("it does not build: %v\n%s", err, out)
	}
	run := exec.CommandContext(t.Context(), program)
	run.Dir, run.Env = dir, append(os.Environ(), "BRIDLE_HOME="+home)
	if out, err := run.CombinedOutput(); err != nil || string(out) != "Hello.\n" {
		t.Errorf("it printed %q, %v", out, err)
	}
}
