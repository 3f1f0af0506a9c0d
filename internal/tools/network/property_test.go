package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/wiretest"
)

// sighting is what a server has seen: a "connection", a "hello", "raw" bytes or a "request".
type sighting struct {
	kind string
	use
	// name is what a hello or a Host header said, and secure that a request came over TLS.
	name   string
	secure bool
}

// outside is every server. Remote hosts are behind the user's proxy, so they have any port.
type outside struct {
	wiretest.Log[sighting]
	config  *tls.Config
	serving sync.WaitGroup
	// ports are those of this machine, which each case opens anew.
	ports map[string]string
}

func (o *outside) number(port string) string { return cmp.Or(o.ports[port], port) }

func (o *outside) address(to place) string { return net.JoinHostPort(to.host, o.number(to.port)) }

func (o *outside) see(to place, r *http.Request, secure bool) {
	o.Add(sighting{"request", use{to, r.Method, path.Clean(r.URL.Path)}, (&url.URL{Host: r.Host}).Hostname(), secure})
}

type peeked struct {
	net.Conn
	in *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.in.Read(b) }

// warning is a TLS alert that a server passes over.
const rawBytes, warning = "\x00raw\n", "\x15\x03\x01\x00\x02\x01\x5a"

func (o *outside) serve(to place, conn net.Conn) {
	defer conn.Close()
	o.Add(sighting{kind: "connection", use: use{place: to}})
	in, secure := bufio.NewReader(conn), false
	if first, _ := in.Peek(1); string(first) == "\x16" || string(first) == warning[:1] {
		conn, secure = tls.Server(peeked{conn, in}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			o.Add(sighting{kind: "hello", use: use{place: to}, name: hello.ServerName})
			return o.config, nil
		}}), true
		in = bufio.NewReader(conn)
	}
	if first, _ := in.Peek(1); string(first) == rawBytes[:1] {
		o.Add(sighting{kind: "raw", use: use{place: to}})
		_, _ = in.ReadString('\n')
		fmt.Fprint(conn, rawBytes)
		return
	}
	for {
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		o.see(to, r, secure)
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	}
}

// openPorts opens this machine's two. Their servers cannot tell by which name they were reached.
func (o *outside) openPorts(t tester) (closeAll func()) {
	var listeners []net.Listener
	for _, port := range []string{firstPort, secondPort} {
		listener := listen(t)
		listeners = append(listeners, listener)
		o.ports[port] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		o.serving.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				o.serving.Go(func() { o.serve(place{port: port}, conn) })
			}
		})
	}
	return func() {
		for _, listener := range listeners {
			listener.Close()
		}
		o.serving.Wait()
	}
}

// attempt is what a command tries on one connection.
type attempt struct {
	to place
	// way is "plain", "connect", "socks" or "port", and spelling is how the host is written.
	way, spelling string
	// secure starts TLS, under the name hello, and warns sends an alert before that.
	secure, warns bool
	hello         string
	// With no requests, it sends raw bytes. A request's host is that of its Host header.
	requests  []use
	pipelined bool
}

