// Package wiretest stands for the network in tests: a resolver, a certificate
// authority and a user's proxy, all on loopback. A test that uses it cannot be parallel.
package wiretest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// Log collects what servers see. It is safe for concurrent use.
type Log[T comparable] struct {
	mu   sync.Mutex
	seen []T
}

// Add adds an entry.
func (l *Log[T]) Add(entry T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, entry)
}

// Take returns the entries since it was last called.
func (l *Log[T]) Take() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := l.seen
	l.seen = nil
	return seen
}

// Resolve makes some names mean 127.0.0.1 in this process, and all others nothing. It
// clears the proxy variables, and returns a log of the names that are looked up.
func Resolve(t testing.TB, names ...string) *Log[string] {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	asked := new(Log[string])
	var serving sync.WaitGroup
	serving.Go(func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) == nil && len(m.Questions) == 1 {
				asked.Add(strings.TrimSuffix(m.Questions[0].Name.String(), "."))
				_, _ = server.WriteTo(answer(m, names), from) // the client asks again
			}
		}
	})
	before := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
	t.Cleanup(func() {
		net.DefaultResolver = before
		server.Close()
		serving.Wait()
	})
	return asked
}

func answer(m dnsmessage.Message, names []string) []byte {
	q := m.Questions[0]
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	switch {
	case !slices.Contains(names, strings.TrimSuffix(q.Name.String(), ".")):
		m.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeA:
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
	}
	packet, _ := m.Pack() // it was unpacked from one
	return packet
}

// Certify returns a server's configuration for some names and 127.0.0.1, and the certificate in PEM.
// The user trusts that, by a file that NODE_EXTRA_CA_CERTS names.
func Certify(t testing.TB, names ...string) (_ *tls.Config, certificate string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a test's server"}, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	file := filepath.Join(t.TempDir(), "authority.pem")
	check(t, os.WriteFile(file, text, 0o644))
	t.Setenv("NODE_EXTRA_CA_CERTS", file)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, string(text)
}

// ProxyPassword is what the user's proxy asks for.
const ProxyPassword = "password-of-the-users-proxy"

// UsersProxy starts a proxy that leads nowhere, and names it in this process's variables.
// It hands plain requests to a handler, and each tunnel to a function, after which it closes that.
func UsersProxy(t testing.TB, plain http.Handler, tunnel func(to string, conn net.Conn)) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+ProxyPassword)):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			plain.ServeHTTP(w, r)
		default:
			conn, _, err := http.NewResponseController(w).Hijack()
			if err == nil {
				defer conn.Close()
				tunnel(r.Host, &establishing{Conn: conn})
			}
		}
	}))
	t.Cleanup(server.Close)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		t.Setenv(name, "http://user:"+ProxyPassword+"@"+server.Listener.Addr().String())
	}
}

// establishing answers a CONNECT at the first read, so that a test can note the tunnel before the client goes on.
type establishing struct {
	net.Conn
	once sync.Once
}

func (e *establishing) Read(p []byte) (int, error) {
	e.once.Do(func() { _, _ = io.WriteString(e.Conn, "HTTP/1.1 200 OK\r\n\r\n") }) // the read finds a failure
	return e.Conn.Read(p)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
