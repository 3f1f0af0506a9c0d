package proxy

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/bridle/bridle/abi"
)

// This test only classifies addresses. It connects to none.
func TestReach(t *testing.T) {
	const never = NamedPort + 1
	for least, addresses := range map[Reach]string{
		PublicOnly: "93.184.216.34:22 [2606:2800:220:1::1]:443 [64:ff9b::5db8:d822]:80",
		NamedHost: `10.251.252.253:5432 172.31.252.253:1 192.168.251.252:1 100.64.0.1:1 224.0.0.1:1 255.255.255.255:1 [fd00::1234]:1 [::ffff:10.251.252.253]:1
			[64:ff9b::7f00:1]:1 [2002:7f00:1::]:1 127.0.0.1:80 [::1]:443`,
		NamedPort: "127.0.0.1:5432 127.8.8.8:8080 0.0.0.0:22 [::1]:22 [::]:22 [::ffff:127.0.0.1]:22",
		never:     "169.254.1.1:80 [fe80::1%eth0]:80 [::ffff:169.254.1.1]:80 " + netip.AddrPortFrom(metadata[0], 80).String(),
	} {
		for text := range strings.FieldsSeq(addresses) {
			at := netip.MustParseAddrPort(text)
			for reach := range never {
				err := reach.check(fmt.Sprint("name.test:", at.Port()), at)
				if errors.Is(err, ErrRefused) != (reach < least) {
					t.Errorf("a name for %s at reach %d: %v", at, reach, err)
				}
			}
		}
	}
	if at := netip.MustParseAddrPort("169.254.1.1:80"); NamedHost.check(at.String(), at) != nil || PublicOnly.check(at.String(), at) == nil {
		t.Error("a link-local address must be in reach of just the rule that spells it out")
	}
}

func TestAHostHasOneSpelling(t *testing.T) {
	for host, want := range map[string]string{
		"Example.TEST.": "example.test:1", "::ffff:127.0.0.1": "127.0.0.1:1", "0:0::1": "[::1]:1",
		"2130706433": "", "0x7f.1": "", "127.1": "", "0177.0.0.1": "", "a.0x1": "", "fe80::1%lo": "", "": "", "a.test..": "",
		"bücher.test": "", "a b": "", "a.test/x": "", "u@a.test": "", "*.test": "", "a.test\x00b": "", "a.test\n": "",
	} {
		if to, err := newTarget(host, "1"); (err != nil) != (want == "") || err == nil && to.String() != want {
			t.Errorf("%q is %v, %v", host, to, err)
		}
	}
}

func TestAnAuthorityVouchesOnlyForItsHosts(t *testing.T) {
	a, err := NewAuthority([]string{"a.test", "*.example.test", "localhost"})
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.root)
	for host, want := range map[string]bool{"a.test": true, "b.example.test": true, "localhost": true, "127.0.0.1": true, "b.test": false, "127.0.0.2": false} {
		issued, err := a.certificate(host)
		if err != nil {
			t.Fatal(err)
		}
		leaf, _ := x509.ParseCertificate(issued.Certificate[0])
		_, err = leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		if (err == nil) != want || a.covers(host) != want {
			t.Errorf("%s: covered is %t, and verifying gives %v", host, a.covers(host), err)
		}
	}
}

// refusing is a guard that permits nothing, so that no input can have the proxy connect.
type refusing struct{ asked []abi.Effect }

func (*refusing) LooksInside(abi.Effect) bool { return false }
func (*refusing) Report(string)               {}
func (g *refusing) Permit(_ context.Context, e abi.Effect, _ func(Reach) error) error {
	g.asked = append(g.asked, e)
	return ErrRefused
}

// script is a client that has said all that it will.
type script struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.says.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.heard.Write(p) }
func (*script) Close() error                  { return nil }

func FuzzSocks(f *testing.F) {
	for _, seed := range []string{
		"\x01\x00\x05\x01\x00\x03\x06a.test\x01\xbb", "\x01\x00\x05\x01\x00\x01\x7f\x00\x00\x01\x00\x50", "\x01\x00\x05\x03\x00\x01\x7f\x00\x00\x01\x00\x50",
		"\x01\x00\x05\x01\x00\x04" + strings.Repeat("\x00", 15) + "\x01\x00\x16", "\x01\x02\x01\x01u\x02pw\x05\x01\x00\x03\x01a\x00\x01", "\x01\x00\x05\x01\x00\x03\x06a.t", "",
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, input []byte, locked bool) {
		guard := new(refusing)
		p := &Proxy{Guard: guard}
		if locked {
			p.Password = "pw"
		}
		c := &script{says: iotest.OneByteReader(bytes.NewReader(append([]byte{socksVersion}, input...)))}
		p.Serve(t.Context(), c)
		if bytes.HasSuffix(c.heard.Bytes(), []byte{socksVersion, socksDone, 0, socksIPv4, 0, 0, 0, 0, 0, 0}) || len(guard.asked) > 1 {
			t.Fatalf("it answered %q, after %v", c.heard.Bytes(), guard.asked)
		}
		for _, e := range guard.asked {
			u, err := url.Parse(e.URL)
			if err != nil || locked && !bytes.Contains(input, []byte("\x02pw")) {
				t.Fatalf("it asked about %s: %v", e.URL, err)
			}
			if to, err := targetOf(u); err != nil || to.connection().URL != e.URL {
				t.Fatalf("the rules would read %s as %v: %v", e.URL, to, err)
			}
		}
	})
}

// pieces returns its text in reads of the given sizes, in turn.
type pieces struct {
	text  string
	sizes []byte
	turn  int
}

