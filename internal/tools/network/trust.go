package network

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/workspace"
)

// trust is a session's certificate authority. It is replaced when other hosts need one.
type trust struct {
	hosts     []string
	authority *proxy.Authority
	// bundle holds the machine's authorities and this one, in PEM.
	bundle []byte
}

// bundleVariables name a file of authorities to the usual clients.
var bundleVariables = strings.Fields(`SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT
	npm_config_cafile CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE DENO_CERT AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH`)

// machineBundles are where systems keep theirs.
var machineBundles = strings.Fields(`/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem
	/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/cert.pem`)

// trustFor gives a proxy an authority for some hosts, if there are any, and returns the
// variables that have its process trust that. The file lies in the session's own /tmp.
func (n *Network) trustFor(p *proxy.Proxy, hosts []string) (env []string, _ error) {
	if len(hosts) == 0 || n.Workspace.Temp == "" {
		return nil, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(n.trust.hosts, host) }) {
		hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts, n.trust.hosts))))
		authority, err := proxy.NewAuthority(hosts)
		if err != nil {
			return nil, err
		}
		own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate()})
		n.trust = trust{hosts, authority, append(machineAuthorities(), own...)}
	}
	p.Authority = n.trust.authority
	name := fmt.Sprintf(".bridle-authorities-%.4x.pem", sha256.Sum256(n.trust.authority.Certificate()))
	path := filepath.Join(confine.TempInSandbox(n.Workspace), name)
	// Java and, if it is built with GnuTLS, wget read none of the usual variables.
	for suffix, content := range map[string][]byte{"": n.trust.bundle, ".jks": javaTrustStore(n.trust.bundle), ".wgetrc": []byte("ca_certificate = " + path + "\n")} {
		if err := putInTemp(n.Workspace, name+suffix, content); err != nil {
			return nil, fmt.Errorf("cannot write the session's certificate authority: %w", err)
		}
	}
	env = []string{javaTrust(path + ".jks"), "WGETRC=" + path + ".wgetrc"}
	for _, variable := range bundleVariables {
		env = append(env, variable+"="+path)
	}
	return env, nil
}

// roots returns the authorities by which the proxy checks a server: all that the user's programs would.
func (n *Network) roots() *x509.CertPool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pool == nil {
		system, _ := x509.SystemCertPool() // then the files must do
		n.pool = cmp.Or(system, x509.NewCertPool())
		n.pool.AppendCertsFromPEM(machineAuthorities())
	}
	return n.pool
}

// machineAuthorities returns the certificates that the user's programs trust, and nothing else that their files may hold.
func machineAuthorities() (all []byte) {
	var files []string
	for _, variable := range bundleVariables {
		files = append(files, os.Getenv(variable))
	}
	if i := slices.IndexFunc(machineBundles, func(path string) bool { return workspace.Follow("/", path) != "" }); i >= 0 && os.Getenv("SSL_CERT_FILE") == "" {
		files = append(files, machineBundles[i])
	}
	seen := map[string]bool{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		for block, rest := pem.Decode([]byte(workspace.ReadSmall(file))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				all = append(all, pem.EncodeToMemory(block)...)
			}
		}
	}
	return all
}

// putInTemp gives a file in the session's /tmp a content. A command may have left anything under that name.
func putInTemp(w workspace.Workspace, name string, content []byte) error {
	path := filepath.Join(w.Temp, name)
	if there, _ := (workspace.Workspace{Root: w.Temp}).ReadFile(path, int64(len(content))); bytes.Equal(there, content) {
		return nil
	}
	return wholefile.Cache(path, content)
}
