package network

import (
	"cmp"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/rule"
)

// Service is something that a session connects to.
type Service struct {
	// Name is for the model, which is not told the address.
	Name string
	// Address is a URL, or the pattern of an http rule.
	Address string
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// uses reports whether the service may be at a port of this machine. Any name in a URL may stand for that.
func (s Service) uses(port uint16) bool {
	if !strings.Contains(s.Address, "://") {
		return rule.UsesPort(s.Address, port)
	}
	u, err := url.Parse(s.Address)
	if err != nil {
		return false
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil && !address.IsLoopback() && !address.IsUnspecified() {
		return false
	}
	return strings.TrimLeft(cmp.Or(u.Port(), defaultPorts[u.Scheme]), "0") == strconv.Itoa(int(port))
}

func usersProxies() (services []Service) {
	for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy") {
		address := os.Getenv(name)
		if address != "" && !strings.Contains(address, "://") {
			address = "http://" + address
		}
		services = append(services, Service{"the user's proxy", address})
	}
	return services
}