func (p *pieces) Read(into []byte) (int, error) {
	if p.text == "" {
		return 0, io.EOF
	}
	p.turn++
	n := copy(into[:min(len(into), 1+int(p.sizes[p.turn%len(p.sizes)]))], p.text)
	p.text = p.text[n:]
	return n, nil
}

func FuzzConcealing(f *testing.F) {
	f.Add("canary-token", "", "", []byte{0})
	f.Add("aabaabaab", "aabaab", "aab", []byte{1, 4})
	f.Add("a/b+c\"<d>é-token", "Bearer ", "\n", []byte{200})
	f.Add("x", "{", "}", []byte{2})
	f.Fuzz(func(t *testing.T, token, before, after string, sizes []byte) {
		if token == "" || strings.Contains(token, "*") || len(sizes) == 0 {
			t.Skip()
		}
		s := newSecrets([]string{token})
		conceal := func(text string) string {
			out, err := io.ReadAll(&concealing{from: &pieces{text: text, sizes: sizes}, secrets: s, after: func() {}})
			if err != nil || len(out) != len(text) {
				t.Fatalf("%q became %q: %v", text, out, err)
			}
			return string(out)
		}
		holdsOne := func(text string) bool {
			return slices.ContainsFunc(s, func(secret string) bool { return strings.Contains(text, secret) })
		}
		if plain := before + after; !holdsOne(plain) && conceal(plain) != plain {
			t.Fatalf("%q was changed", plain)
		}
		for _, form := range Forms(token) {
			if out := conceal(before + form + after + form); holdsOne(out) {
				t.Fatalf("a secret is left in %q", out)
			}
		}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			if encoded := encoding.EncodeToString([]byte(before + token + after)); len(token) >= shortestPiece && conceal(encoded) == encoded {
				t.Fatalf("the token is left inside %q", encoded)
			}
		}
	})
}

func TestTheStartOfASecretIsNotPassedOnWhenAnAnswerBreaksOff(t *testing.T) {
	from := io.MultiReader(strings.NewReader("it is canary-tok"), iotest.ErrReader(io.ErrUnexpectedEOF))
	out, err := io.ReadAll(&concealing{from: from, secrets: newSecrets([]string{"canary-token"}), after: func() {}})
	if string(out) != "it is " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestWhereAStandInIsReplaced(t *testing.T) {
	basic := func(login string) string { return "Basic " + encode(login) }
	token := Credential{Host: "a.test/api/**", StandIn: "STAND-IN", Token: "token", Header: "X-Pass"}
	login := Credential{Host: "a.test", StandIn: "STAND-IN", Token: "me:password", Login: true}
	for _, c := range []struct {
		Credential
		url, header, value, want string
	}{
		{token, "https://a.test/api/x", "Authorization", "Bearer STAND-IN", "Bearer token"},
		{token, "https://a.test/api/x", "Private-Token", "STAND-IN", "token"},
		{token, "https://a.test/api/x", "X-Pass", "STAND-IN", "token"},
		{token, "https://a.test/api/x", "Authorization", basic("git:OTHER.STAND-IN"), basic("git:token")},
		{token, "https://a.test/api/x", "Authorization", basic("STAND-IN:"), basic("token:")},
		{login, "https://a.test/", "Authorization", basic("git:STAND-IN"), basic("me:password")},
		{login, "https://a.test/", "Authorization", "Basic STAND-IN", basic("me:password")},
		{token, "https://a.test/api/x", "User-Agent", "STAND-IN", "STAND-IN"},
		{token, "https://a.test/api/x", "X-Amz-Meta-Key", "STAND-IN", "STAND-IN"},
		{token, "https://a.test/api/../x", "Authorization", "STAND-IN", "STAND-IN"},
		{token, "https://b.a.test/api/x", "Authorization", "STAND-IN", "STAND-IN"},
		{token, "http://a.test/api/x", "Authorization", "STAND-IN", "refused"},
	} {
		request := httptest.NewRequest(http.MethodGet, c.url, nil)
		request.Header.Set(c.header, c.value)
		to, _ := targetOf(request.URL)
		_, err := (&Proxy{Credentials: []Credential{c.Credential}}).authorize(request, to, abi.Effect{Kind: abi.HTTP, Method: request.Method, URL: c.url, Process: true})
		got := request.Header.Get(c.header)
		if errors.Is(err, ErrRefused) {
			got = "refused"
		}
		if got != c.want {
			t.Errorf("%s: %s to %s became %s", c.header, c.value, c.url, got)
		}
	}
}

func TestTheSecretPartOfALoginIsConcealed(t *testing.T) {
	for login, want := range map[string]string{"someone:password": "someone, ********", "key-1234:x": "********, x", "key-1234:": "********, "} {
		s := newSecrets(Credential{Token: login, Login: true}.secrets())
		if got := s.without(strings.Replace(login, ":", ", ", 1)); got != want {
			t.Errorf("of %s, %q is left", login, got)
		}
	}
}

// inspecting is a guard that wants to see each request.
type inspecting struct {
	refusing
	reports chan string
}

func (*inspecting) LooksInside(abi.Effect) bool { return true }
func (g *inspecting) Report(why string)         { g.reports <- why }

func TestAClientThatWaitsForAGreetingIsToldWhyNoneComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := &inspecting{reports: make(chan string, 1)}
		_, conn := net.Pipe()
		(&Proxy{Guard: guard}).ServePort(t.Context(), conn, "localhost", 3306)
		if why := <-guard.reports; !strings.Contains(why, "localhost:3306 was closed, because it carried no HTTP") {
			t.Error(why)
		}
	})
}
