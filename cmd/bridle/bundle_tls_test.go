//go:build unix

package main

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"runtime"
	"testing"

	"github.com/bridle/bridle/internal/testkit/bundletest"
)

func TestABundleTravelsOverTLS(t *testing.T) {
	u := newUser(t)
	if runtime.GOOS == "darwin" {
		t.Skip("no variable names a certificate authority here")
	}
	registry := bundletest.Start(t, false)
	front := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", registry.Host
		r.SetXForwarded()
	}})
	defer front.Close()
	u.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	ref := "oci://" + front.Listener.Addr().String() + "/acme/team:v1"
	u.write("team.toml", "permissions.deny = ['read(*.key)']")
	u.write("policy.toml", "extends = ['"+ref+"']")
	u.sh(0, "bridle bundle keygen acme && SSL_CERT_FILE=ca.pem bridle bundle push team.toml "+ref+" --key acme.key")
	const pull = "bridle bundle pull --policy policy.toml --key acme.pub"
	u.sh(1, pull, "certificate")
	u.sh(0, "SSL_CERT_FILE=ca.pem "+pull+" && bridle check --policy policy.toml", "read(*.key)")
}
