package egress

import (
	"strings"
	"testing"
)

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
