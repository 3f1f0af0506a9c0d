package shell

import (
	"testing"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Otherwise, a kill of the group can miss it. A group from outside has the number 0 in there.
func TestTheSandboxsFirstProcessStaysInTheGroup(t *testing.T) {
	got := run(t, Options{}, sandboxed(t, rule.WorkspaceWrite), `read -r _ _ _ _ group _ < /proc/1/stat; echo "group $group."`)
	expect(t, got, false, "group 0.")
}

func TestTheLauncherLeavesNoTrace(t *testing.T) {
	t.Setenv("odd.name", "kept")
	expect(t, run(t, Options{}, newRules(t, rule.DangerFullAccess, false), "env"), false, "odd.name=kept")
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		expect(t, run(t, Options{}, rules, "readlink /proc/self/fd/0"), false, "/dev/null")
	})
}

// BenchmarkConfinedCommand gives the whole cost of a call that does nothing.
func BenchmarkConfinedCommand(b *testing.B) {
	root := b.TempDir()
	w, err := workspace.At(root, root)
	if err != nil || confine.Probe(b.Context()) != nil {
		b.Skip("this needs a working bubblewrap")
	}
	plan, err := newShell(Options{}).plan(rule.NewSet(w, rule.WorkspaceWrite, false, nil), arguments{Command: "true"})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if got := plan.Run(b.Context()); got.IsError {
			b.Fatal(got.Content)
		}
	}
}
