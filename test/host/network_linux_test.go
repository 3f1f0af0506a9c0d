package host_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/proxy"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/wiretest"
)

// site is a server for packages.test and other.test, which lead to this machine.
type site struct {
	port int
	// requests holds the method and the path of each.
	requests wiretest.Log[string]
	lookups  *wiretest.Log[string]
}

// startSite starts one with TLS, and returns its certificate. The handler may be nil.
func startSite(t *testing.T, handle http.HandlerFunc) (_ *site, certificate string) {
	s := &site{lookups: wiretest.Resolve(t, "packages.test", "other.test")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(r.Method + " " + r.URL.Path)
		if handle == nil {
			fmt.Fprint(w, "from the site")
			return
		}
		handle(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS, certificate = wiretest.Certify(t, "packages.test", "other.test", "localhost")
	server.StartTLS()
	t.Cleanup(server.Close)
	s.port = server.Listener.Addr().(*net.TCPAddr).Port
	return s, certificate
}

// at puts the site's port in the place of PORT.
func (s *site) at(text string) string { return strings.ReplaceAll(text, "PORT", strconv.Itoa(s.port)) }

func (s *site) saw(t *testing.T, requests string) {
	t.Helper()
	equal(t, "what the site saw", strings.Join(s.requests.Take(), ", "), requests)
}

// siteWorld has the site's certificate in site.pem, for clients that are tunnelled to it.
func siteWorld(t *testing.T, setup ht.Setup, handle http.HandlerFunc, programs ...string) (*site, *ht.World) {
	s, certificate := startSite(t, handle)
	setup.Recipe, setup.Files = s.at(setup.Recipe), texts{"site.pem": certificate}
	return s, confinedWorld(t, setup, append(programs, "curl")...)
}

const getSite = "curl -sS --cacert site.pem https://packages.test:PORT/"

// attended is a terminal whose approver gives one answer, and keeps the questions.
func attended(t *testing.T, w *ht.World, outcome event.Outcome) (terminal, *wiretest.Log[*host.ApprovalRequest]) {
	asked := new(wiretest.Log[*host.ApprovalRequest])
	return terminal{w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		asked.Add(&r)
		return event.Approval{Outcome: outcome}, nil
	}}}), t}, asked
}

func TestNoHostIsOpenUnlessARuleNamesIt(t *testing.T) {
	local := machinePort(t)
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['http', 'http(*)', 'http(GET *)', 'http(localhost)', 'http(127.0.0.1:*)']"}, nil)
	m := openTerminal(t, w)
	m.cannot(s.at(getSite), s.at(`[Network: a connection to packages.test:PORT needs approval, and nobody is there to give it. `+
		`The user can add allow = ["http(packages.test:PORT)"] under [permissions].]`))
	m.cannot(fmt.Sprint("curl -sS localhost:", local), fmt.Sprintf(`allow = ["http(localhost:%d)"]`, local))
	m.cannot(fmt.Sprint("curl -fsS --noproxy '' localhost:", local), fmt.Sprintf(`allow = ["http(localhost:%d)"]`, local))
	s.saw(t, "")
	equal(t, "names that were resolved", len(s.lookups.Take()), 0)

	must(t, m.Allow(t.Context(), s.at("http(packages.test:PORT)"), false))
	m.can(s.at(getSite), "from the site")
	m.can(s.at(getSite+` -x "socks5h${HTTPS_PROXY#http}"`), "from the site")
	m.cannot(s.at("curl -sS --cacert site.pem --connect-to ::packages.test:PORT https://other.test/"), `its TLS named "other.test"`)
	s.saw(t, "GET /, GET /")
}

