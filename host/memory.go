package host

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/context/memory"
)

// Memory is the durable memory of one tenant, principal and scope. A record of
// any other is [ErrNotFound], and a change that a record's state rules out is
// [ErrConflict]. It is safe for concurrent use, until its host is closed.
type Memory struct {
	own memory.Memory
	by  memory.Actor
	// session, if set, has the hooks that a new text must pass.
	session *agent.Session
}

// MemoryRecord is one memory.
type MemoryRecord struct {
	ID string `json:"id"`
	// State is "candidate", "active" or "superseded". Only active records are recalled.
	State string `json:"state"`
	Text  string `json:"text"`
	// By says who wrote the text: "model", "guest NAME", "call by CALLER", "person" or "application".
	By      string `json:"by"`
	Session string `json:"session,omitempty"`
	// Supersedes is the ID of the record whose place this one took.
	Supersedes string    `json:"supersedes,omitempty"`
	Created    time.Time `json:"created"`
}

// MemoryAuditEntry is one line of a memory's audit.
type MemoryAuditEntry struct {
	Time time.Time `json:"time"`
	// Action is "proposed", "activated", "superseded", "forgotten" or "recalled".
	Action string `json:"action"`
	// ID is the record's.
	ID string `json:"id"`
	By string `json:"by,omitempty"`
	// Session made the change, or was given the record.
	Session  string `json:"session,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// Memory returns the memory that a new session would have, were it not isolated.
// Its changes meet no hooks, since those belong to sessions.
func (h *Host) Memory(opts SessionOptions) (*Memory, error) {
	w, err := opts.forRuntime().FindWorkspace()
	if err != nil {
		return nil, err
	}
	owner := h.runtime.Agent.Recipe.Memory.For(event.Owner{Tenant: opts.Tenant, Principal: opts.Principal}, w.Root)
	return &Memory{own: memory.Memory{Database: h.runtime.Memory, Owner: owner}, by: memory.Actor{By: memory.Application}}, nil
}

// Memory returns the session's memory. A new text meets its pre_memory_write
// hooks, which can fail it with [ErrBlocked].
func (s *Session) Memory() *Memory {
	return &Memory{own: s.inner.Memory.Own, by: s.inner.Memory.Actor(memory.Application), session: s.inner}
}

// List returns the records that have not been forgotten, the oldest first.
func (m *Memory) List(ctx context.Context) ([]MemoryRecord, error) {
	stored, err := m.own.List(ctx)
	return convert(stored, func(r memory.Record) MemoryRecord { return MemoryRecord(r) }), err
}

// Propose stores a candidate of at most 4,096 bytes. If a candidate or an active
// record already has the text, it returns that one.
func (m *Memory) Propose(ctx context.Context, text string) (MemoryRecord, error) {
	if err := m.checkText(ctx, text); err != nil {
		return MemoryRecord{}, err
	}
	return memoryRecord(m.own.Propose(ctx, m.by, text))
}

// Activate lets a candidate be recalled. The evidence, which goes into the
// audit, says who checked it or how, and cannot be empty.
func (m *Memory) Activate(ctx context.Context, id, evidence string) error {
	return memoryError(m.own.Activate(ctx, m.by, id, evidence))
}

// Supersede puts a new, active record in the place of an active one or a candidate.
func (m *Memory) Supersede(ctx context.Context, id, text, evidence string) (MemoryRecord, error) {
	if err := m.checkText(ctx, text); err != nil {
		return MemoryRecord{}, err
	}
	return memoryRecord(m.own.Supersede(ctx, m.by, id, text, evidence))
}

// Forget erases the text and evidence of a record, and of those that it
// superseded. The journals of the sessions that saw the text keep it.
func (m *Memory) Forget(ctx context.Context, id string) error {
	return memoryError(m.own.Forget(ctx, m.by, id))
}

// Audit returns every change and every recall, the oldest first.
func (m *Memory) Audit(ctx context.Context) ([]MemoryAuditEntry, error) {
	stored, err := m.own.Audit(ctx)
	return convert(stored, func(e memory.Entry) MemoryAuditEntry { return MemoryAuditEntry(e) }), err
}

// checkText asks the session's hooks, if there is a session, about a new text.
func (m *Memory) checkText(ctx context.Context, text string) error {
	check := func(ctx context.Context) error { return m.session.Memory.CheckText(ctx, m.by.By, text) }
	switch {
	case m.session == nil:
		return nil
	case m.session.Hooks.Inside(ctx): // The session may be closing, and its hooks can still propose.
		return check(ctx)
	}
	return m.session.Do(ctx, check)
}

func memoryRecord(r memory.Record, err error) (MemoryRecord, error) {
	if err != nil {
		return MemoryRecord{}, memoryError(err)
	}
	return MemoryRecord(r), nil
}

func memoryError(err error) error {
	switch {
	case errors.Is(err, memory.ErrNotFound):
		return mark.As(err, ErrNotFound)
	case errors.Is(err, memory.ErrState):
		return mark.As(err, ErrConflict)
	}
	return err
}
