//go:build unix

package mcp_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestAnImageIsKeptUnlessAHookStepsIn(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, hosttest.Setup{
		Recipe: allowAll + entry("s", newWitness(t).command("server")) + hosttest.Guest("censor", "grants = { rewrite = true }"),
		Components: map[string]host.Component{"censor": hosttest.On(abi.PreToolResult, func(_ context.Context, e abi.Hook) (abi.Decision, error) {
			switch {
			case strings.HasPrefix(e.Text, "blocked"):
				return abi.Block("no"), nil
			case strings.HasPrefix(e.Text, "rewritten"):
				return abi.RewriteText("nothing to see"), nil
			}
			return abi.Continue(), nil
		})},
	})
	for fate, kept := range map[string]bool{"blocked": false, "rewritten": false, "passed": true} {
		image := "GIF89a that is " + fate
		result := r.call("mcp__s__result", fmt.Sprintf(`{"content":[{"type":"text","text":%q},{"type":"image","mimeType":"image/gif","data":%q}]}`,
			fate, base64.StdEncoding.EncodeToString([]byte(image))))
		same(t, len(result.Blobs) == 1, kept)
		same(t, len(testenv.FilesWith(t, r.Options.DataDir, image)) > 0, kept)
		if kept {
			same(t, result.Blobs[0].SHA256, event.NewBlob("", []byte(image)).SHA256)
			same(t, result.Content, "passed\n[image, image/gif, 21 B, not shown: only text can be read here]")
			hosttest.Lacks(t, r.Sent(), result.Blobs[0].SHA256)
		}
	}
}
