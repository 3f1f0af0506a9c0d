package acp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/workspace"
)

// session is a host's session, and the thread that shows it. It has a host to
// itself, so that a new thread reads the recipe as it is now.
type session struct {
	*host.Session
	host   *host.Host
	thread *thread
	// forms says that the editor can show a form.
	forms bool
	// announce sends what has to wait until the editor knows of the session.
	announce func()
	// turn is held by the prompt that is being answered, and while the editor's servers start.
	turn chan struct{}
}

func (a *agent) NewSession(ctx context.Context, r sdk.NewSessionRequest) (none sdk.NewSessionResponse, _ error) {
	s, err := a.open(ctx, r.Cwd, "", r.McpServers, func(h *host.Host, _ *thread, opts host.SessionOptions) (*host.Session, error) {
		return h.NewSession(ctx, opts)
	})
	if err != nil {
		return none, err
	}
	return sdk.NewSessionResponse{SessionId: sdk.SessionId(s.ID()), Modes: modes(s.Status())}, nil
}

func (a *agent) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (none sdk.LoadSessionResponse, _ error) {
	// An editor loads a session again when it opens that thread again.
	if err := a.close(r.SessionId); err != nil {
		return none, failure(err)
	}
	s, err := a.open(ctx, r.Cwd, string(r.SessionId), r.McpServers, func(h *host.Host, t *thread, opts host.SessionOptions) (*host.Session, error) {
		resumed, err := h.Resume(ctx, string(r.SessionId), opts)
		if err != nil {
			return nil, err
		}
		return resumed, t.replay(ctx, h, resumed.ID())
	})
	if err != nil {
		return none, err
	}
	return sdk.LoadSessionResponse{Modes: modes(s.Status())}, nil
}

func (a *agent) CloseSession(_ context.Context, r sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	return sdk.CloseSessionResponse{}, failure(a.close(r.SessionId))
}

func (a *agent) ListSessions(ctx context.Context, r sdk.ListSessionsRequest) (list sdk.ListSessionsResponse, err error) {
	var w workspace.Workspace
	if r.Cwd != nil {
		w, err = find(*r.Cwd)
		if err != nil {
			return list, err
		}
	}
	stored, err := a.opts.Sessions(ctx)
	for _, s := range stored {
		if s.Title == "" || s.Foreign() || s.Parent != "" || s.Tenant != "" || r.Cwd != nil && s.Workspace != w.Root {
			continue
		}
		info := sdk.SessionInfo{
			SessionId: sdk.SessionId(s.ID), Cwd: s.Workspace, Title: new(render.Line(s.Title)), UpdatedAt: new(s.Updated.Format(time.RFC3339)),
		}
		if r.Cwd != nil {
			info.Cwd = *r.Cwd
		}
		list.Sessions = append(list.Sessions, info)
	}
	return list, failure(err)
}

func find(cwd string) (workspace.Workspace, error) {
	if !filepath.IsAbs(cwd) {
		return workspace.Workspace{}, invalidf("the working folder %q is not an absolute path", cwd)
	}
	w, err := workspace.Find(cwd)
	if err != nil {
		return w, invalidf("%v", err)
	}
	return w, nil
}

// opener starts a session, or takes one up again.
type opener func(*host.Host, *thread, host.SessionOptions) (*host.Session, error)

func (a *agent) open(ctx context.Context, cwd, resume string, servers []sdk.McpServer, open opener) (*session, error) {
	w, err := find(cwd)
	if err != nil {
		return nil, err
	}
	if !a.enter() {
		return nil, failure(host.ErrClosed)
	}
	defer a.busy.Done()
	h, err := a.openHost(ctx, cwd, resume)
	if err != nil {
		return nil, failure(err)
	}
	a.mu.Lock()
	can := a.client
	a.mu.Unlock()
	t := newThread(a.conn, w, can.Session != nil && can.Session.Notices != nil)
	s := &session{host: h, thread: t, forms: can.Elicitation != nil && can.Elicitation.Form != nil, turn: make(chan struct{}, 1)}
	s.Session, err = open(h, t, host.SessionOptions{
		Dir: cwd, Approvers: []host.Approver{s.approve}, Asker: s.ask,
		OnEvent: t.event, OnAgentEvent: t.event, OnText: t.text, OnProgress: t.progress, OnFileChange: t.change,
		OnLog: func(guest, text string) { a.opts.Log.Warn(text, "guest", guest) },
	})
	if err != nil {
		return nil, failure(errors.Join(err, h.Close()))
	}
	for _, warning := range h.Warnings() {
		t.warn(warning)
	}
	s.addServers(context.WithoutCancel(ctx), servers)

	s.announce = sync.OnceFunc(func() { t.start(s.Session, offered(h.Commands())) })
	context.AfterFunc(ctx, s.announce) // The SDK ends a request's context once it has sent the response.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[sdk.SessionId(s.ID())] = s
	return s, nil
}