func TestAPersonIsAskedOnceAboutAHostAndOfferedARule(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{}, nil)
	m, asked := attended(t, w, event.AllowedOnce)
	command := s.at("curl -sS --cacert site.pem --parallel --parallel-immediate 'https://localhost:PORT/[1-8]' --noproxy ''")
	m.can(command, strings.Repeat("from the site", 8))
	questions := asked.Take()
	equal(t, "questions", len(questions), 1)
	q := questions[0]
	equal(t, "the command", q.Command, command)
	equal(t, "the host", q.Effects[0].URL, s.at("tcp://localhost:PORT"))
	equal(t, "the offer", strings.Join(q.Rules, " "), s.at("http(localhost:PORT)"))

	// A yes is for one command. It lets no name lead to this machine, but the rule that is offered does.
	m.cannot(s.at(getSite), s.at(`a private address, which needs a rule that names it, such as allow = ["http(packages.test:PORT)"]`))
	must(t, m.Allow(t.Context(), asked.Take()[0].Rules[0], false))
	m.can(s.at(getSite), "from the site")
	equal(t, "questions under the rule", len(asked.Take()), 0)

	m, asked = attended(t, w, event.Rejected)
	s.requests.Take()
	m.cannot(command, s.at("the user refused a connection to localhost:PORT"))
	equal(t, "questions that are refused", len(asked.Take()), 1)
	s.saw(t, "")
}

