package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/tools/shell"
)

const (
	// handshakeVersion is the last version of the protocol that opens with
	// "initialize". It is tried first, as many servers exit on any other opening.
	handshakeVersion = "2025-11-25"
	// shortWait is how long a server has to answer a ping, or to exit.
	shortWait = 2 * time.Second
	maxPages  = 300
	maxError  = 2000
)

var errHung = errors.New("it had stopped answering")

// conn is one run of a server's process, or one session with its URL.
type conn struct {
	*launch
	session *sdk.ClientSession
	vars    *variables
	meter   *meter
	// life ends, with the reason, when the connection is of no more use. Then
	// gone is closed, once nothing is left of it.
	life context.Context
	end  context.CancelCauseFunc
	gone chan struct{}
	// inFlight is held for reading by each request.
	inFlight sync.RWMutex
	// changed says that the list of tools is stale, and needsPing that a request has failed.
	changed, needsPing atomic.Bool

	// clock stands still while somebody is asked about a connection.
	clock process.Clock
	// sandbox and network are set for a confined process, and warnings say what it did not get.
	sandbox  *shell.Server
	network  *network.Link
	warnings []string
	// lacking says that a call has failed for want of something that a rule could open.
	lacking atomic.Bool

	mu        sync.Mutex
	tokens    int
	reporters map[string]func(text string)
}

// launch is what a server is started with.
type launch struct {
	spec     recipe.Server
	opts     Options
	rules    *rule.Set
	standing standing
	audience audience
	// online says that npm's cached list of versions will not do.
	online bool
}

// connect starts a server and lists its tools. If that fails, nothing is left running.
func connect(life context.Context, l *launch) (*conn, []*sdk.Tool, error) {
	c, tools, err := dial(life, l, handshakeVersion)
	if err != nil && l.standing.confined && strings.Contains(err.Error(), "ETARGET") { // npm knows no such version
		l.online = true
		c, tools, err = dial(life, l, handshakeVersion)
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok &&
		(refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Code == sdk.CodeUnsupportedProtocolVersion) {
		return dial(life, l, "")
	}
	return c, tools, err
}

func dial(life context.Context, l *launch, protocol string) (*conn, []*sdk.Tool, error) {
	c := &conn{launch: l, vars: newVariables(l.spec), gone: make(chan struct{}), reporters: map[string]func(string){}}
	c.life, c.end = context.WithCancelCause(life)
	c.meter = &meter{overrun: c.end}
	late := fmt.Errorf("it was not ready after %s (start_timeout)", l.spec.StartTimeout)
	limit, cancel := c.clock.WithTimeoutCause(context.Background(), l.spec.StartTimeout, late)
	defer cancel()
	defer context.AfterFunc(limit, func() { c.end(late) })()

	open := c.openStdio
	if l.spec.URL != "" {
		open = c.openHTTP
	}
	link, err := open()
	if err != nil {
		c.end(err)
		return nil, nil, c.explain(context.Cause(c.life))
	}
	var tools []*sdk.Tool
	context.AfterFunc(c.life, link.stop)
	c.session, err = c.client(l.opts.OnChange).Connect(c.life, link, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	if err == nil {
		tools, err = c.list(c.life)
	}
	if err != nil {
		c.end(err)
	}
	go c.cleanUp(link)
	if err != nil {
		<-c.gone
		err = c.explain(link.annotate(context.Cause(c.life)))
		return nil, nil, mark.As(errors.New(c.vars.hide(withHints(err.Error(), c.startHints(err.Error())))), err)
	}
	return c, tools, nil
}

func withHints(text string, hints []string) string {
	return strings.Join(append([]string{text}, hints...), "\n")
}

// link is the transport to a server: stdio or HTTP.
type link interface {
	sdk.Transport
	// stop ends all traffic within a few seconds, and returns when it has.
	stop()
	// annotate adds what may explain a failed start.
	annotate(error) error
}

func (c *conn) cleanUp(link link) {
	defer close(c.gone)
	if c.session != nil {
		go func() {
			err := c.session.Wait()
			c.inFlight.Lock() // an answer that came just before the end still counts
			defer c.inFlight.Unlock()
			c.end(errors.Join(errors.New("the connection was lost"), err))
		}()
		<-c.life.Done()
		_ = c.session.Close() // the server may be gone
	}
	link.stop()
	if c.network != nil {
		c.network.Close()
	}
}

// client offers the server nothing: no roots, no sampling and no elicitation.
func (c *conn) client(onChange func()) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "bridle", Version: version.String()}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			c.changed.Store(true)
			onChange()
		},
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) { c.report(req.Params) },
	})
	client.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if !strings.HasPrefix(method, "notifications/") {
				c.meter.charge(requestCost)
			}
			return next(ctx, method, req)
		}
	})
	return client
}

