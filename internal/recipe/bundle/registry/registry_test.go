package registry

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"oras.land/oras-go/v2"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/testkit/bundletest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestACopyInAnotherRegistryIsAsGood(t *testing.T) {
	private, public := bundletest.Start(t, true), bundletest.Start(t, false)
	first, second := bundle.Ref{Registry: private.Host, Repository: "acme/team", Tag: "v1"}, bundle.Ref{Registry: public.Host, Repository: "mirror", Tag: "stable"}
	b := bundletest.Sign(t, "acme", "team.toml", map[string]string{"team.toml": "version = 1", "twin.toml": "version = 1", "a/empty": ""})
	for _, config := range []string{t.TempDir(), private.Login(t, "wrong")} {
		t.Setenv("DOCKER_CONFIG", config)
		refused(t, New(t.Context()).Push(first, b), `log in with "docker login `+private.Host)
		_, err := bundle.Read(New(t.Context()), first)
		refused(t, err, "docker login")
	}

	t.Setenv("DOCKER_CONFIG", private.Login(t, bundletest.Password))
	c := New(t.Context())
	if err := c.Push(first, b); err != nil {
		t.Fatal(err)
	}
	if _, err := oras.Copy(t.Context(), c.repository(first), first.Tag, c.repository(second), second.Tag, oras.DefaultCopyOptions); err != nil {
		t.Fatal(err)
	}
	private.Stop()
	for _, ref := range []bundle.Ref{second, second.At(b.Digest)} {
		if got, err := bundle.Read(c, ref); err != nil || !reflect.DeepEqual(got, b) {
			t.Errorf("%s: got %+v, %v", ref, got, err)
		}
	}
}

func TestARegistryWithTLSIsNeverSpokenToWithout(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	_, err := New(t.Context()).Manifest(bundle.Ref{Registry: server.Listener.Addr().String(), Repository: "a", Tag: "v1"})
	refused(t, err, "certificate")
}

func TestAnEndlessBlobIsCutShort(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	}))
	defer server.Close()
	data, err := New(t.Context()).Blob(bundle.Ref{Registry: server.Listener.Addr().String(), Repository: "a"}, "sha256:"+strings.Repeat("0", 64), 10)
	if err != nil || len(data) != 11 {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}

// counter is a transport that sends nothing.
type counter int

func (c *counter) RoundTrip(*http.Request) (*http.Response, error) {
	*c++
	return nil, http.ErrNotSupported
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for _, c := range []struct {
		url          string
		plain, sends bool
	}{
		{"https://registry.test/v2/", false, true},
		{"http://127.0.0.1:5000/v2/", true, true},
		{"http://[::1]:5000/v2/", true, true},
		{"http://localhost/v2/", true, true},
		{"http://registry.test/v2/", true, false},
		{"http://localhost.test/v2/", true, false},
		{"http://127.0.0.1:5000/v2/", false, false},
	} {
		var sent counter
		_, err := encrypted{&sent, c.plain}.RoundTrip(httptest.NewRequest(http.MethodGet, c.url, nil)) //nolint:bodyclose // there is no response
		if (sent > 0) != c.sends {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestPackageHostLinksNoRegistryClient(t *testing.T) {
	out, err := exec.Command(testenv.Need(t, "go"), "list", "-deps", "../../../../host").Output()
	if deps := string(out); err != nil || !strings.Contains(deps, "internal/recipe/bundle\n") || strings.Contains(deps, "oras.land") {
		t.Errorf("got %v, and\n%s", err, deps)
	}
}
