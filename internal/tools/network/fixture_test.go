package network

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/wiretest"
	"github.com/bridle/bridle/internal/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tester is what the tests of package testing and of package rapid share.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// fixture is a network with a real gate. Its proxies listen on the machine's loopback, with a password, as on macOS.
type fixture struct {
	*Network
	rules atomic.Pointer[rule.Set]
	// hook and person may be nil.
	hook   func(abi.Effect) abi.Decision
	person func(context.Context, gate.Question) event.Outcome
	// calls holds the callers of those in the journal.
	calls wiretest.Log[string]
}

func setup(t *testing.T, rules ...string) *fixture {
	f := &fixture{Network: &Network{Shell: recipe.Shell{Network: recipe.NetworkByRules}, Workspace: workspace.Workspace{Root: "/no/such/workspace", Temp: t.TempDir()}}}
	f.setRules(t, rules...)
	f.NewGate = f.newGate
	f.shared = &space{ports: map[netip.AddrPort]bool{}}
	f.shared.life, f.shared.end = context.WithCancel(context.Background())
	closeNetwork := f.Feature().Close
	t.Cleanup(func() { must(t, closeNetwork()) })
	return f
}

// parse reads rules such as "deny http(example.test)".
func parse(t tester, lines ...string) (rules []rule.Rule) {
	for _, line := range lines {
		word, text, _ := strings.Cut(line, " ")
		var verdict event.Verdict
		must(t, verdict.UnmarshalText([]byte(word)))
		r, err := rule.Parse(text, verdict, "test")
		must(t, err)
		rules = append(rules, r)
	}
	return rules
}

func (f *fixture) setRules(t tester, lines ...string) {
	f.rules.Store(rule.NewSet(f.Workspace, rule.WorkspaceWrite, false, parse(t, lines...)))
}

func (f *fixture) newGate() gate.Gate {
	state := new(fold.State)
	log := journal.Scratch(func(e event.Event) {
		state.Apply(e)
		if call, ok := e.Data.(event.ToolCall); ok {
			f.calls.Add(call.Caller)
		}
	})
	guard := hook.Hook{Name: "guard", Events: []abi.Event{abi.PreToolUse}, Call: func(_ context.Context, h abi.Hook) (abi.Decision, []event.GuestState, error) {
		if f.hook == nil {
			return abi.Continue(), nil, nil
		}
		return f.hook(h.Effects[0]), nil, nil
	}}
	approve := func(ctx context.Context, q gate.Question) (event.Approval, error) {
		if f.person == nil {
			return event.Approval{}, nil
		}
		return event.Approval{Outcome: f.person(ctx, q)}, nil
	}
	return gate.Gate{Rules: f.rules.Load, Hooks: hook.NewChain([]hook.Hook{guard}, log, state), Approvers: []gate.Approver{approve}, Budget: func() error { return nil }, Log: log}
}

// attach returns the link of a process for which a call waits, until done is called.
func (f *fixture) attach(t tester) (_ *Link, done func()) {
	l := f.Attach(t.Context(), Process{Caller: "shell", Command: "a command"})
	must(t, l.Fault)
	l.During(t.Context())
	return l, l.Close
}

func listen(t tester) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func dial(t tester, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func dialProxy(t tester, l *Link) net.Conn { return dial(t, fmt.Sprint("127.0.0.1:", l.ProxyPort)) }

// login returns the header with which a client of a link's proxy logs in.
func login(l *Link) string {
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("u:"+l.proxy.Password)) + "\r\n"
}
