package pgtest

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

// sweep waits for its input to end, which it does however the test binary ends.
const sweep = `read -r _; kill -CONT "$(head -n 1 data/postmaster.pid)"; "$0" stop -D data --mode=immediate; rm -rf "$1"`

type cluster struct {
	dir, password string
	port          int
	// alive is the sweeper's input.
	alive io.Closer
}

func startCluster() (c *cluster, err error) {
	c = &cluster{password: rand.Text()}
	c.port, err = freePort()
	if err != nil {
		return nil, err
	}
	c.dir, err = os.MkdirTemp("", "bridle-postgres-")
	if err != nil {
		return nil, err
	}
	sweeper := c.command("/bin/sh", "-c", sweep, filepath.Join(programs(), "pg_ctl"), c.dir)
	c.alive, err = sweeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	password := filepath.Join(c.dir, "password")
	if err := errors.Join(handOver(c.dir), sweeper.Start(), os.WriteFile(password, []byte(c.password), 0o600), handOver(password)); err != nil {
		return nil, err
	}
	if err := c.run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=bridle", "--auth=scram-sha-256", "--pwfile="+password); err != nil {
		return nil, err
	}
	return c, c.start()
}

// freePort stays below the ports that the system gives to clients, so that none
// takes it during a restart.
func freePort() (port int, err error) {
	for range 100 {
		port = 20000 + mathrand.N(10000)
		var l net.Listener
		l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			return port, l.Close()
		}
	}
	return 0, err
}

func (c *cluster) data() string { return filepath.Join(c.dir, "data") }

func (c *cluster) url(database string) string {
	return fmt.Sprintf("postgres://bridle:%s@127.0.0.1:%d/%s?sslmode=disable", c.password, c.port, database)
}

// start syncs to the disk only for benchmarks. The end of a process loses
// nothing without that.
func (c *cluster) start() error {
	bench := flag.Lookup("test.bench")
	settings := fmt.Sprintf("-p %d -h 127.0.0.1 -c unix_socket_directories= -c shared_buffers=64MB -c fsync=%t", c.port, bench != nil && bench.Value.String() != "")
	return c.control("start", "--log=log", "--options="+settings)
}

func (c *cluster) control(args ...string) error { return c.run("pg_ctl", append(args, "--wait")...) }

func (c *cluster) run(program string, args ...string) error {
	if out, err := c.command(filepath.Join(programs(), program), args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log)
	}
	return nil
}

func (c *cluster) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "PGDATA=" + c.data()}
	detach(cmd)
	return cmd
}