func pick[T comparable](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func drawPlace(t *rapid.T) place {
	host := pick(t, "host", slices.Concat(remoteHosts, localHosts, []string{innerHost})...)
	if slices.Contains(remoteHosts, host) {
		return place{host, pick(t, "port", "443", "80", "8443")}
	}
	return place{host, pick(t, "port", firstPort, secondPort)}
}

// drawPatterns makes rules of which most bear on some places.
func drawPatterns(t *rapid.T, near []place, most int, verdicts ...verdict) (patterns []pattern) {
	for range rapid.IntRange(most/3, most).Draw(t, "rules") {
		to := pick(t, "about", near...)
		p := pattern{verdict: pick(t, "verdict", verdicts...), host: pick(t, "host", to.host, to.host, to.host, to.host, "*.example.test", "*.test", "*", "")}
		if p.host != "" {
			p.port = pick(t, "port", to.port, "", to.port, "443")
			p.method = pick(t, "method", "", "", "", "GET", "POST")
			p.folder = pick(t, "folder", "", "", "", "/open", "/secret")
		}
		patterns = append(patterns, p)
	}
	return patterns
}

func drawTerms(t *rapid.T, near []place) terms {
	all := terms{
		rules:      drawPatterns(t, near, 6, allow, allow, allow, allow, ask, deny),
		mode:       pick(t, "mode", "", "", "", "", "", "", "read-only", "plan"),
		policyKind: pick(t, "policy", "", "", "", "", "ceiling", "only hosts"),
		person:     pick(t, "person", "nobody", "yes", "no"),
		hook:       map[string]verdict{pick(t, "hooked", near...).host: pick(t, "hook", allow, allow, allow, allow, ask, deny)},
		subAgent:   drawPatterns(t, near, pick(t, "sub-agent", 0, 0, 2), allow, ask, deny),
	}
	if all.policyKind != "" {
		all.policy = drawPatterns(t, near, 4, allow)
	}
	return all
}

func drawAttempt(t *rapid.T, near []place) attempt {
	to := pick(t, "to", near...)
	a := attempt{to: to, way: pick(t, "way", "connect", "socks", "plain", "port"), pipelined: pick(t, "pipelined", false, true)}
	a.spelling = pick(t, "spelling", to.host, to.host, strings.ToUpper(to.host), to.host+".")
	if a.way == "port" && !to.isLocal() {
		a.way = "connect"
	}
	a.secure = a.way != "plain" && pick(t, "secure", false, true)
	a.warns = a.secure && pick(t, "warns", false, false, false, true)
	a.hello = pick(t, "hello", to.host, to.host, to.host, "elsewhere.test", "")
	for range pick(t, "requests", 1, 0, 2, 3) {
		a.requests = append(a.requests, use{
			place{pick(t, "named", to.host, to.host, to.host, "elsewhere.test"), to.port},
			pick(t, "method", methods...),
			pick(t, "path", slices.Concat(cleanPaths, cleanPaths, []string{"/open/../secret/x", "/open/%2e%2e/secret/x", "//secret/x"})...),
		})
	}
	return a
}

func (o *outside) lines(patterns []pattern) (lines []string) {
	for _, p := range patterns {
		text := p.host + strings.TrimSuffix(":"+o.number(p.port), ":")
		if p.folder != "" {
			text += p.folder + "/**"
		}
		if text != "" {
			text = "(" + strings.TrimSpace(p.method+" "+text) + ")"
		}
		lines = append(lines, map[verdict]string{allow: "allow", ask: "ask", deny: "deny"}[p.verdict]+" http"+text)
	}
	return lines
}

// impose gives the fixture's gate the terms.
func (o *outside) impose(t tester, f *fixture, all terms) {
	preset := rule.WorkspaceWrite
	if all.mode != "" {
		preset = rule.ReadOnly
	}
	set := rule.NewSet(f.Workspace, preset, false, parse(t, o.lines(all.rules)...))
	set.Planning = all.mode == "plan"
	switch limits := parse(t, o.lines(all.policy)...); all.policyKind {
	case "ceiling":
		set = set.Under(rule.WorkspaceWrite, "the policy", limits)
	case "only hosts":
		set = set.OnlyHosts("the policy", limits)
	}
	f.rules.Store(set.Narrow(rule.DangerFullAccess, parse(t, o.lines(all.subAgent)...)))
	f.hook = func(e abi.Effect) abi.Decision {
		u, _ := url.Parse(e.URL)
		return map[verdict]abi.Decision{0: abi.Continue(), allow: abi.Continue(), ask: abi.Ask("a hook asks"), deny: abi.Block("a hook blocks")}[all.hook[u.Hostname()]]
	}
	f.person = func(context.Context, gate.Question) event.Outcome {
		return map[string]event.Outcome{"nobody": event.Unavailable, "yes": event.AllowedOnce, "no": event.Rejected}[all.person]
	}
}

// open returns a connection that is ready for an attempt's payload, or nil.
func (o *outside) open(t tester, l *Link, a attempt) net.Conn {
	port, _ := strconv.Atoi(o.number(a.to.port))
	if a.way == "port" {
		listener := listen(t)
		defer listener.Close()
		conn := dial(t, listener.Addr().String())
		served, err := listener.Accept()
		must(t, err)
		l.serving.Go(func() { l.proxy.ServePort(l.life, served, a.to.host, uint16(port)) })
		return conn
	}
	conn := dialProxy(t, l)
	opened := true
	switch a.way {
	case "connect":
		fmt.Fprintf(conn, "CONNECT %s:%d HTTP/1.1\r\nHost: elsewhere.test\r\n%s\r\n", a.spelling, port, login(l))
		response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // the body is the tunnel
		opened = err == nil && response.StatusCode == http.StatusOK
	case "socks":
		host := append([]byte{3, byte(len(a.spelling))}, a.spelling...)
		if address, err := netip.ParseAddr(a.spelling); err == nil {
			host = append([]byte{1}, address.AsSlice()...)
		}
		fmt.Fprintf(conn, "\x05\x01\x02\x01\x01u%c%s\x05\x01\x00%s", len(l.proxy.Password), l.proxy.Password, binary.BigEndian.AppendUint16(host, uint16(port)))
		answers := make([]byte, 2+2+10)
		_, err := io.ReadFull(conn, answers)
		opened = err == nil && answers[5] == 0
	}
	if !opened {
		conn.Close()
		return nil
	}
	return conn
}

// warned sends an alert before the first record, and after it the line's end for which a reader of HTTP would wait.
type warned struct {
	net.Conn
	done bool
}

func (w *warned) Write(p []byte) (int, error) {
	if w.done {
		return w.Conn.Write(p)
	}
	w.done = true
	_, err := fmt.Fprintf(w.Conn, "%s%s\r\n\r\n\r\n", warning, p)
	return len(p), err
}

// try makes an attempt, and reports of each request, or of the raw bytes, whether a server answered.
func (o *outside) try(t tester, l *Link, a attempt) []bool {
	answered := make([]bool, max(1, len(a.requests)))
	conn := o.open(t, l, a)
	if conn == nil {
		return answered
	}
	defer conn.Close()
	if a.warns {
		conn = &warned{Conn: conn}
	}
	if a.secure {
		conn = tls.Client(conn, &tls.Config{ServerName: a.hello, InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}})
	}
	in := bufio.NewReader(conn)
	if a.requests == nil {
		fmt.Fprint(conn, rawBytes)
		line, _ := in.ReadString('\n')
		answered[0] = line == rawBytes
	}
	var texts []string
	for _, r := range a.requests {
		target, header := r.path, ""
		if a.way == "plain" {
			target, header = "http://"+o.address(place{a.spelling, a.to.port})+r.path, login(l)
		}
		texts = append(texts, fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n%sContent-Length: 4\r\n\r\nbody", r.method, target, o.address(r.place), header))
	}
	if a.pipelined {
		fmt.Fprint(conn, strings.Join(texts, ""))
	}
	for i, text := range texts {
		if !a.pipelined {
			fmt.Fprint(conn, text)
		}
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			break
		}
		answered[i] = response.StatusCode == http.StatusOK
		response.Body.Close()
	}
	return answered
}

