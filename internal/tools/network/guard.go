package network

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

// semaphore is a lock that a context can give up waiting for.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

const (
	// maxRefusals is how many a process gets in the journal on one occasion. From then on, only what is allowed reaches the gate.
	maxRefusals = 100
	maxNotes    = 5
)

// guard is the [proxy.Guard] of one process.
type guard struct {
	Process
	network *Network
	gate    gate.Gate
	// life ends with the process.
	life context.Context
	// call is the context of the call that waits for the process, if one does.
	call atomic.Pointer[context.Context]
	// withheld says, by a credential's host, why the process has no stand-in for it.
	withheld map[string]string

	mu sync.Mutex
	// answers holds what became of asks, so that a person is asked once about a host.
	answers map[string]*answer
	// refusals counts all, and recent those on the latest occasion.
	refusals, recent int
	latest           occasion
	untold           []string
}

// occasion is what a refusal depends on.
type occasion struct {
	rules *rule.Set
	// attention lasts while somebody may be asked. It is nil if nobody may.
	attention context.Context
}

func (g *guard) occasion() occasion {
	now := occasion{rules: g.gate.Rules()}
	if call := g.call.Load(); call != nil && (*call).Err() == nil {
		now.attention = *call
	}
	// A call waits for a job only briefly, so for a job the turn comes first.
	if turn := g.network.turn.Load(); turn != nil && (*turn).Err() == nil && (now.attention == nil || g.Lasting) {
		now.attention = *turn
	}
	return now
}

// answer is what has been said about one host, or one request.
type answer struct {
	// first is held while it is not yet known whether somebody will be asked. It guards the rest.
	first semaphore
	// allowed are the asking findings to which a person has said yes, under the preset allowedUnder.
	allowed      []event.Finding
	allowedUnder rule.Preset
	// refusal holds on the occasion refusedOn. If it is final, it holds as long as the rules are the same.
	refusal   string
	refusedOn occasion
	final     bool
}

// LooksInside implements [proxy.Guard].
func (g *guard) LooksInside(connection abi.Effect) bool {
	return g.gate.Rules().LooksInside(connection) || g.LooksInsideToo != nil && g.LooksInsideToo(connection)
}

// Report implements [proxy.Guard].
func (g *guard) Report(why string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	text := "[Network: " + strings.TrimSuffix(why, ".") + ".]"
	if len(g.untold) < maxNotes && !slices.Contains(g.untold, text) {
		g.untold = append(g.untold, text)
	}
}

func (g *guard) notes() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	text := strings.Join(g.untold, "\n")
	g.untold = nil
	return text
}

// answerTo returns what is known of a request. Where no rule tells a host's requests apart, one answer is for all.
func (g *guard) answerTo(e abi.Effect, rules *rule.Set) *answer {
	key := e.Method + " " + e.URL
	u, _ := url.Parse(e.URL) // the proxy made it
	if whole := (abi.Effect{Kind: abi.HTTP, Method: rule.Connect, URL: e.URL, Process: true}); !rules.LooksInside(whole) {
		key = u.Hostname() + " " + cmp.Or(u.Port(), u.Scheme)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	const mostKept = 10_000
	if len(g.answers) == mostKept {
		clear(g.answers)
	}
	if g.answers[key] == nil {
		g.answers[key] = &answer{first: make(semaphore, 1)}
	}
	return g.answers[key]
}

// Permit implements [proxy.Guard].
func (g *guard) Permit(ctx context.Context, e abi.Effect, open func(proxy.Reach) error) error {
	for host, why := range g.withheld {
		if rule.Covers(host, e) {
			g.Report(why)
		}
	}
	a := g.answerTo(e, g.gate.Rules())
	// A client opens many connections at once. They wait for the first one's decision, and not for its server.
	if !a.first.acquire(ctx) {
		return context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { <-a.first })
	defer release()
	now := g.occasion()
	if a.refusedOn == now || a.final && a.refusedOn.rules == now.rules {
		g.Report(a.refusal)
		return proxy.ErrRefused
	}
	if a.allowedUnder > now.rules.Preset {
		a.allowed = nil
	}
	if g.countRefusals(now, 0) >= maxRefusals && a.allowed == nil && now.rules.JudgeEffect(e).Verdict != event.Allow {
		g.Report(fmt.Sprintf("after %d refusals, nobody is asked about further connections", maxRefusals))
		return proxy.ErrRefused
	}
	c := connection{guard: g, effect: e, answer: a, began: now, allowed: a.allowed, open: func(reach proxy.Reach) error {
		release()
		return open(reach)
	}}
	return c.judge(ctx)
}

// countRefusals adds to the number of refusals on an occasion, and returns that.
func (g *guard) countRefusals(on occasion, more int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.latest != on {
		g.latest, g.recent = on, 0
	}
	g.refusals += more
	g.recent += more
	return g.recent
}
