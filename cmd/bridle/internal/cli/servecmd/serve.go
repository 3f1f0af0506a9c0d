// Package servecmd has the commands of the server: serve, worker and token.
package servecmd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/server"
	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/fleet"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/base/dirs"
)

type commands struct{ *app.App }

// Commands returns the package's commands.
func Commands(shared *app.App) []*cobra.Command {
	a := commands{shared}
	return []*cobra.Command{a.serveCommand(), a.workerCommand(), a.tokenCommand()}
}

const (
	tokenVariable = "BRIDLE_TOKEN"
	// minTokenLength is the length from which a token is taken to be beyond guessing.
	minTokenLength = 16
)

func (a commands) serveCommand() *cobra.Command {
	var listen, config string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve sessions over HTTP",
		Long: `Serve the HTTP API, which GET /openapi.json describes. Each request needs a bearer
token: the one in BRIDLE_TOKEN, or a tenant's from "bridle token new". SIGTERM lets
the steps under way finish, and the next start carries on with their turns.

With --database, the server runs no turns: "bridle worker" does.`,
		Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), listen, config) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:7420", "listen on `HOST:PORT`")
	cmd.Flags().StringVar(&config, "config", "", "read the limits, and the tenants' recipes and workspaces, from `FILE`")
	_ = cmd.MarkFlagFilename("config", "toml") // the flag exists
	return cmd
}

func (a commands) serve(ctx context.Context, listen, configFile string) (err error) {
	token := takeToken()
	address, err := listenAddress(listen)
	if err != nil {
		return err
	}
	db, log := a.Database.JoinFleet(), slog.New(slog.NewTextHandler(a.Stderr, nil))
	tables, err := a.OpenServerStore(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tables.Close()) }()
	if err := a.checkAccess(ctx, tables, token, address); err != nil {
		return err
	}
	if err := tables.Reserve(); err != nil {
		return err
	}
	offered, err := a.openCatalog(ctx, configFile)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, offered.Close()) }()
	if db.Pool != nil {
		leave, err := fleet.JoinAsServer(ctx, db, tables, log)
		if err != nil {
			return err
		}
		defer leave()
		a.Stderr.Note(`turns wait in %s until a "bridle worker" runs them`, a.Database.Name)
	}
	listener, err := a.listenOn(address)
	if err != nil {
		return err
	}
	return server.Server{Store: tables, Catalog: offered, Token: token, Log: log}.Serve(ctx, listener)
}

func listenAddress(flag string) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", flag)
	if err != nil || flag == "" {
		return nil, exit.Usagef("--listen %q is not an address; write HOST:PORT, such as 127.0.0.1:7420", flag)
	}
	return address, nil
}

func (a commands) listenOn(address *net.TCPAddr) (net.Listener, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, exit.Usagef("%w; choose another address with --listen", err)
	}
	a.Stderr.Note("listening on http://%s", listener.Addr())
	return listener, nil
}

// takeToken returns the operator's token, and takes it out of the environment,
// so that no command, server or guest can be given it.
func takeToken() string {
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	app.DropEnv(func(name, value string) bool {
		return name == tokenVariable || len(token) >= minTokenLength && strings.Contains(value, token)
	})
	return token
}

// checkAccess refuses to serve with no token, or to a network with a weak one.
func (a commands) checkAccess(ctx context.Context, tables *store.Store, token string, address *net.TCPAddr) error {
	const example = "export BRIDLE_TOKEN=$(openssl rand -hex 16)"
	tenants, err := tables.Tokens(ctx)
	weak, local := token != "" && len(token) < minTokenLength, address.IP.IsLoopback()
	switch {
	case err != nil:
		return err
	case token == "" && len(tenants) == 0:
		return exit.Usagef("the server needs a token: run %s, or make a tenant's with bridle token new TENANT PRINCIPAL", example)
	case weak && !local:
		return exit.Usagef("beyond loopback, %s needs at least %d characters: run %s", tokenVariable, minTokenLength, example)
	case weak:
		a.Stderr.Warn(tokenVariable + " is short enough to be guessed by another user of this machine")
	case !local:
		a.Stderr.Warn("tokens and sessions cross the network as plain HTTP; put a proxy with TLS in front")
	}
	return nil
}

// openCatalog opens the hosts of the flags and of the operator's file, if there is one.
func (a commands) openCatalog(ctx context.Context, configFile string) (*catalog.Catalog, error) {
	config, err := catalog.Read(configFile)
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	if config.Homes == "" && a.Database.DB == nil { // a fleet's must be on its shared volume
		own, err := dirs.User()
		if err != nil {
			return nil, err
		}
		config.Homes = filepath.Join(filepath.Dir(own.Journal), "homes")
	}
	opts := a.HostOptions()
	opts.Standing = true
	opts.HTTPClient, opts.Lease = server.ModelClient(), a.Database.Lease
	offered, err := catalog.Open(ctx, config, opts)
	if err == nil {
		a.Stderr.Warn(offered.Warnings...)
	}
	return offered, err
}
