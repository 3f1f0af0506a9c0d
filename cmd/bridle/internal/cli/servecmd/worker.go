package servecmd

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/server"
	"github.com/bridle/bridle/cmd/bridle/internal/server/api"
	"github.com/bridle/bridle/cmd/bridle/internal/server/fleet"
	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/internal/journal"
)

func (a commands) workerCommand() *cobra.Command {
	var (
		listen, config string
		sessions       int
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the turns that servers put in Postgres",
		Long: `Run the turns that "bridle serve --database" accepts. Give every server and worker the
same database, recipes and --config, and the same workspaces at the same paths.
SIGTERM lets the steps under way finish, and other workers carry on with their turns.`,
		Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context(), listen, config, sessions) },
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve /health and /metrics on `HOST:PORT`")
	cmd.Flags().StringVar(&config, "config", "", "read the servers' limits, recipes and workspaces from `FILE`")
	cmd.Flags().IntVar(&sessions, "sessions", 500, "hold at most `N` sessions at once")
	cmd.Flags().DurationVar(&a.Database.Lease, "lease", journal.DefaultLease, "the `TIME` after which a silent worker loses its sessions")
	_ = cmd.MarkFlagFilename("config", "toml") // the flag exists
	return cmd
}

func (a commands) work(ctx context.Context, listen, configFile string, sessions int) (err error) {
	token, db := takeToken(), a.Database.JoinFleet()
	switch {
	case db.Pool == nil:
		return exit.Usagef(`a worker needs the servers' Postgres: give --database URL, or set %s; without one, "bridle serve" runs turns itself`, app.DatabaseVariable)
	case sessions < 1 || sessions > fleet.MaxSessions:
		return exit.Usagef("--sessions must be from 1 to %d", fleet.MaxSessions)
	case a.Database.Lease < time.Second:
		return exit.Usagef("--lease must be at least 1s")
	}
	tables, err := a.OpenServerStore(ctx)
	if err != nil {
		return err
	}
	offered, err := a.openCatalog(ctx, configFile)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, offered.Close()) }()
	r := &runner.Runner{Store: tables, Catalog: offered, Log: slog.New(slog.NewTextHandler(a.Stderr, nil))}
	if listen != "" {
		web, err := a.serveStatus(ctx, r, listen, token)
		if err != nil {
			return err
		}
		defer web.Close()
	}
	worker := &fleet.Worker{Database: db, Runner: r, Sessions: sessions, Lease: a.Database.Lease}
	return worker.Run(ctx, func() { a.Stderr.Note("taking turns from %s", a.Database.Name) })
}

// serveStatus serves the two routes of the server's that a worker has too.
func (a commands) serveStatus(ctx context.Context, r *runner.Runner, listen, token string) (*http.Server, error) {
	address, err := listenAddress(listen)
	if err != nil {
		return nil, err
	}
	if token == "" {
		a.Stderr.Warn("/metrics is closed, since there is no " + tokenVariable)
	} else if err := a.checkAccess(ctx, r.Store, token, address); err != nil {
		return nil, err
	}
	listener, err := a.listenOn(address)
	if err != nil {
		return nil, err
	}
	routes, mux := api.New(r, token), http.NewServeMux()
	context.AfterFunc(ctx, routes.Drain)
	mux.Handle("GET /health", routes)
	mux.Handle("GET /metrics", routes)
	web := server.Web(mux, r.Log)
	go func() { _ = web.Serve(listener) }() // a probe that fails reports its end
	return web, nil
}
