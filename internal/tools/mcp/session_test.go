//go:build unix

package mcp_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAddAndRemoveAServer(t *testing.T) {
	t.Parallel()
	w, r := newWitness(t), newRig(t, "")
	server := host.MCPServer{Name: "s", Command: w.command("server", "${HOME}"), Env: map[string]string{"KEY": "a${PATH}b", "EMPTY": ""}}
	check(t, r.session.AddMCPServer(t.Context(), server))
	r.works("mcp__s__env", "{}", "KEY=a${PATH}b\n", "EMPTY=\n", "BRIDLE_AGENT=1\n", "\n${HOME}\n")
	refused(t, r.session.AddMCPServer(t.Context(), server), `already an MCP server "s"`)

	check(t, r.session.RemoveMCPServer("s"))
	w.await("gone")
	same(t, len(r.offered()), 0)
	refused(t, r.session.RemoveMCPServer("s"), `no MCP server "s"`)

	check(t, r.session.AddMCPServer(t.Context(), server))
	check(t, r.session.Close())
	w.await("gone")
	same(t, errors.Is(r.session.AddMCPServer(t.Context(), server), host.ErrClosed), true)
	same(t, errors.Is(r.session.RemoveMCPServer("s"), host.ErrClosed), true)
}

func TestARunningTurnKeepsItsServers(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("old", w.command("server")))
	first := hosttest.Use("mcp__old__echo", "{}", "mcp__new__last", "{}")
	first.Before = func() {
		if err := errors.Join(r.session.RemoveMCPServer("old"), r.session.AddMCPServer(t.Context(), host.MCPServer{Name: "new", Command: w.command("paged")})); err != nil {
			t.Error(err)
		}
	}
	check(t, r.turn(t.Context(), first))
	results := hosttest.All[event.ToolResult](r.World, r.session)
	same(t, results[0].Content, "echo {}")
	same(t, results[1].Status, event.Refused)
	w.await("gone")
	same(t, slices.Contains(r.offered(), "old__echo"), false)
	r.works("mcp__new__last", "{}")
}

func TestAServerThatCannotBeAddedLeavesNothing(t *testing.T) {
	t.Parallel()
	w, r := newWitness(t), newRig(t, "")
	for want, server := range map[string]host.MCPServer{
		"cannot name an MCP server": {Name: "a b", Command: w.command("server")},
		"needs either command":      {Name: "s"},
		"cannot be negative":        {Name: "s", Command: w.command("server"), Timeout: -1},
		"the key ${KEY} is wrong":   {Name: "s", Command: w.command("broken"), Env: map[string]string{"KEY": "literal-token"}},
	} {
		refused(t, r.session.AddMCPServer(t.Context(), server), want)
	}
	w.await("gone")

	ctx, cancel := context.WithCancel(t.Context())
	added := make(chan error)
	go func() { added <- r.session.AddMCPServer(ctx, host.MCPServer{Name: "s", Command: w.command("mute")}) }()
	w.await("mute")
	cancel()
	same(t, errors.Is(<-added, context.Canceled), true)
	w.await("gone")
	same(t, len(r.offered()), 0)
	same(t, r.notices(), "")
}
