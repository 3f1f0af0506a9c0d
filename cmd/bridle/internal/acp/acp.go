// Package acp serves an editor over the Agent Client Protocol. It translates
// between that protocol and package host, and decides nothing.
//
// Start at [Serve]. The editor's requests are the methods of agent, in session.go
// and prompt.go. What goes back is sent by a thread, in thread.go and call.go.
// ask.go puts approvals and questions to the user.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"syscall"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/journal"
)

// Options configure [Serve].
type Options struct {
	// Host opens each session's host, with the session's folder as Discover.
	Host host.Options
	// Sessions lists the stored sessions, the latest first.
	Sessions func(context.Context) ([]journal.Session, error)
	// Log gets guests' logs, and faults in the protocol.
	Log *slog.Logger
}

// Serve talks to one editor until it goes away or ctx ends. By the time it
// returns, every session is closed, with all that it started.
func Serve(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	a := &agent{opts: opts, sessions: map[sdk.SessionId]*session{}}
	// The pipes can be closed under a read or a write that waits for the editor.
	requests, feed := io.Pipe()
	drain, replies := io.Pipe()
	a.conn = sdk.NewAgentSideConnection(a, replies, requests)
	a.conn.SetLogger(opts.Log)
	gone := make(chan error, 2)
	pump := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		gone <- err
	}
	go pump(feed, in)
	go pump(out, drain)

	var err error
	select {
	case err = <-gone:
		if errors.Is(err, syscall.EPIPE) {
			err = nil
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-a.conn.Done():
		err = errors.New("the editor sent more than can be read at once; one message can hold 10 MiB")
	}
	return errors.Join(err, replies.Close(), feed.Close(), a.closeAll())
}

// agent answers the editor's requests, which may overlap.
type agent struct {
	unsupported
	opts Options
	conn *sdk.AgentSideConnection
	// busy counts the requests that are opening or closing a session.
	busy sync.WaitGroup

	mu       sync.Mutex
	client   sdk.ClientCapabilities
	sessions map[sdk.SessionId]*session
	leaving  bool
}

// Initialize answers with the one version that Bridle speaks, whichever was asked for.
func (a *agent) Initialize(_ context.Context, r sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.client = r.ClientCapabilities
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "bridle", Title: new("Bridle"), Version: version.String()},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{EmbeddedContext: true},
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

// Cancel has nothing left to do: the SDK has ended the context of the prompt.
func (*agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// The protocol's error codes.
const (
	codeInvalid  = -32602
	codeFailed   = -32603
	codeNotFound = -32002
)

// failure puts an error's text in the message, which is all that an editor shows.
func failure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, host.ErrNotFound):
		return sdk.NewRequestError(codeNotFound, render.Text(err.Error()), nil)
	}
	return sdk.NewRequestError(codeFailed, render.Text(err.Error()), nil)
}

// invalidf is the failure of a request that is itself at fault.
func invalidf(format string, args ...any) error {
	return sdk.NewRequestError(codeInvalid, render.Text(fmt.Sprintf(format, args...)), nil)
}

// unsupported refuses the methods that the SDK requires, and Initialize does not offer.
type unsupported struct{}

func (unsupported) Authenticate(context.Context, sdk.AuthenticateRequest) (none sdk.AuthenticateResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (unsupported) Logout(context.Context, sdk.LogoutRequest) (none sdk.LogoutResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (unsupported) DeleteSession(context.Context, sdk.DeleteSessionRequest) (none sdk.DeleteSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (unsupported) ResumeSession(context.Context, sdk.ResumeSessionRequest) (none sdk.ResumeSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionResume)
}

func (unsupported) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (none sdk.SetSessionConfigOptionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}
