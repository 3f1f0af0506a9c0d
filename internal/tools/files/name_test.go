//go:build unix

package files

import (
	"os"
	"testing"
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
