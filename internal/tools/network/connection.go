package network

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/plainjson"
)

// connection is one on its way through the gate, or one request in it.
type connection struct {
	*guard
	effect abi.Effect
	began  occasion
	// answer may be used only until open is called.
	answer *answer
	// allowed are the asking findings to which a person has said yes, now or earlier.
	allowed []event.Finding
	open    func(proxy.Reach) error
	failure error

	// An approver may be left behind by the gate, so what it writes needs a lock.
	noting   sync.Mutex
	question gate.Question
	approval event.Approval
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
	switch {
	case json.Unmarshal(raw, &args) != nil || args != (arguments{c.effect.Method, c.effect.URL}):
		return gate.Plan{}, errors.New("a command's connection cannot be rewritten")
	case c.effect.Method == rule.Connect && rules.LooksInside(c.effect):
		return gate.Plan{}, errors.New("a rule about its requests has come meanwhile")
	}
	return gate.Plan{Effects: []abi.Effect{c.effect}, Run: func(context.Context) abi.ToolResult {
		c.rememberYes(rules)
		c.failure = c.open(c.reach(rules))
		if c.failure != nil {
			return abi.ToolResult{Content: c.failure.Error(), IsError: true}
		}
		return abi.ToolResult{}
	}}, nil
}

func (c *connection) reach(rules *rule.Set) proxy.Reach {
	switch {
	case rules.NamesPort(c.effect), c.allowed != nil && rule.SpellsAddress(c.effect):
		return proxy.NamedPort
	case rules.NamesHost(c.effect):
		return proxy.NamedHost
	}
	return proxy.PublicOnly
}

// asked returns what was asked, and the answer. Both are zero if it came to no question.
func (c *connection) asked() (gate.Question, event.Approval) {
	c.noting.Lock()
	defer c.noting.Unlock()
	return c.question, c.approval
}

func (c *connection) rememberYes(rules *rule.Set) {
	q, approval := c.asked()
	if approval.Outcome == event.AllowedOnce {
		c.allowed = slices.Concat(c.allowed, slices.DeleteFunc(q.Findings, func(f event.Finding) bool { return f.Verdict != event.Ask || c.answered(f) }))
		c.answer.allowed, c.answer.allowedUnder = c.allowed, rules.Preset
	}
}

// answered reports whether an earlier yes covers a finding. A hook that asks about one request has not asked about the next.
func (c *connection) answered(f event.Finding) bool {
	return slices.ContainsFunc(c.allowed, func(earlier event.Finding) bool {
		return earlier.By == f.By && earlier.Name == f.Name && (f.By != event.ByHook || c.effect.Method == rule.Connect && earlier.Reason == f.Reason)
	})
}

func (c *connection) judge(ctx context.Context) error {
	g := c.gate
	g.Approvers = []gate.Approver{c.ask}
	if call := c.call.Load(); call != nil {
		ctx = gate.Within(ctx, *call)
	}
	results, err := g.Do(ctx, gate.Call{
		Tool: string(abi.OpHTTP), Args: plainjson.Must(arguments{c.effect.Method, c.effect.URL}), Op: tool().WithPlanner(c.plan),
		Caller: c.Caller, Command: c.Command, Grant: c.Grant, Approved: c.allowed != nil, Answered: c.answered,
	})
	if err != nil {
		return err
	}
	// The result's text has met the hooks, and the failure's has not.
	result, what := results[0], rule.Describe(c.effect)
	switch {
	case !result.IsError:
		return nil
	case result.Status != event.Ran:
		c.refuse(strings.TrimPrefix(result.Content, "Not run: "))
	case c.failure == nil || errors.Is(c.failure, proxy.ErrRefused):
		c.Report(what + " was refused: " + withoutDial().ReplaceAllString(result.Content, ""))
	default:
		c.Report(what + " is allowed, but failed: " + result.Content)
		return c.failure
	}
	return proxy.ErrRefused
}

// withoutDial matches how package net introduces the cause. The model need not learn the address.
var withoutDial = lazy.Regexp(`^dial tcp\S* \S+: `)

// refuse tells the model of the gate's refusal, and keeps one that the next connection would meet too.
func (c *connection) refuse(gateSays string) {
	q, approval := c.asked()
	what := rule.Describe(c.effect)
	text := gateSays
	if q.Findings != nil && q.OnlyPresetAsks() && approval.Outcome == event.Unavailable && approval.Reason == "" {
		if needed := c.began.rules.Suggest(string(abi.OpHTTP), q.Effects); len(needed) > 0 {
			text = fmt.Sprintf("%s needs approval, and nobody is there to give it. The user can add allow = [%q] under [permissions]", what, needed[0])
		}
	}
	if approval.Outcome == event.Rejected {
		text = strings.TrimSuffix("the user refused "+what+": "+approval.Reason, ": ")
	}
	if !strings.Contains(text, what) {
		text = what + " was refused: " + text
	}
	c.Report(text)
	c.countRefusals(c.began, 1)
	// A hook may object to one request to a host, and not to the next.
	byHook := slices.ContainsFunc(q.Findings, func(f event.Finding) bool { return f.By == event.ByHook && f.Verdict == event.Ask })
	denied := c.began.rules.JudgeEffect(c.effect).Verdict == event.Deny
	if denied || approval.Outcome != "" && approval.Outcome != event.AllowedOnce && (!byHook || c.effect.Method == rule.Connect) {
		c.answer.refusal, c.answer.refusedOn, c.answer.final = text, c.began, denied || approval.Outcome == event.Rejected
	}
}

// ask stands for the session's approvers, and notes the question and its answer.
func (c *connection) ask(ctx context.Context, q gate.Question) (event.Approval, error) {
	kept := q
	kept.Findings, kept.Effects = slices.Clone(q.Findings), []abi.Effect{c.effect}
	approval, err := c.askApprovers(ctx, q)
	c.noting.Lock()
	defer c.noting.Unlock()
	if err == nil {
		c.question, c.approval = kept, approval
	}
	return approval, err
}

// askApprovers asks only while a call or a turn is under way, one question at a time, with the process's clock stopped.
func (c *connection) askApprovers(ctx context.Context, q gate.Question) (event.Approval, error) {
	unavailable, cancelled := event.Approval{Outcome: event.Unavailable}, event.Approval{Outcome: event.ApprovalCancelled}
	if c.began.attention == nil {
		return unavailable, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.began.attention, cancel)()
	defer context.AfterFunc(c.life, cancel)()
	if c.Clock != nil {
		defer c.Clock.Pause()()
	}
	if !c.network.asking.acquire(ctx) {
		return cancelled, nil
	}
	defer func() { <-c.network.asking }()
	// The answer to a question before this one may have added a rule.
	if q.OnlyPresetAsks() && c.gate.Rules().Judge(q.Tool, q.Effects).Verdict == event.Allow {
		return event.Approval{Outcome: event.AllowedOnce, By: "a new rule"}, nil
	}
	for _, approve := range c.gate.Approvers {
		approval, err := approve(ctx, q)
		switch {
		case ctx.Err() != nil:
			return cancelled, nil
		case err != nil || slices.Contains([]event.Outcome{event.AllowedOnce, event.Rejected, event.ApprovalCancelled}, approval.Outcome):
			return approval, err
		}
	}
	return unavailable, nil
}
