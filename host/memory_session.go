package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/context/provider"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/rule"
)

func (h *Host) memoryOf(tenant, principal, workspace string) memory.Memory {
	return memory.Memory{Database: h.memory, Owner: h.agent.Recipe.Memory.For(memory.Owner{Tenant: tenant, Principal: principal}, workspace)}
}

// ownMemory is the one place that decides whose memory a session has.
func (s *Session) ownMemory() memory.Memory {
	start := s.state.Start()
	owner := s.root().agent.Recipe.Memory.For(memory.Owner{Tenant: start.Tenant, Principal: start.Principal}, start.Workspace)
	m, isolated := memory.Memory{Database: s.host.memory, Owner: owner}, ""
	for at := s; at != nil; at = at.parent {
		if at.agent.Recipe.Context.Isolated {
			isolated = at.ID()
		}
		// Whoever takes up another's session reads neither's memory into it.
		if p := at.opts.Principal; p != "" && p != start.Principal {
			m.Owner.Principal, isolated = p, at.ID()
		}
	}
	if isolated != "" {
		m.Owner.Scope = memory.SessionScope + isolated
	}
	return m
}

func (s *Session) memoryAs(by string) *Memory {
	return &Memory{own: s.ownMemory(), by: memory.Actor{By: by, Session: s.ID()}, session: s}
}

func (s *Session) remembers() bool {
	return !s.agent.Recipe.Memory.Off && (s.parent == nil || s.parent.remembers())
}

type writingMemoryKey struct{}

// admit asks the session's hooks about a new text.
func (m *Memory) admit(ctx context.Context, text string) error {
	text, err := memory.Clean(text)
	switch {
	case err != nil || m.session == nil:
		return err
	case ctx.Value(writingMemoryKey{}) != nil:
		return errors.New("a hook cannot propose a memory while it judges one")
	}
	consent := m.session.consent
	if ctx.Value(sessionKey{}) == m.session {
		consent = m.session.consentWithin // the session may be closing, and its hooks can still propose
	}
	return consent(context.WithValue(ctx, writingMemoryKey{}, true), abi.Hook{Event: abi.PreMemoryWrite, Source: m.by.By, Text: text})
}

var rememberSpec = abi.ToolSpec{
	Name:        agent.RememberTool,
	Description: "Propose one lasting fact or preference for later sessions. The user reviews it first.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"],"additionalProperties":false}`),
}

var rememberTool = gate.MustTool(rememberSpec, gate.Traits{}, func(_ *rule.Set, args struct{ Text string }) (gate.Plan, error) {
	_, err := memory.Clean(args.Text)
	return sessionPlan(func(ctx context.Context, s *Session) (string, error) {
		by := "model"
		if caller := gate.Current(ctx).Caller; caller != "" {
			by = "call by " + caller
		}
		r, err := s.memoryAs(by).Propose(ctx, args.Text)
		if r.State == memory.Active {
			return "That is already remembered, as " + r.ID + ".", nil
		}
		return "Proposed as candidate " + r.ID + ". It is recalled only once the user activates it, with /memory or bridle memory.", err
	}), err
})

// proposeFor serves a guest's memory.propose. A hook can ask nobody, so the
// rules must allow the remember tool outright.
func (s *Session) proposeFor(ctx context.Context, name, text string) (id string, err error) {
	if !s.remembers() {
		return "", guest.Refuse("the recipe has turned memory off")
	}
	if finding := s.rules().JudgeAny(agent.RememberTool, nil); finding.Verdict != event.Allow {
		return "", guest.Refuse(fmt.Sprintf("the rules do not allow %s: %s", agent.RememberTool, finding))
	}
	r, err := s.memoryAs("guest "+name).Propose(ctx, text)
	if errors.Is(err, ErrBlocked) {
		return "", guest.Refuse(err.Error())
	}
	return r.ID, err
}

// recall brings memories into one turn.
type recall struct {
	*Session
	own memory.Memory
	// offered holds the IDs of the latest matches.
	offered []string
}

func (s *Session) memorySources() []provider.Own {
	if !s.remembers() {
		return nil
	}
	r := &recall{Session: s, own: s.ownMemory()}
	return []provider.Own{{Name: "memory", Provide: r.provide, Given: r.given}}
}

// provide gives the best matches, and withdraws what is no longer active.
func (r *recall) provide(ctx context.Context, query string, shown []string) (items []abi.Item, err error) {
	lapsed, err := r.own.Lapsed(ctx, shown)
	if err != nil {
		return nil, err
	}
	for _, id := range lapsed {
		items = append(items, abi.Item{ID: id})
	}
	limits := r.agent.Recipe.Context.Providers
	matches, err := r.own.Recall(ctx, query, min(limits.Items, limits.SourceItems))
	r.offered = nil
	for _, m := range matches {
		// A person vouched for each, so even the weakest match ranks in the upper half.
		items = append(items, abi.Item{ID: m.ID, Text: m.Text, Relevance: 0.5 + 0.4*m.Score/matches[0].Score})
		r.offered = append(r.offered, m.ID)
	}
	return items, err
}

// given audits the records before the model can see them.
func (r *recall) given(ctx context.Context, ids []string) error {
	if slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(r.offered, id) }) {
		ids = r.offered // a hook has rewritten an ID, so it could be any of them
	}
	if err := r.own.Given(ctx, r.ID(), ids); err != nil {
		return fmt.Errorf("audit the recalled memories: %w", err)
	}
	for _, id := range ids {
		if _, err := r.hooks.Fire(ctx, abi.Hook{Event: abi.MemoryRecall, Source: id}); err != nil {
			return err
		}
	}
	return nil
}