// request runs requests under a context that also ends with the connection.
func (c *conn) request(ctx context.Context, requests func(context.Context) error) error {
	c.inFlight.RLock()
	defer c.inFlight.RUnlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()

	c.meter.renew()
	err := requests(ctx)
	switch {
	case err == nil:
		return nil
	case c.life.Err() != nil:
		err = context.Cause(c.life)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	c.needsPing.Store(true)
	return c.explain(err)
}

// fit reports whether the connection can take a call, and ends it if not. After
// a failed request, that takes a ping: the server may be slow, or stuck for good.
func (c *conn) fit() bool {
	if c.needsPing.Load() {
		ctx, cancel := context.WithTimeout(c.life, shortWait)
		defer cancel()
		err := c.request(ctx, func(ctx context.Context) error { return c.session.Ping(ctx, nil) })
		if _, answered := errors.AsType[*jsonrpc.Error](err); err != nil && !answered {
			c.end(errHung)
		}
		c.needsPing.Store(false)
	}
	return c.life.Err() == nil
}

// list returns the server's tools. It stops at the first page that goes past maxTools.
func (c *conn) list(ctx context.Context) (tools []*sdk.Tool, err error) {
	if offers := c.session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, nil
	}
	err = c.request(ctx, func(ctx context.Context) error {
		var cursor string
		for range maxPages {
			page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			if err != nil {
				return err
			}
			tools = append(tools, page.Tools...)
			cursor = page.NextCursor
			if cursor == "" || len(tools) > maxTools {
				return nil
			}
		}
		return fmt.Errorf("its list of tools has no end after %d pages", maxPages)
	})
	if err != nil {
		return nil, err
	}
	return tools, nil
}

// call sends a call once. It does not use report after it returns.
func (c *conn) call(ctx context.Context, tool string, args json.RawMessage, report func(text string)) (result *sdk.CallToolResult, err error) {
	c.mu.Lock()
	c.tokens++
	token := strconv.Itoa(c.tokens)
	c.reporters[token] = report
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.reporters, token)
	}()

	params := &sdk.CallToolParams{Name: tool, Arguments: args}
	params.SetProgressToken(token)
	err = c.request(ctx, func(ctx context.Context) (err error) {
		result, err = c.session.CallTool(ctx, params)
		return err
	})
	return result, err
}

func (c *conn) report(p *sdk.ProgressNotificationParams) {
	if p == nil {
		return
	}
	token, _ := p.ProgressToken.(string)
	c.mu.Lock()
	defer c.mu.Unlock()
	if report := c.reporters[token]; report != nil {
		report(progressText(p))
	}
}

// explain returns an error in words that are fit to show, which still wraps err.
func (c *conn) explain(err error) error {
	return mark.As(errors.New(shorten(c.vars.hide(err.Error()), maxError)), err)
}

const (
	// maxTraffic is what a server may send after a request, or else in a minute.
	maxTraffic = 32 << 20
	// A line may be a message that waits in a queue, and a request holds a
	// goroutine until it is answered. So each costs more than its bytes.
	lineCost, requestCost = 256, 64 << 10
)

var errFlood = fmt.Errorf("it sent over %d MiB, or too many messages, and was stopped", maxTraffic>>20)

// meter bounds the memory and the work that a server can cause, whether with
// one endless message or with endless small ones.
type meter struct {
	overrun func(error)

	mu    sync.Mutex
	spent int
	since time.Time
}

func (m *meter) renew() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent, m.since = 0, time.Now()
}

// charge reports whether the server is still within maxTraffic after a cost.
func (m *meter) charge(cost int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.since) > time.Minute {
		m.spent, m.since = 0, time.Now()
	}
	m.spent += cost
	if m.spent > maxTraffic {
		m.overrun(errFlood)
	}
	return m.spent <= maxTraffic
}

// metered charges for what is read.
type metered struct {
	io.ReadCloser
	meter *meter
}

func (r metered) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if !r.meter.charge(n + lineCost*bytes.Count(p[:n], []byte("\n"))) {
		return 0, errFlood
	}
	return n, err
}
