// Package network gives a session's confined commands, jobs and MCP servers their network,
// and takes each connection that they make to the gate. docs/reference/network.md describes it.
//
// [Network.Attach] gives one process a [Link]: a loopback to run on, a proxy of its own
// there, and the variables that name it. guard.go judges what that proxy is asked for.
package network

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Network is one session's. It is safe for concurrent use.
type Network struct {
	// Shell is the recipe's table.
	Shell     recipe.Shell
	Workspace workspace.Workspace
	// NewGate returns a gate with the session's rules, hooks and approvers.
	NewGate func() gate.Gate
	// Expected, if set, reports whether confined commands are to be expected. Their loopback
	// takes some processes to make, and is then made while the model thinks.
	Expected func() bool

	// turn is the context of the latest turn. While that lasts, somebody may be there to ask.
	turn atomic.Pointer[context.Context]
	// asking lets one connection at a time be asked about.
	asking semaphore

	mu     sync.Mutex
	shared *space
	trust  trust
	// pool is what [Network.roots] returns.
	pool   *x509.CertPool
	closed bool
	// idle prepares the loopback when a step has lasted for a while.
	idle     *time.Timer
	prepared bool
}

// Feature must be closed after the features that start processes.
func (n *Network) Feature() feature.Feature {
	n.asking = make(semaphore, 1)
	return feature.Feature{Close: n.close, BeforeStep: func(ctx context.Context, _ *feature.Turn) error {
		n.turn.Store(&ctx)
		n.prepareSoon(ctx)
		return nil
	}}
}

// longStep is how long a step lasts before Bridle is taken to be waiting.
const longStep = 300 * time.Millisecond

// prepareSoon never waits, not even for a loopback that is being made.
func (n *Network) prepareSoon(turn context.Context) {
	if n.Expected == nil || n.Shell.Network != recipe.NetworkByRules || !n.Expected() || !n.mu.TryLock() {
		return
	}
	defer n.mu.Unlock()
	if n.idle != nil {
		n.idle.Stop()
	}
	n.idle = time.AfterFunc(longStep, func() { n.prepare(turn) })
}

// prepare makes the shared loopback, once. After a failure, the first command tries again and tells of its own.
func (n *Network) prepare(turn context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed || n.prepared || n.shared != nil || turn.Err() != nil {
		return
	}
	n.prepared = true
	ctx := context.WithoutCancel(turn)
	n.shared, _ = newSpace(ctx, n.Workspace.Root)
	if n.shared != nil {
		n.shared.mu.Lock()
		defer n.shared.mu.Unlock()
		_, _ = n.shared.freeDoor(ctx)
	}
}

func (n *Network) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	if n.shared == nil {
		return nil
	}
	return n.shared.close()
}

// Process describes one that is about to start, confined.
type Process struct {
	// Caller stands for it in the journal, and Command describes it to whoever is asked.
	Caller, Command string
	// Effects are a command's, by which it gets stand-ins for credentials. A server has none.
	Effects []abi.Effect
	// Lasting marks a job or a server, which later commands can reach on the session's loopback.
	Lasting bool
	// Grant, if set, must also accept each connection. Such a process gets a loopback of
	// its own, or it could use the proxy of another.
	Grant func([]abi.Effect) error
	// LooksInsideToo, if set, reports whether Grant must see each request of a connection.
	LooksInsideToo func(connection abi.Effect) bool
	// HostsLookedInside are the patterns of the hosts for which LooksInsideToo may hold.
	HostsLookedInside []string
	// Clock, if set, is paused while somebody is asked about a connection.
	Clock *process.Clock
}

// Link is one process's way to the network.
type Link struct {
	// Machine, Loopback and ProxyPort are for [confine.Options], and Env for the process.
	Machine   bool
	Loopback  *confine.Loopback
	ProxyPort int
	Env       []string
	// Fault says why it has no loopback or no proxy, although it should. It then has no network.
	Fault error

	network *Network
	space   *space
	guard   *guard
	proxy   *proxy.Proxy
	// life ends at Close, which waits for serving.
	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
}

