package foreigncmd

import (
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

func TestAPanicInTheHookCommandBlocks(t *testing.T) {
	var stdout, stderr strings.Builder
	a := &Hook{App: &app.App{Stdout: &render.Printer{To: &stdout}, Stderr: &render.Printer{To: &stderr}}, name: "claude-code", timeout: time.Minute}
	a.input = func() ([]byte, error) {
		a.input = func() ([]byte, error) { return []byte(`{"hook_event_name":"PreToolUse"}`), nil }
		panic("out of order")
	}
	status := a.Answer(t.Context(), a.runHook(t.Context()))
	if status != hookBlocks || stdout.Len() > 0 || !strings.Contains(stderr.String(), "a fault in Bridle: out of order") {
		t.Errorf("got status %d, %q and %q", status, &stdout, &stderr)
	}
}
