package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/rule"
)

// Authority signs the certificates with which a proxy ends TLS. Its key is only ever in
// memory, and it can vouch only for the hosts that it was made for. It is safe for concurrent use.
type Authority struct {
	root  *x509.Certificate
	key   *ecdsa.PrivateKey
	hosts []string

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

// NewAuthority makes one for some hosts, in which * matches anything.
func NewAuthority(hosts []string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root := template("Bridle, for one session: " + rand.Text()[:8])
	root.IsCA, root.MaxPathLenZero, root.KeyUsage = true, true, x509.KeyUsageCertSign
	constrain(root, hosts)
	der, err := x509.CreateCertificate(rand.Reader, root, root, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	root, err = x509.ParseCertificate(der)
	return &Authority{root: root, key: key, hosts: hosts, issued: map[string]*tls.Certificate{}}, err
}

func template(name string) *x509.Certificate {
	const life = 90 * 24 * time.Hour
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{Organization: []string{name}}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(life), BasicConstraintsValid: true}
}

func constrain(root *x509.Certificate, hosts []string) {
	// An empty list would permit all, so each starts with what no server has.
	domains, ranges := []string{"invalid"}, []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(32, 32)}}
	for _, pattern := range hosts {
		for _, host := range aliases(pattern) {
			address, err := netip.ParseAddr(host)
			if err == nil {
				ranges = append(ranges, &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())})
				continue
			}
			if star := strings.LastIndexByte(host, '*'); star >= 0 {
				_, host, _ = strings.Cut(host[star:], ".")
			}
			if strings.Trim(host, "0123456789.") == "" {
				return // the pattern could be any host
			}
			domains = append(domains, host)
		}
	}
	root.PermittedDNSDomains, root.PermittedIPRanges, root.PermittedDNSDomainsCritical = domains, ranges, true
}

func aliases(host string) []string {
	if slices.Contains(rule.Localhost, host) {
		return rule.Localhost
	}
	return []string{host}
}

// covers reports whether the authority was made for a host. A nil one was made for none.
func (a *Authority) covers(host string) bool {
	return a != nil && slices.ContainsFunc(a.hosts, func(pattern string) bool {
		return slices.ContainsFunc(aliases(host), func(name string) bool { return rule.MatchName(pattern, name) })
	})
}

// Certificate returns the authority's own, in DER.
func (a *Authority) Certificate() []byte { return a.root.Raw }

func (a *Authority) certificate(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if issued := a.issued[host]; issued != nil {
		return issued, nil
	}
	const mostKept = 256
	if len(a.issued) == mostKept {
		clear(a.issued)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf := template("Bridle's proxy")
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, name := range aliases(host) {
		if address := net.ParseIP(name); address != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, address)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root, &key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	a.issued[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.issued[host], nil
}
