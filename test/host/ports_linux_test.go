package host_test

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// echoServers listen at three ports, each on another address, once the file "go" exists.
const echoServers = `
const start = () => ["127.0.0.1", "::1", "0.0.0.0"].forEach((address, i) =>
  require("net").createServer((c) => c.on("error", () => {}).pipe(c)).listen(process.argv[i + 2], address));
const watcher = require("fs").watch(".", (_, name) => { if (name === "go") { watcher.close(); start(); } });
console.log("waiting");`

// takePort holds a port of the machine's loopback until the test ends, or until it is freed.
func takePort(t *testing.T) (port int, free func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free = func() { listener.Close() }
	t.Cleanup(free)
	return listener.Addr().(*net.TCPAddr).Port, free
}

func jobWithPorts(command string, ports ...int) string {
	return fmt.Sprintf(`{"command":%q,"background":true,"ports":%s}`, command, strings.ReplaceAll(fmt.Sprint(ports), " ", ","))
}

func dialAddress(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(address, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func TestAJobsPortsReachTheMachine(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Files: map[string]string{"echo.js": echoServers}}, "node")
	m := openTerminal(t, w)
	first, freeFirst := takePort(t)
	second, freeSecond := takePort(t)
	taken, _ := takePort(t)
	freeFirst()
	freeSecond()
	said := callTool(t, m.Session, "shell", jobWithPorts(fmt.Sprint("node echo.js ", first, second, taken), first, second, taken)).Content
	id := regexp.MustCompile(`job_\w+`).FindString(said)
	addresses := strings.Fields(m.Status().Addresses)
	equal(t, "the number of addresses", len(addresses), 3)
	ht.Contains(t, said, append(addresses, fmt.Sprint("localhost:", first), fmt.Sprintf("Port %d of the user's machine is taken", taken))...)
	ht.Lacks(t, m.Status().Addresses, strconv.Itoa(taken))
	ht.Contains(t, m.job("", false), addresses...)
	ht.Contains(t, w.Journal(m.Session), fmt.Sprintf(`{"kind":"port","url":"http://localhost:%d"}`, first))

	// This would fail if Bridle listened on every address.
	beside, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", first))
	if err != nil {
		t.Fatal(err)
	}
	beside.Close()

	m.await(id, said, "waiting")
	var echoing sync.WaitGroup
	for i := range 60 {
		conn, sent := dialAddress(t, addresses[i%3]), strings.Repeat(fmt.Sprint(i), 1000)
		echoing.Go(func() {
			fmt.Fprint(conn, sent)
			_ = conn.CloseWrite() // the read would fail too
			if got, err := io.ReadAll(conn); string(got) != sent {
				t.Errorf("connection %d got %d bytes, and %v", i, len(got), err)
			}
		})
	}
	ht.WriteFiles(t, w.Workspace, map[string]string{"go": ""})
	echoing.Wait()

	lasting := dialAddress(t, addresses[0])
	fmt.Fprint(lasting, "x")
	if _, err := lasting.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	m.job(id, true)
	if _, err := lasting.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived the job")
	}
	equal(t, "the addresses afterwards", m.Status().Addresses, "")
	again, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first))
	if err != nil {
		t.Fatalf("the port outlived the job: %v", err)
	}
	again.Close()
}

func TestTheProxyIsNotForwarded(t *testing.T) {
	m := openTerminal(t, confinedWorld(t, ht.Setup{}))
	port, err := strconv.Atoi(callTool(t, m.Session, "shell", shellArgs("echo ${HTTP_PROXY##*:}", false)).Content)
	if err != nil {
		t.Fatal(err)
	}
	callTool(t, m.Session, "shell", jobWithPorts("echo up; sleep 600", port))
	conn := dialAddress(t, m.Status().Addresses)
	fmt.Fprint(conn, "nonsense\r\n\r\n")
	if got, _ := io.ReadAll(conn); len(got) > 0 {
		t.Errorf("the proxy answered %q", got)
	}
}

func TestPortsThatAreNotForwarded(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "localhost:4006")
	w := confinedWorld(t, ht.Setup{Recipe: `
[retrieval.embeddings]
model = "e"
base_url = "http://127.0.0.1:4004/v1"
[[shell.credential]]
host = "localhost:4005"
env = "TOKEN"
scheme = "bearer"
[permissions]
allow = ["http(GET localhost:4001/a)"]
ask = ["http([::1]:4002)"]
deny = ["http(*:4003)", "port(4008)"]`})
	w.Options.Services = []string{"postgres://localhost:4007"}
	w.Reopen()
	refuses := func(s *host.Session, args, says string) {
		t.Helper()
		got := callTool(t, s, "shell", args)
		equal(t, "the status of "+args, got.Status, event.Refused)
		ht.Contains(t, got.Content, says)
	}
	model, _ := strconv.Atoi(regexp.MustCompile(`:(\d+)`).FindStringSubmatch(w.Model.URL)[1])
	s := w.Session(host.SessionOptions{})
	for port, says := range map[int]string{
		4001: "the rule http(GET localhost:4001/a)", 4002: "the rule", 4003: "the rule", 4004: "a model", model: "a model", 4005: "a credential",
		4006: "the user's proxy", 4007: "a service", 4008: "denied by rule port(4008)", 0: "fixed", 70000: "bad arguments",
	} {
		refuses(s, jobWithPorts("true", port), says)
	}
	refuses(s, `{"command":"true","ports":[4009]}`, "add background: true")
	job := jobWithPorts("true", 4009)
	refuses(w.Session(host.SessionOptions{Tenant: "acme"}), job, "on a server")
	refuses(w.Session(host.SessionOptions{Restriction: event.Restriction{Preset: "read-only"}}), job, "no port is forwarded")
	if err := s.SetPlanning(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	refuses(s, job, "no port is forwarded")
}

func TestPortsOnTheMachinesNetwork(t *testing.T) {
	m := openTerminal(t, confinedWorld(t, ht.Setup{Recipe: "[shell]\nnetwork = true"}))
	ht.Contains(t, callTool(t, m.Session, "shell", jobWithPorts("echo up; sleep 600", 4009)).Content, "nothing is forwarded", "http://localhost:4009")
	equal(t, "the addresses", m.Status().Addresses, "http://localhost:4009")
}
