//go:build toolchains

package toolchains_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	registryHost = "registry.test"
	registryURL  = "https://" + registryHost
)

// packageRegistry serves files as registryHost. No resolver knows that name, so it is reached through a proxy of the user's.
type packageRegistry struct {
	proxy string
	// authority is the certificate to trust, in PEM.
	authority string

	mu        sync.Mutex
	files     map[string]string
	requested []string
}

func startPackageRegistry(t *testing.T) *packageRegistry {
	r := &packageRegistry{files: map[string]string{}}
	server := httptest.NewUnstartedServer(r)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{r.certify(t)}}
	server.StartTLS()
	t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect || request.Host != registryHost+":443" {
			http.Error(w, "no such host", http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	r.proxy = proxy.URL
	return r
}

func (r *packageRegistry) certify(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	from, to := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	own, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	noError(t, err)
	r.authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own}))
	authority, err = x509.ParseCertificate(own)
	noError(t, err)
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: registryHost}, DNSNames: []string{registryHost}, NotBefore: from, NotAfter: to,
	}, authority, leafKey.Public(), key)
	noError(t, err)
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: leafKey}
}

func (r *packageRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	content, found := r.files[request.URL.Path]
	r.requested = append(r.requested, request.URL.Path)
	r.mu.Unlock()
	if !found {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Cache-Control", "max-age=3600")
	if strings.HasPrefix(content, "{") {
		w.Header().Set("Content-Type", "application/json")
	}
	http.ServeContent(w, request, path.Base(request.URL.Path), time.Time{}, strings.NewReader(content))
}

func (r *packageRegistry) serve(path, content string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[path] = content
}

// takeRequests returns the paths that were asked for since it was last called.
func (r *packageRegistry) takeRequests() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	paths := strings.Join(r.requested, "\n")
	r.requested = nil
	return paths
}

func zipOf(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := archive.Create(name)
		noError(t, err)
		_, err = io.WriteString(file, files[name])
		noError(t, err)
	}
	noError(t, archive.Close())
	return data.String()
}

func tarballOf(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	packed, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	noError(t, err)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		noError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name])), ModTime: time.Unix(1e9, 0)}))
		_, err = io.WriteString(archive, files[name])
		noError(t, err)
	}
	noError(t, archive.Close())
	noError(t, packed.Close())
	return data.String()
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
