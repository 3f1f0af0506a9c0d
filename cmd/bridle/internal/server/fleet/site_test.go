//go:build unix

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bridle/bridle/cmd/bridle/internal/cli"
	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// TestMain puts bridle on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bridle": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

const token = "a-token-of-the-operators"

// site is a database, a shared workspace, and the processes that use them.
type site struct {
	t       testing.TB
	db      *pgtest.Database
	dir     string
	env     []string
	started []*process
}

// newSite gives each process a pool of so many connections.
func newSite(t testing.TB, recipe string, connections int) *site {
	db := pgtest.New(t)
	s := newSQLiteSite(t, recipe)
	s.db = db
	s.env = append(s.env, fmt.Sprintf("BRIDLE_DATABASE_URL=%s&pool_max_conns=%d", db.URL, connections))
	return s
}

// newSQLiteSite has no Postgres, and so room for one server alone.
func newSQLiteSite(t testing.TB, recipe string) *site {
	s := &site{t: t, dir: t.TempDir()}
	ht.WriteFiles(t, s.dir, map[string]string{"recipe.toml": recipe})
	home := t.TempDir()
	ht.ShareCompiled(t, home)
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "BRIDLE_HOME=" + home, "BRIDLE_TOKEN=" + token}
	return s
}

func (s *site) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// bridle runs a command that must succeed.
func (s *site) bridle(args ...string) {
	s.t.Helper()
	out, err := s.command("bridle", args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("bridle %s: %v\n%s", args, err, out)
	}
}

// until polls for what no event announces.
func (s *site) until(what string, done func() bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 45*time.Second)
	defer cancel()
	for tick := time.Tick(25 * time.Millisecond); !done(); <-tick {
		if ctx.Err() != nil {
			s.t.Fatal("gave up waiting until", what)
		}
	}
}

// process is a server or a worker, with a client once it is ready.
type process struct {
	servertest.Client
	site *site
	cmd  *exec.Cmd
	log  string
	// exited is closed when it has.
	exited chan struct{}
}

// start runs bridle serve or bridle worker until the test ends.
func (s *site) start(args ...string) *process {
	p := &process{site: s, log: filepath.Join(s.t.TempDir(), "log"), exited: make(chan struct{})}
	p.cmd = s.command("bridle", append([]string{"--recipe", "recipe.toml", args[0], "--listen", "127.0.0.1:0"}, args[1:]...)...)
	log, err := os.Create(p.log)
	s.check(err)
	p.cmd.Stderr = log
	s.check(errors.Join(p.cmd.Start(), log.Close()))
	go func() {
		_ = p.cmd.Wait() // the state has the status
		close(p.exited)
	}()
	s.t.Cleanup(func() {
		if <-p.exited; s.t.Failed() {
			s.t.Logf("%s %d said:\n%s", args[0], p.pid(), p.said())
		}
	})
	s.started = append(s.started, p)
	return p
}

// ready waits for all that have been started, which may thus start at once.
func (s *site) ready() {
	s.t.Helper()
	for _, p := range s.started {
		s.until("a process is ready", func() bool { return p.URL != "" || p.connect() })
	}
}

func (p *process) connect() bool {
	said := p.said()
	select {
	case <-p.exited:
		p.site.t.Fatal("a process did not start")
	default:
	}
	address := regexp.MustCompile(`listening on (\S+)\n`).FindStringSubmatch(said)
	if address == nil || p.site.db != nil && !strings.Contains(said, "the Postgres database") {
		return false
	}
	p.Client = servertest.Client{T: p.site.t, URL: address[1], Token: token}
	return true
}

func (p *process) said() string {
	text, err := os.ReadFile(p.log)
	p.site.check(err)
	return string(text)
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) signal(s syscall.Signal) { p.site.check(p.cmd.Process.Signal(s)) }

// drained waits for the end of a process that has had SIGTERM.
func (p *process) drained() {
	if <-p.exited; !p.cmd.ProcessState.Success() {
		p.site.t.Fatal("a drain ended with", p.cmd.ProcessState)
	}
}
