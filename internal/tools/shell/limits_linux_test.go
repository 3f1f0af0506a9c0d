package shell

import (
	"errors"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/network"
)

func TestARunawayCommandIsToldWhichKeyToRaise(t *testing.T) {
	everyWay(t, func(t *testing.T, rules *rule.Set) {
		got := run(t, Options{Limits: process.Limits{Processes: 8}}, rules, "echo began; for n in $(seq 12); do sleep 20 & done; wait")
		expect(t, got, true, "began", "more than 8 processes", "[shell]", "limits = { processes = 16 }")
	})
}

func TestABanOnSocketsIsExplained(t *testing.T) {
	c := command{rules: newRules(t, rule.WorkspaceWrite, false), link: new(network.Link), sandbox: &confine.Sandbox{SocketBan: errors.New("an old kernel")}}
	if got := c.limitHint("Error: listen EPERM: operation not permitted /tmp/tsx-0/9.pipe"); !strings.Contains(got, "no Unix socket, not even its own (an old kernel)") {
		t.Errorf("got %q", got)
	}
}
