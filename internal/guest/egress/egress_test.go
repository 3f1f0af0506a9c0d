package egress

import (
	"net/netip"
	"strings"
	"testing"
)

// This test only classifies addresses. It connects to none.
func TestPublic(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true: {"93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"},
		false: {
			"127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255",
			"::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::",
		},
	} {
		for _, address := range addresses {
			if got := public(netip.MustParseAddr(address)); got != want {
				t.Errorf("public(%s) = %t", address, got)
			}
		}
	}
}

func TestAPageNamesItsCharacterSet(t *testing.T) {
	for page, want := range map[string]string{
		"<meta charset=\"iso-8859-1\">caf\xe9":                                                 "café",
		"<META http-equiv=Content-Type content='text/html; charset=windows-1252'>\x80 caf\xe9": "€ café",
		"<meta charset=koi8-r>\xc4\xc1":                                                        "да",
		"<meta charset=iso-8859-1>café":                                                        "café",
		"<p>caf\xe9":                                                                           "caf\ufffd",
	} {
		if got := text([]byte(page), "text/html"); !strings.HasSuffix(got, ">"+want) {
			t.Errorf("text(%q) = %q, want it to end in %q", page, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{"caf\xe9", "text/plain; charset=iso-8859-1"},
		{"café", "application/json"},
		{"\xef\xbb\xbfcafé", ""},
		{"\xff\xfec\x00a\x00f\x00\xe9\x00", "text/plain"},
	} {
		if got := text([]byte(c[0]), c[1]); got != "café" {
			t.Errorf("text(%q, %q) = %q", c[0], c[1], got)
		}
	}
}
