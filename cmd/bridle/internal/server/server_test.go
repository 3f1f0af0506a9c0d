package server_test

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/bridle/bridle/cmd/bridle/internal/server"
	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

type replies = []modeltest.Reply

// TestMain keeps the user's own recipe and skills out.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "bridle-home")
	if err != nil || os.Setenv("HOME", home) != nil || os.Setenv("XDG_CACHE_HOME", cacheDir) != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(home)
		os.Exit(status)
	}))
}

var cacheDir, _ = os.UserCacheDir()

// site is a server, with the operator's client.
type site struct {
	servertest.Client
	world   *ht.World
	store   *store.Store
	catalog *catalog.Catalog
	// stop drains the server.
	stop func()

	t *testing.T
	// dir holds the operator's file, and the tenants' workspaces a and b.
	dir string
	// homes is for a file that names none.
	homes string
}

// starter starts a server with the operator's file.
type starter func(setup ht.Setup, config string) *site

// onBoth runs a test on SQLite and on Postgres.
func onBoth(t *testing.T, test func(*testing.T, starter)) {
	t.Run("sqlite", func(t *testing.T) { test(t, onSQLite(t)) })
	t.Run("postgres", func(t *testing.T) {
		test(t, func(setup ht.Setup, config string) *site {
			s := prepare(t, setup, config)
			s.world.Options.Database = pgtest.New(t).Connect()
			return s.start()
		})
	})
}

func onSQLite(t *testing.T) starter {
	return func(setup ht.Setup, config string) *site { return prepare(t, setup, config).start() }
}

func prepare(t *testing.T, setup ht.Setup, config string) *site {
	s := &site{world: ht.Prepare(t, setup), t: t}
	s.world.Options.Discover, s.dir = s.world.Workspace, filepath.Dir(s.world.Workspace)
	s.homes = filepath.Join(s.dir, "homes")
	ht.WriteFiles(t, s.dir, map[string]string{"server.toml": config, "a/plans": "the plans of a", "b/plans": "the plans of b"})
	return s
}

func (s *site) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start() *site {
	ctx, drain := context.WithCancel(s.t.Context())
	config, err := catalog.Read(filepath.Join(s.dir, "server.toml"))
	s.check(err)
	config.Homes = cmp.Or(config.Homes, s.homes)
	offered, err := catalog.Open(ctx, config, s.world.Options)
	s.check(err)
	s.catalog = offered
	if db := s.world.Options.Database; db != nil {
		s.store, err = store.OnPostgres(ctx, db)
	} else {
		s.store, err = store.OnSQLite(ctx, s.world.Options.DataDir)
	}
	s.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.Client = servertest.Client{T: s.t, URL: "http://" + listener.Addr().String(), Token: "the operator's"}
	serving := server.Server{Store: s.store, Catalog: offered, Token: s.Token, Log: slog.New(slog.NewTextHandler(s.t.Output(), nil))}
	done := make(chan error)
	go func() { done <- serving.Serve(ctx, listener) }()
	s.stop = sync.OnceFunc(func() {
		drain()
		s.check(<-done)
		s.check(offered.Close())
		s.check(serving.Store.Close())
	})
	s.t.Cleanup(s.stop)
	return s
}

// as returns a client with a new token.
func (s *site) as(tenant, principal string) servertest.Client {
	_, secret, err := s.store.NewToken(s.t.Context(), store.Owner{Tenant: tenant, Principal: principal})
	s.check(err)
	return servertest.Client{T: s.t, URL: s.URL, Token: secret}
}

// refuses checks a refusal's status, its form and what it says.
func refuses(c servertest.Client, status int, where, body, says string, headers ...string) {
	c.T.Helper()
	problem := servertest.Decode[struct {
		Status        int
		Title, Detail string
	}](c.T, c.Must(status, where, body, headers...))
	if problem.Status != status || problem.Title == "" || !strings.Contains(problem.Detail, says) {
		c.T.Errorf("%s %.80s: got %+v, want %q", where, body, problem, says)
	}
}

// held returns a reply that waits to be released, and a channel that is closed when it is asked for.
func held(t *testing.T, reply modeltest.Reply) (_ modeltest.Reply, asked <-chan struct{}, release func()) {
	arrived := make(chan struct{})
	released, release := context.WithCancel(t.Context())
	reply.Before = func() {
		close(arrived)
		<-released.Done()
	}
	return reply, arrived, release
}

func idIn(t *testing.T, text string) string {
	return servertest.Decode[struct{ ID string }](t, text).ID
}
