package network

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/plainjson"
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
	// maxRefusals is how many a process gets in the journal. From then on, only what the rules allow reaches the gate.
	maxRefusals = 100
	maxNotes    = 5
)

// guard is the [proxy.Guard] of one process.
type guard struct {
	Process
	network *Network
	gate    gate.Gate
	// call is the context of the call that waits for the process, if one does.
	call atomic.Pointer[context.Context]
	// withheld says, by a credential's host, why the process has no stand-in for it.
	withheld map[string]string

	mu sync.Mutex
	// answers holds what became of asks, so that a person is asked once about a host.
	answers  map[string]*answer
	refusals int
	untold   []string
}

// answer is what has been said about one host, or one request.
type answer struct {
	// first is held while it is not yet known whether somebody will be asked.
	first semaphore
	// The rest is guarded by the guard's lock. A person's yes holds under a preset, and a
	// refusal for as long as the rules are the same, which is at most one turn.
	allowedUnder rule.Preset
	settledUnder *rule.Set
	refusal      error
}

// LooksInside implements [proxy.Guard].
func (g *guard) LooksInside(connection abi.Effect) bool {
	return g.gate.Rules().LooksInside(connection) || g.LooksInsideToo != nil && g.LooksInsideToo(connection)
}

// Report implements [proxy.Guard].
func (g *guard) Report(why string) { g.note("[Bridle's proxy says: " + why + ".]") }

func (g *guard) note(text string) {
	g.mu.Lock()
	defer g.mu.Unlock()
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
		key = u.Host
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
func (g *guard) Permit(ctx context.Context, e abi.Effect, open func(private bool) error) error {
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
	rules := g.gate.Rules()
	g.mu.Lock()
	approved, refusal := a.allowedUnder != 0 && a.allowedUnder <= rules.Preset, a.refusal
	if a.settledUnder != rules {
		refusal = nil
	}
	if g.refusals >= maxRefusals && rules.JudgeEffect(e).Verdict != event.Allow && !approved {
		refusal = mark.As(fmt.Errorf("%s was refused, as %d before it were", rule.Describe(e), maxRefusals), proxy.ErrRefused)
	}
	g.mu.Unlock()
	if refusal != nil {
		return refusal
	}

	c := connection{guard: g, effect: e, answer: a, approved: approved, open: func(private bool) error {
		release()
		return open(private)
	}}
	return c.judge(ctx)
}

// connection is one on its way through the gate.
type connection struct {
	*guard
	effect abi.Effect
	answer *answer
	// approved says that a person has allowed it, now or earlier, and asked that it came to a question.
	approved, asked bool
	open            func(private bool) error
	failure         error
}

type arguments struct {
	Method string `json:"method"`
	URL    string `json:"url"`
}

// tool has the name that rules and hooks know from guests' requests.
var tool = sync.OnceValue(func() *gate.Tool {
	return gate.BuiltIn(string(abi.OpHTTP), "", gate.Traits{}, func(*rule.Set, arguments) (gate.Plan, error) { return gate.Plan{}, nil })
})

func (c *connection) plan(rules *rule.Set, raw json.RawMessage) (gate.Plan, error) {
	var args arguments
	if json.Unmarshal(raw, &args) != nil || args != (arguments{c.effect.Method, c.effect.URL}) {
		return gate.Plan{}, errors.New("a command's connection cannot be rewritten")
	}
	return gate.Plan{Effects: []abi.Effect{c.effect}, Run: func(context.Context) abi.ToolResult {
		c.failure = c.open(rules.NamesHost(c.effect) || c.approved && rule.SpellsAddress(c.effect))
		if c.failure != nil {
			return abi.ToolResult{Content: c.failure.Error(), IsError: true}
		}
		return abi.ToolResult{}
	}}, nil
}

func (c *connection) judge(ctx context.Context) error {
	g := c.gate
	g.Approvers = []gate.Approver{c.ask}
	if call := c.call.Load(); call != nil {
		ctx = gate.Within(ctx, *call)
	}
	results, err := g.Do(ctx, gate.Call{
		Tool: string(abi.OpHTTP), Args: plainjson.Must(arguments{c.effect.Method, c.effect.URL}), Op: tool().WithPlanner(c.plan),
		Caller: c.Caller, Command: c.Command, Grant: c.Grant, Approved: c.approved,
	})
	if err != nil {
		return err
	}
	result := results[0]
	if !result.IsError {
		return nil
	}
	// The result's text has met the hooks, and the failure's has not.
	why := strings.TrimSuffix(strings.TrimPrefix(result.Content, "Not run: "), ".")
	if result.Status == event.Ran && c.failure != nil && !errors.Is(c.failure, proxy.ErrRefused) {
		if ctx.Err() == nil {
			c.note(fmt.Sprintf("[Bridle's proxy allowed %s, but it failed: %s.]", rule.Describe(c.effect), why))
		}
		return errors.New(why)
	}
	rules := c.gate.Rules()
	text := fmt.Sprintf("%s was refused: %s.", rule.Describe(c.effect), why)
	if needed := rules.Suggest(string(abi.OpHTTP), []abi.Effect{c.effect}); len(needed) > 0 && result.Status != event.Ran {
		text += fmt.Sprintf(" The user can allow it under [permissions] with allow = [%q].", needed[0])
	}
	c.note("[The network is closed unless a rule opens it, and " + text + "]")
	refusal := mark.As(errors.New(text), proxy.ErrRefused)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals++
	// A hook may refuse one request to a host, and not the next.
	if c.asked && !c.approved || rules.JudgeEffect(c.effect).Verdict == event.Deny {
		c.answer.refusal, c.answer.settledUnder = refusal, rules
	}
	return refusal
}

// ask stands for the session's approvers. It asks them only while a call or a turn is under way, with the process's clock stopped.
func (c *connection) ask(ctx context.Context, q gate.Question) (approval event.Approval, err error) {
	c.asked = true
	// A call waits for a job only briefly, so for a job the turn comes first.
	attention := c.call.Load()
	if turn := c.network.turn.Load(); turn != nil && (*turn).Err() == nil && (attention == nil || c.Lasting) {
		attention = turn
	}
	if attention == nil || (*attention).Err() != nil {
		return event.Approval{Outcome: event.Unavailable}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(*attention, cancel)()
	if c.Clock != nil {
		defer c.Clock.Pause()()
	}
	if !c.network.asking.acquire(ctx) {
		return event.Approval{Outcome: event.ApprovalCancelled}, nil
	}
	defer func() { <-c.network.asking }()
	for _, approve := range c.gate.Approvers {
		approval, err = approve(ctx, q)
		if ctx.Err() != nil {
			return event.Approval{Outcome: event.ApprovalCancelled}, nil
		}
		if err != nil || approval.Outcome != "" && approval.Outcome != event.Unavailable {
			break
		}
	}
	if err == nil && approval.Outcome == event.AllowedOnce {
		preset := c.gate.Rules().Preset
		c.mu.Lock()
		defer c.mu.Unlock()
		c.approved = true
		// A hook may ask about one request to a host, which says nothing of the next.
		if c.effect.Method == rule.Connect || !slices.ContainsFunc(q.Findings, func(f event.Finding) bool { return f.By == event.ByHook && f.Verdict == event.Ask }) {
			c.answer.allowedUnder = preset
		}
	}
	return approval, err
}