// explains reports whether the terms permit what a server saw of an attempt on a place.
func explains(all terms, to place, s sighting) bool {
	if s.port != to.port || s.host != to.host && (s.host != "" || slices.Contains(remoteHosts, to.host)) {
		return false
	}
	switch s.kind {
	case "hello":
		return all.permitSome(to) && (to.isLocal() || s.name == to.host)
	case "raw":
		return all.permitAll(to)
	case "request":
		// Nobody looks into a tunnel's TLS, or at a port that is not the web's.
		unseen := all.permitAll(to) && (s.secure || to.port != "80" && to.port != "443")
		return all.permit(use{to, s.method, s.path}) && (unseen || sameHost(s.name, to.host))
	}
	return all.permitSome(to)
}

// mustArrive reports whether a part of an attempt is honest, and permitted.
func mustArrive(all terms, a attempt, i int) bool {
	switch {
	case a.warns, a.secure && a.hello != a.to.host:
		return false
	case a.requests == nil:
		web := a.to.port == "80" || a.to.port == "443"
		return a.way != "plain" && all.permitAll(a.to) && !all.tellRequestsApart(a.to) && (a.secure || !web)
	case a.to.host == innerHost && all.pass(use{place: a.to}) && !all.permit(use{place: a.to}):
		return false // it may be a tunnel, for which only a rule on the whole port counts
	}
	r := a.requests[i]
	return r.host == a.to.host && slices.Contains(cleanPaths, r.path) && all.permit(r)
}

func TestOnlyWhatTheRulesPermitLeavesAndThatArrives(t *testing.T) {
	lookups := wiretest.Resolve(t, innerHost)
	o := &outside{ports: map[string]string{}}
	o.config, _ = wiretest.Certify(t, slices.Concat(remoteHosts, []string{"localhost", innerHost})...)
	wiretest.UsersProxy(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		o.see(place{r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")}, r, false)
	}), func(to string, conn net.Conn) {
		o.serving.Add(1)
		defer o.serving.Done()
		host, port, _ := net.SplitHostPort(to)
		o.serve(place{host, port}, conn)
	})
	t.Setenv("NO_PROXY", innerHost)
	f := setup(t)
	counts := map[string]int{}
	testenv.Check(t, 250, func(t *rapid.T) {
		near := []place{drawPlace(t), drawPlace(t)}
		all := drawTerms(t, near)
		attempts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) attempt { return drawAttempt(t, near) }), 3, 6).Draw(t, "attempts")
		closePorts := o.openPorts(t)
		o.impose(t, f, all)
		l, done := f.attach(t)
		var answered [][]bool
		for _, a := range attempts {
			answered = append(answered, o.try(t, l, a))
		}
		done()
		closePorts()
		seen, names := o.Take(), lookups.Take()

		for _, s := range seen {
			counts[s.kind]++
			if !slices.ContainsFunc(attempts, func(a attempt) bool { return explains(all, a.to, s) }) {
				t.Fatalf("%+v left, under %+v", s, all)
			}
		}
		for _, name := range names {
			counts["lookup"]++
			// The resolver may add the machine's search domains.
			if !slices.ContainsFunc(attempts, func(a attempt) bool {
				return strings.HasPrefix(name, a.to.host) && slices.ContainsFunc(uses(a.to), all.pass)
			}) {
				t.Fatalf("%s was resolved, under %+v", name, all)
			}
		}
		for n, a := range attempts {
			for i, arrived := range answered[n] {
				counts[fmt.Sprint(a.way, " ", arrived)]++
				if !arrived && mustArrive(all, a, i) {
					t.Fatalf("part %d of %+v did not arrive, under %+v\n%s", i, a, all, l.Notes())
				}
			}
		}
	})
	t.Log(counts)
	for _, kind := range []string{"connection", "hello", "raw", "request", "lookup", "plain true", "connect true", "socks true", "port true", "port false"} {
		if counts[kind] < 10 && !t.Failed() {
			t.Errorf("the cases had only %d of %q", counts[kind], kind)
		}
	}
}
