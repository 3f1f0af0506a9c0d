package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/host"
)

func (a *API) memoryRoutes() {
	route(a, "GET /v1/memory", "list-memories", http.StatusOK, "List the caller's memories, the oldest first", withMemory(a, listMemory))
	route(a, "POST /v1/memory", "propose-memory", http.StatusCreated, "Add a candidate",
		withMemory(a, func(ctx context.Context, m *host.Memory, in *proposeMemoryRequest) (*response[host.MemoryRecord], error) {
			return respond(m.Propose(ctx, in.Body.Text))
		}))
	route(a, "POST /v1/memory/{memory}/activate", "activate-memory", http.StatusNoContent, "Let a candidate be recalled",
		withMemory(a, func(ctx context.Context, m *host.Memory, in *activateMemoryRequest) (*nothing, error) {
			return nil, m.Activate(ctx, in.Memory, in.Body.Evidence)
		}))
	route(a, "POST /v1/memory/{memory}/supersede", "supersede-memory", http.StatusCreated, "Put a new, active text in a memory's place",
		withMemory(a, func(ctx context.Context, m *host.Memory, in *supersedeMemoryRequest) (*response[host.MemoryRecord], error) {
			return respond(m.Supersede(ctx, in.Memory, in.Body.Text, in.Body.Evidence))
		}))
	route(a, "DELETE /v1/memory/{memory}", "forget-memory", http.StatusNoContent, "Erase a memory",
		withMemory(a, func(ctx context.Context, m *host.Memory, in *InMemory) (*nothing, error) {
			return nil, m.Forget(ctx, in.Memory)
		}))
	route(a, "GET /v1/memory/audit", "list-memory-audit", http.StatusOK, "List every change and recall, the oldest first", withMemory(a, auditMemory))
}

// Scope picks the memory that a session with this recipe and workspace has.
type Scope struct {
	Recipe    string `query:"recipe" doc:"A name from the catalog"`
	Workspace string `query:"workspace" doc:"A name from the catalog"`
}

func (s Scope) scope() Scope { return s }

// withMemory makes a handler that gets the caller's own memory.
func withMemory[I interface{ scope() Scope }, O any](a *API, handle func(context.Context, *host.Memory, *I) (*O, error)) func(context.Context, *I) (*O, error) {
	return func(ctx context.Context, in *I) (*O, error) {
		who, scope := callerOf(ctx), (*in).scope()
		choice, err := a.catalog.Choose(who.Tenant, who.Principal, scope.Recipe, scope.Workspace)
		if err != nil {
			return nil, err
		}
		m, err := choice.Host.Memory(choice.Options)
		if err != nil {
			return nil, err
		}
		return handle(ctx, m, in)
	}
}

// InMemory is the part of a request that names a memory.
type InMemory struct {
	Scope
	Memory string `path:"memory"`
}

type memoryPage struct {
	Scope
	Paging
}

type proposeMemoryRequest struct {
	Scope
	Body struct {
		Text string `json:"text"`
	}
}

type activateMemoryRequest struct {
	InMemory
	Body struct {
		Evidence string `json:"evidence" doc:"Who checked it, or how"`
	}
}

type supersedeMemoryRequest struct {
	InMemory
	Body struct {
		Text     string `json:"text"`
		Evidence string `json:"evidence" doc:"Who checked it, or how"`
	}
}

func listMemory(ctx context.Context, m *host.Memory, in *memoryPage) (*response[Page[host.MemoryRecord]], error) {
	records, err := m.List(ctx)
	if err != nil {
		return nil, err
	}
	return pageOf(in.Paging, records, func(r host.MemoryRecord) string { return r.ID })
}

// auditMemory pages by position, since the audit only grows.
func auditMemory(ctx context.Context, m *host.Memory, in *memoryPage) (*response[Page[host.MemoryAuditEntry]], error) {
	entries, err := m.Audit(ctx)
	if err != nil {
		return nil, err
	}
	seen, err := strconv.Atoi("0" + in.After)
	if err != nil || seen > len(entries) {
		return nil, huma.Error404NotFound(badCursor)
	}
	return page(in.Paging, entries[seen:], func(host.MemoryAuditEntry) string { return strconv.Itoa(seen + in.Limit) }), nil
}
