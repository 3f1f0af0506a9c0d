package rule_test

import (
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func TestNothingAllowsAnEffectOfAnUnknownKind(t *testing.T) {
	everything := []rule.Rule{{Verdict: event.Allow, Tool: "*"}}
	for _, preset := range []rule.Preset{rule.ReadOnly, rule.WorkspaceWrite, rule.DangerFullAccess} {
		rules := rule.NewSet(workspace.Workspace{Root: t.TempDir()}, preset, false, everything)
		for kind, want := range map[abi.EffectKind]event.Verdict{abi.Read: event.Allow, "print": event.Deny, "": event.Deny} {
			if got := rules.Judge("tool", []abi.Effect{{Kind: abi.Read, Path: "a"}, {Kind: kind, Path: "a"}}); got.Verdict != want {
				t.Errorf("%s, %q: got %s", preset, kind, got)
			}
		}
	}
}