// Attach returns a process's link, which must be closed once that has ended. That of a nil Network leads nowhere.
func (n *Network) Attach(ctx context.Context, p Process) *Link {
	l := &Link{network: n, guard: &guard{Process: p, network: n, withheld: map[string]string{}, answers: map[string]*answer{}}}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	l.guard.life = l.life
	if n == nil {
		return l
	}
	if n.Shell.Network == recipe.WholeNetwork && p.Grant == nil {
		l.Machine = true
		return l
	}
	l.guard.gate = n.NewGate()
	proxied := n.Shell.Network != recipe.NoNetwork
	l.space, l.Fault = n.spaceFor(ctx, p, proxied || p.Lasting)
	if l.space == nil {
		return l
	}
	l.Loopback = l.space.loopback
	if proxied {
		l.Fault = l.startProxy(ctx, p)
	}
	return l
}

// spaceFor returns the loopback that a process is to share, or nil. It makes one only if that is needed.
func (n *Network) spaceFor(ctx context.Context, p Process, needed bool) (_ *space, err error) {
	if p.Grant != nil {
		return newSpace(ctx, n.Workspace.Root)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, errors.New("the session is closed")
	case n.shared == nil && needed:
		n.shared, err = newSpace(ctx, n.Workspace.Root)
	}
	return n.shared, err
}

func (l *Link) startProxy(ctx context.Context, p Process) error {
	n := l.network
	rules := l.guard.gate.Rules()
	l.proxy = &proxy.Proxy{Guard: l.guard, Roots: n.roots}
	if l.Loopback == nil { // any program of the machine's can reach the port
		l.proxy.Password = rand.Text()
	}
	standIns := l.issueStandIns(p.Effects)
	hosts := append(rules.HostsLookedInside(), p.HostsLookedInside...)
	for _, c := range l.proxy.Credentials {
		hosts = append(hosts, rule.HostOf(c.Host))
	}
	trusting, err := n.trustFor(l.proxy, hosts)
	if err != nil {
		return err
	}
	address, err := l.space.attach(ctx, l, rules.LocalPorts())
	if err != nil {
		return err
	}
	if l.Loopback == nil {
		l.ProxyPort = int(address.Port())
	}
	l.Env = slices.Concat(proxyVariables(address, l.proxy.Password), javaProxy(address, l.proxy.Password), trusting, standIns)
	return nil
}

// proxyVariables name the proxy to the usual clients. Some of them fail at the mere sight of a SOCKS address.
func proxyVariables(address netip.AddrPort, password string) []string {
	u := url.URL{Scheme: "http", Host: address.String()}
	if password != "" {
		u.User = url.UserPassword("bridle", password)
	}
	// Package managers take a refusal for a passing fault, and would try again for up to a minute.
	env := strings.Fields(`NODE_USE_ENV_PROXY=1 CARGO_NET_RETRY=1 PIP_RETRIES=2 UV_HTTP_RETRIES=1
		npm_config_fetch_retry_mintimeout=200 npm_config_fetch_retry_maxtimeout=1000`)
	for name, value := range map[string]string{"HTTP_PROXY": u.String(), "HTTPS_PROXY": u.String(), "ALL_PROXY": u.String(), "NO_PROXY": "localhost,127.0.0.1,::1"} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	slices.Sort(env)
	return env
}

// During says that a call waits for the process, until done is called. Its connections are
// then nested in that call, and somebody may be asked about them for as long as ctx lasts.
func (l *Link) During(ctx context.Context) (done func()) {
	l.guard.call.Store(&ctx)
	return func() { l.guard.call.CompareAndSwap(&ctx, nil) }
}

// Notes tells the model of the connections that were refused or failed since it was last called. It returns "" if none were.
func (l *Link) Notes() string { return l.guard.notes() }

// Refusals counts the connections that the gate has refused.
func (l *Link) Refusals() int {
	l.guard.mu.Lock()
	defer l.guard.mu.Unlock()
	return l.guard.refusals
}

// Proxied reports whether the process can ask for connections.
func (l *Link) Proxied() bool { return l.Env != nil }

// Close ends the process's connections.
func (l *Link) Close() {
	if l.space != nil {
		l.space.detach(l)
	}
	l.end()
	l.serving.Wait()
	if l.proxy != nil {
		l.proxy.Close()
	}
	if l.space != nil && l.guard.Grant != nil {
		_ = l.space.close() // it has nothing to write
	}
}
