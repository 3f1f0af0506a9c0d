//go:build unix

package mcp_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestServerEverythingOnStdio(t *testing.T) {
	t.Parallel()
	tryEverything(t, host.MCPServer{Command: []string{testenv.Need(t, "mcp-server-everything"), "stdio"}})
}

func TestServerEverythingOverHTTP(t *testing.T) {
	t.Parallel()
	// Given a port, it would listen on every interface. So it gets a socket, with
	// a short path, behind a proxy on loopback.
	dir, err := os.MkdirTemp("", "mcp") //nolint:usetesting // t.TempDir is too long for a socket
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := dir + "/s"
	server := exec.Command(testenv.Need(t, "mcp-server-everything"), "streamableHttp")
	server.Env = []string{"PATH=" + os.Getenv("PATH"), "PORT=" + socket}
	stderr, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for lines := bufio.NewScanner(stderr); !strings.Contains(lines.Text(), "listening"); {
		if !lines.Scan() {
			t.Fatal("the server ended before it listened")
		}
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()

	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
	})
	t.Cleanup(proxy.Close)
	tryEverything(t, host.MCPServer{URL: proxy.URL + "/mcp"})
}

func tryEverything(t *testing.T, server host.MCPServer) {
	r := newRig(t, "")
	server.Name = "all"
	check(t, r.session.AddMCPServer(t.Context(), server))
	r.works("mcp__all__echo", `{"message":"héllo"}`, "Echo: héllo")
	r.works("mcp__all__get-sum", `{"a":2,"b":3}`, "is 5")
	same(t, r.call("mcp__all__get-sum", `{"a":"two"}`).Status, event.Refused)
	r.works("mcp__all__get-tiny-image", "{}", "[image, image/png, ")
	r.works("mcp__all__get-resource-links", `{"count":2}`, "[link to the resource demo://")
	r.works("mcp__all__get-resource-reference", "{}", "[resource demo://")
	same(t, strings.Count(r.works("mcp__all__get-structured-content", `{"location":"Chicago"}`), "humidity"), 1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.watch(func(text string) {
		hosttest.Contains(t, text, "/1000")
		cancel()
	})
	err := r.turn(ctx, hosttest.Use("mcp__all__trigger-long-running-operation", `{"duration":100,"steps":1000}`))
	same(t, errors.Is(err, context.Canceled), true)
	r.works("mcp__all__echo", `{"message":"still there"}`, "still there")
	same(t, slices.Contains(r.offered(), "all__trigger-sampling-request"), false) // it offers this only to a client that samples
	same(t, r.notices(), "")
}

func TestServerFilesystem(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, hosttest.Setup{
		Recipe: allowAll + entry("fs", []string{testenv.Need(t, "mcp-server-filesystem"), "docs"}),
		Files:  map[string]string{"docs/a.md": "one\n", "private": "key"},
	})
	same(t, r.works("mcp__fs__read_text_file", `{"path":"a.md"}`), "one\n")
	r.works("mcp__fs__edit_file", `{"path":"a.md","edits":[{"oldText":"one","newText":"two"}]}`, "+two")
	same(t, r.File("docs/a.md"), "two\n")
	r.fails("mcp__fs__read_text_file", `{"path":"../private"}`, "Access denied")
	same(t, len(r.offered()), 14)
	same(t, r.notices(), "")
}