func TestACommandsClockStandsWhileAPersonIsAsked(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nask = ['http(packages.test:PORT)']"}, nil)
	limited := func(command string) string { return fmt.Sprintf(`{"command":%q,"timeout_seconds":3}`, command) }
	session := w.Session(host.SessionOptions{Approvers: []host.Approver{func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		// The person answers once a command that began later, with the same limit, has run out of time.
		ht.Contains(t, callTool(t, w.Session(host.SessionOptions{}), "shell", limited("tail -f /dev/null")).Content, "timed out")
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	equal(t, "the result", callTool(t, session, "shell", limited(s.at(getSite))).Content, "from the site")
}

func TestANameLeadsToThisMachineOnlyIfItsRuleHasThePort(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['http(*.test:PORT)', 'http(other.test)']"}, nil)
	m := openTerminal(t, w)
	m.cannot(s.at(getSite), s.at("packages.test:PORT was refused: that is a private address"))
	m.cannot(s.at("curl -fsS http://other.test:PORT/"), s.at(`a port of this machine, which needs a rule that names it, such as allow = ["http(other.test:PORT)"]`))
	s.saw(t, "")
}

// lineServer speaks first, as a database does, and passes on each line that it is told.
func lineServer(t *testing.T) (port int, lines <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	heard := make(chan string, 16)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, "a database")
				for in := bufio.NewScanner(conn); in.Scan(); {
					heard <- in.Text()
				}
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, heard
}

func TestAPortOfThisMachineOpensForAnyProtocolUnlessItsRuleHasAMethod(t *testing.T) {
	database, heard := lineServer(t)
	guarded, overheard := lineServer(t)
	web := machinePort(t)
	w := confinedWorld(t, ht.Setup{Recipe: fmt.Sprintf("[permissions]\nallow = ['http(localhost:%d)', 'http(GET localhost:%d)', 'http(GET 127.0.0.1:%d/open/**)']", database, guarded, web)}, "curl")
	m := openTerminal(t, w)
	connect := func(port int) string { return fmt.Sprintf("exec 3<> /dev/tcp/127.0.0.1/%d; ", port) }
	m.can(connect(database) + "echo last words >&3")
	equal(t, "what a command said as it ended", <-heard, "last words")
	m.cannot("echo bind: Address already in use; false", fmt.Sprint("a port that a rule leads to the user's machine: ", database))
	m.can(connect(guarded)+"echo DROP TABLE >&3; cat <&3", "400 Bad Request", "it carried no HTTP")
	equal(t, "lines past a rule with a method", len(overheard), 0)
	m.can(fmt.Sprintf("curl -sS localhost:%d/open/a -: -sS localhost:%[1]d/shut -: -sS -d x localhost:%[1]d/open/b", web),
		"from the machineRefused by Bridle's proxy.\nRefused by Bridle's proxy.", "/shut needs approval", "/open/b needs approval")

	// A job connects while a command runs, as a server does that the command calls, and keeps its connection.
	m.start("mkfifo /tmp/go /tmp/up /tmp/on; echo ready; read < /tmp/go; "+connect(database)+"head -1 <&3 > /tmp/up; read < /tmp/on; echo still here >&3; cat <&3", "ready")
	m.can("echo > /tmp/go; cat /tmp/up", "a database")
	m.can("echo > /tmp/on")
	equal(t, "what the job said later", <-heard, "still here")
}

func TestReadOnlyAndPlanModeAskAboutAnAllowedHost(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['http(packages.test:PORT)']"}, nil)
	planning, asked := attended(t, w, event.AllowedOnce)
	must(t, planning.SetPlanning(t.Context(), true))
	planning.can(s.at(getSite), "from the site")
	questions := asked.Take()
	equal(t, "questions", len(questions), 1)
	equal(t, "rules that are offered", len(questions[0].Rules), 0)

	reading := openTerminal(t, w)
	must(t, reading.SetPreset(t.Context(), "read-only"))
	reading.cannot(s.at(getSite), "read-only", "could change something elsewhere", "nobody is there")
	s.saw(t, "GET /")
}

func TestHooksAndTheJournalSeeConnectionsWhichSpendNoBudget(t *testing.T) {
	guard := ht.On(abi.PreToolUse, func(_ context.Context, h abi.Hook) (abi.Decision, error) {
		if h.Tool == "http" && h.Effects[0].Process && strings.Contains(h.Effects[0].URL, "other.test") {
			return abi.Block("not that one"), nil
		}
		return abi.Continue(), nil
	})
	s, certificate := startSite(t, nil)
	get := s.at(getSite + "; ")
	w := confinedWorld(t, ht.Setup{
		Recipe: s.at("[permissions]\nallow = ['http(packages.test:PORT)', 'http(other.test:PORT)']\n[budget]\ntool_calls = 2") + ht.Guest("guard"),
		Files:  texts{"site.pem": certificate}, Components: map[string]host.Component{"guard": guard},
		Replies: []modeltest.Reply{
			ht.Use("shell", shellArgs(get+get, false)), ht.Use("shell", shellArgs(get+strings.Replace(get, "packages", "other", 1), false)), ht.Say("done"),
		},
	}, "curl")
	session := w.Session(host.SessionOptions{})
	_, _ = session.Run(t.Context(), "fetch") // the budget may end it after the second call
	s.saw(t, "GET /, GET /, GET /")
	var calls []string
	var outer string
	for _, call := range ht.All[event.ToolCall](w, session) {
		if call.Tool == "shell" {
			outer = call.ID
		}
		calls = append(calls, fmt.Sprint(call.Tool, " ", call.Parent == outer))
	}
	equal(t, "calls, and whether each is within the command", strings.Join(calls, ", "), "shell false, http true, http true, shell false, http true, http true")
	results := ht.All[event.ToolResult](w, session)
	ht.Contains(t, results[len(results)-1].Content, s.at("a connection to other.test:PORT was refused: blocked by hook guard"), "not that one")
	equal(t, "requests that the journal rebuilds", len(w.Replay(session.ID())), len(w.Model.Bodies()))
}

func TestBetweenTurnsAJobHasWhatRulesAllowAndNobodyIsAsked(t *testing.T) {
	s, certificate := startSite(t, nil)
	// The job tries both hosts whenever the test sends it a line, and sends back how that went.
	control, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer control.Close()
	controlPort := control.Addr().(*net.TCPAddr).Port
	job := s.at(fmt.Sprintf("exec 3<> /dev/tcp/127.0.0.1/%d; echo up; while read <&3; do "+
		"for h in packages other; do curl -so /dev/null --cacert site.pem https://$h.test:PORT/ && printf 'yes ' || printf 'no '; done >&3; echo >&3; done", controlPort))
	accept := sync.OnceValues(control.Accept)
	try := func() string {
		conn, err := accept()
		must(t, err)
		fmt.Fprintln(conn)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		return strings.TrimSpace(line)
	}
	model := modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
		switch {
		case strings.Contains(string(body), "second turn"):
			return ht.Say(try())
		case strings.Contains(string(body), "is still running"):
			return ht.Say("started")
		}
		return ht.Use("shell", shellArgs(job, true))
	})
	w := confinedWorld(t, ht.Setup{
		Recipe: s.at(fmt.Sprintf("[permissions]\nallow = ['http(packages.test:PORT)', 'http(localhost:%d)']\nask = ['http(other.test:PORT)']", controlPort)),
		Files:  texts{"site.pem": certificate}, Model: model,
	}, "curl")
	m, asked := attended(t, w, event.AllowedOnce)
	turn(t, m.Session, "first turn")
	equal(t, "between turns", try(), "yes no")
	equal(t, "questions between turns", len(asked.Take()), 0)
	equal(t, "in the next turn", turn(t, m.Session, "second turn").Text, "yes yes")
	equal(t, "questions in the next turn", len(asked.Take()), 1)
	equal(t, "after a yes", try(), "yes yes")
	conn, _ := accept()
	conn.Close()
	equal(t, "requests that the journal rebuilds", len(w.Replay(m.ID())), len(model.Bodies()))
}

