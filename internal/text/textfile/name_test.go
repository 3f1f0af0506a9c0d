//go:build unix

package textfile

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzEscapeName(f *testing.F) {
	for _, name := range []string{"é\xe9\\xe9", `\xc3\xa9`, `\x5cx5c`, "\\\xff\u0085", `\x2eenv`} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		spelt := EscapeName(name)
		if !utf8.ValidString(spelt) || strings.ContainsFunc(spelt, unicode.IsControl) || UnescapeName(spelt) != name {
			t.Fatalf("%q is spelt %q, which means %q", name, spelt, UnescapeName(spelt))
		}
		if meant := UnescapeName(name); meant != name && EscapeName(meant) != name {
			t.Fatalf("%q is a second spelling of %q", name, meant)
		}
	})
}
