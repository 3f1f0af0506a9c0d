//go:build unix

package files

import (
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEveryNameThatIsListedCanBeUsed(t *testing.T) {
	f := setup(t, nil)
	if os.Mkdir(f.path("d\xff"), 0o755) != nil {
		t.Skip("this file system takes only UTF-8 names")
	}
	names := map[string]string{"caf\xe9.txt": `caf\xe9.txt`, `caf\xe9.txt`: `caf\x5cxe9.txt`, "a\nb.txt": `a\x0ab.txt`, `a\x2db.txt`: `a\x2db.txt`}
	for name, spelt := range names {
		f.put(tree{"d\xff/" + name: "one\n"})
		path := `d\xff/` + spelt
		f.want(readArgs{Path: `d\xff`}, "...\n"+spelt+"\n")
		f.want(globArgs{"*.txt", `d\xff`}, path+"\n")
		f.want(globArgs{Pattern: `d\xff/*`}, path+"\n")
		f.want(grepArgs{Pattern: "one"}, path+":1:one\n")
		f.want(readArgs{Path: path}, "1\tone\n")
		f.want(editArgs{path, "one", "two", false}, "Edited "+path+"...")
		f.want(writeArgs{path, "three"}, "Replaced "+path+"...")
		if got := f.content("d\xff/" + name); got != "three" {
			t.Errorf("%q holds %q", name, got)
		}
		must(t, os.Remove(f.path("d\xff/"+name)))
	}
}

func FuzzEscapeName(f *testing.F) {
	for _, name := range []string{"é\xe9\\xe9", `\xc3\xa9`, `\x5cx5c`, "\\\xff\u0085", `\x2eenv`} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		spelt := escapeName(name)
		if !utf8.ValidString(spelt) || strings.ContainsFunc(spelt, unicode.IsControl) || unescapeName(spelt) != name {
			t.Fatalf("%q is spelt %q, which means %q", name, spelt, unescapeName(spelt))
		}
		if meant := unescapeName(name); meant != name && escapeName(meant) != name {
			t.Fatalf("%q is a second spelling of %q", name, meant)
		}
	})
}