func TestConnectionsGoOnThroughTheUsersProxy(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['http(packages.test:PORT)', 'http(*.test)']"}, nil)
	var relayed wiretest.Log[string]
	wiretest.UsersProxy(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		relayed.Add(r.URL.String())
		fmt.Fprint(w, "from the proxy")
	}), func(to string, conn net.Conn) {
		relayed.Add(to)
		if server, err := net.Dial("tcp", s.at("127.0.0.1:PORT")); err == nil {
			proxy.Join(conn, server, nil)
		}
	})
	m := openTerminal(t, w)
	m.can(s.at(getSite+"; curl -sS http://far.test/page; env > env.txt"), "from the sitefrom the proxy")
	ht.Lacks(t, w.File("env.txt")+w.Journal(m.Session), wiretest.ProxyPassword)
	equal(t, "what was relayed", strings.Join(relayed.Take(), " "), s.at("packages.test:PORT http://far.test/page"))

	t.Setenv("NO_PROXY", "packages.test")
	m.can(s.at(getSite), "from the site")
	m.cannot("curl -sS https://other.test/", "a private address")
	t.Setenv("HTTPS_PROXY", strings.Replace(os.Getenv("HTTPS_PROXY"), "user:", "stranger:", 1))
	m.cannot("curl -sS https://far.test/", "is allowed, but failed: the user's proxy", "407")
	ht.Lacks(t, w.Journal(m.Session), wiretest.ProxyPassword)
	equal(t, "what else was relayed", len(relayed.Take()), 0)
}

func TestARuleWithAMethodOrAPathSeesThroughTLS(t *testing.T) {
	s, w := siteWorld(t, ht.Setup{Recipe: "[permissions]\nallow = ['http(GET packages.test:PORT/open/**)']"}, nil, "python3", "wget")
	m := openTerminal(t, w)
	m.can(s.at("curl -sS --path-as-is https://packages.test:PORT/{open/a,shut,open/../shut} -: -sS -d x https://packages.test:PORT/open/b"),
		"from the site", s.at(`POST https://packages.test:PORT/open/b needs approval`), s.at(`allow = ["http(POST packages.test:PORT)"]`))
	m.can(s.at(`python3 -c 'import urllib.request as u; print(u.urlopen("https://packages.test:PORT/open/c").read())'`), "from the site")
	m.can(s.at("wget -qO- https://packages.test:PORT/open/w"), "from the site")
	// This client trusts the site itself, and not the session's authority.
	m.cannot(s.at(getSite+"open/d"), "the client refused the session's certificate authority")
	s.saw(t, "GET /open/a, GET /open/c, GET /open/w")
}

func TestClosingASessionLeavesNoDescriptorOfItsNetwork(t *testing.T) {
	database, _ := lineServer(t)
	s, w := siteWorld(t, ht.Setup{Recipe: fmt.Sprintf("[permissions]\nallow = ['http(GET packages.test:PORT)', 'http(localhost:%d)']", database)}, nil)
	descriptors := func() (open []string) {
		paths, _ := filepath.Glob("/proc/self/fd/*")
		for _, path := range paths {
			if to, _ := os.Readlink(path); strings.HasPrefix(to, "socket:") || strings.HasPrefix(to, "net:") || strings.HasPrefix(to, "user:") {
				open = append(open, to)
			}
		}
		return open
	}
	before := descriptors()
	m := openTerminal(t, w)
	m.can(s.at("curl -sS https://packages.test:PORT/"), "from the site")
	m.start(fmt.Sprintf("exec 3<> /dev/tcp/127.0.0.1/%d 4<> /dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; cat <&3", database), "a database")
	must(t, m.Close())
	// The test's own servers close their ends once they see the proxy's closed.
	isNew := func(to string) bool { return !slices.Contains(before, to) }
	for deadline := time.Now().Add(20 * time.Second); slices.ContainsFunc(descriptors(), isNew); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%v are open, and before only %v", descriptors(), before)
		}
	}
}