// openHost returns a host that is ready for turns, of a stored session if resume names one.
func (a *agent) openHost(ctx context.Context, cwd, resume string) (*host.Host, error) {
	opts := a.opts.Host
	opts.Discover, opts.Resume = cwd, resume
	h, err := host.Open(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := h.Ready(); err != nil {
		// The model may be in the part of a recipe that was left out.
		for _, warning := range h.Warnings() {
			err = errors.Join(err, errors.New(warning))
		}
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// session returns an open session.
func (a *agent) session(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	s := a.sessions[id]
	a.mu.Unlock()
	if s == nil {
		return nil, failure(fmt.Errorf("%w is open here: %.80q; load it first", host.ErrNotFound, id))
	}
	s.announce()
	return s, nil
}

// enter begins work that closeAll must wait for, unless it is too late.
func (a *agent) enter() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.leaving {
		a.busy.Add(1)
	}
	return !a.leaving
}

// close closes a session, if it is open.
func (a *agent) close(id sdk.SessionId) error {
	if !a.enter() {
		return host.ErrClosed
	}
	defer a.busy.Done()
	a.mu.Lock()
	s := a.sessions[id]
	delete(a.sessions, id)
	a.mu.Unlock()
	if s == nil {
		return nil
	}
	return s.host.Close()
}

// closeAll closes every session, and lets no other open.
func (a *agent) closeAll() (err error) {
	a.mu.Lock()
	a.leaving = true
	a.mu.Unlock()
	a.busy.Wait()
	for _, s := range a.sessions {
		err = errors.Join(err, s.host.Close())
	}
	return err
}

// planMode is the one mode that is not a preset.
const planMode = "plan"

func modes(status host.Status) *sdk.SessionModeState {
	return &sdk.SessionModeState{CurrentModeId: modeOf(status), AvailableModes: []sdk.SessionMode{
		{Id: planMode, Name: "Plan", Description: new("Change nothing until you accept a plan")},
		{Id: "read-only", Name: "Read only", Description: new("Read the workspace, and write nothing")},
		{Id: "workspace-write", Name: "Workspace write", Description: new("Read and write the workspace, and ask outside it")},
		{Id: "danger-full-access", Name: "Full access (danger)", Description: new("No OS sandbox; your rules, hooks and budgets still hold")},
	}}
}

func modeOf(status host.Status) sdk.SessionModeId {
	if status.Planning {
		return planMode
	}
	return sdk.SessionModeId(status.Preset)
}

func (a *agent) SetSessionMode(ctx context.Context, r sdk.SetSessionModeRequest) (none sdk.SetSessionModeResponse, _ error) {
	s, err := a.session(r.SessionId)
	if err != nil {
		return none, err
	}
	// The preset comes first, or the end of plan mode would uncover the old one.
	if mode := string(r.ModeId); mode != planMode && mode != s.Status().Preset {
		if err := s.SetPreset(ctx, mode); err != nil {
			return none, failure(err)
		}
	}
	return none, failure(s.SetPlanning(ctx, r.ModeId == planMode))
}

// addServers starts the editor's MCP servers in the background. The first prompt
// waits for them. One that fails costs only its own tools.
func (s *session) addServers(ctx context.Context, servers []sdk.McpServer) {
	s.turn <- struct{}{}
	var starting sync.WaitGroup
	for _, given := range servers {
		starting.Go(func() {
			server, err := serverOf(given)
			if err == nil {
				err = s.AddMCPServer(ctx, server)
			}
			if err != nil && !errors.Is(err, host.ErrClosed) {
				s.thread.warn(fmt.Sprintf("a server of the editor's is left out: %v", err))
			}
		})
	}
	go func() {
		starting.Wait()
		<-s.turn
	}()
}

func serverOf(given sdk.McpServer) (host.MCPServer, error) {
	server := host.MCPServer{Env: map[string]string{}, Headers: map[string]string{}}
	switch {
	case given.Stdio != nil:
		server.Name, server.Command = ServerName(given.Stdio.Name), append([]string{given.Stdio.Command}, given.Stdio.Args...)
		for _, variable := range given.Stdio.Env {
			server.Env[variable.Name] = variable.Value
		}
	case given.Http != nil:
		server.Name, server.URL = ServerName(given.Http.Name), given.Http.Url
		for _, header := range given.Http.Headers {
			server.Headers[header.Name] = header.Value
		}
	default:
		return server, errors.New("only a command or streamable HTTP can carry MCP")
	}
	return server, nil
}

var unfitForName = lazy.Regexp(`[^A-Za-z0-9-]+`)

// ServerName makes another program's label for a server, such as "My Docs", fit
// to be part of a tool's name. The servers of .mcp.json are named in the same way,
// so that one rule binds a server however it arrives.
func ServerName(label string) string {
	const longest = 40
	name := strings.Trim(unfitForName().ReplaceAllString(label, "_"), "_-")
	return strings.TrimRight(name[:min(len(name), longest)], "_-")
}
