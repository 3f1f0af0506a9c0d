// Package server puts together what bridle serve runs: the operator's catalog,
// the store, a runner, and the HTTP API over them. Start at [Server.Serve].
//
// A request goes from package api to a row in package store, which wakes the
// session's holder in package runner. Replies and events go back the same way.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/api"
	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

// Server is a process that takes requests. It also runs the turns, unless its
// store has a dispatcher.
type Server struct {
	Store   *store.Store
	Catalog *catalog.Catalog
	// Token is the operator's. Without one, only tenants are served.
	Token string
	Log   *slog.Logger
}

// ModelClient returns a client that keeps a connection for each of many sessions.
func ModelClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 4096
	return &http.Client{Transport: transport}
}

// Web returns an HTTP server that no client can tie up.
func Web(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// Serve carries on with the pending turns, and serves until ctx ends. Then it
// drains, and closes the listener.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	const shutdownTimeout = 2 * time.Second
	eraser := s.Catalog.Eraser
	eraser.Server = s.Store
	scrubber, stop := runner.StartScrubber(eraser, s.Log, s.Catalog.Limits.Drain)
	defer stop()
	r := &runner.Runner{Store: s.Store, Catalog: s.Catalog, Log: s.Log, MaxIdle: runner.MaxIdleSessions, Scrubber: scrubber}
	local := runner.NewLocal(r)
	if s.Store.Dispatcher == nil {
		s.Store.Dispatcher = local
		if err := local.Recover(context.WithoutCancel(ctx)); err != nil {
			return errors.Join(err, listener.Close())
		}
	}

	handler := api.New(r, s.Token)
	web := Web(handler, s.Log)
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	handler.Drain()
	s.Log.Info("draining", "turns", r.Counts.Running.Load(), "within", s.Catalog.Limits.Drain)
	local.Drain()
	handler.Close()
	late, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if web.Shutdown(late) != nil {
		return errors.Join(err, web.Close())
	}
	return err
}
