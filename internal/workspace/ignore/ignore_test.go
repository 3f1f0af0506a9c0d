package ignore_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/workspace/ignore"
)

// The search tools' tests compare whole trees with git.
var cases = []struct{ patterns, ignored, kept string }{
	{"*.log\n!keep.log", "a.log,x/.log,b.log/", "keep.log,x/keep.log,a.logs"},
	{"/build\ndocs/*.md", "build,docs/a.md", "x/build,x/docs/a.md,docs/x/a.md"},
	{"out/", "out/,x/out/", "out"},
	{"a/**", "a/x,a/x/y/", "a/"},
	{"**/a/**/b", "a/b,x/a/y/z/b", "a/xb"},
	{"a**b", "ab,axb", "a/b"},
	{"# note\n\\#a\n\\!b\nc  \nd\\ ", "#a,!b,c,d ", "# note,d"},
	{"[a-c]\n[!a-y]z\n[[:digit:]]\n[]]", "b,zz,7,]", "d,az"},
	{"{a}\na+", "{a},a+", "a,aa"},
	{"[a\nb\\\n/\n!", "", "[a,a,b,b\\"},
	{strings.Repeat("*a", 40) + "b", "", strings.Repeat("a", 200)},
}

func TestPatterns(t *testing.T) {
	for _, c := range cases {
		list := new(ignore.List).With("", c.patterns)
		for paths, want := range map[string]bool{c.ignored: true, c.kept: false} {
			for path := range strings.SplitSeq(paths, ",") {
				if path != "" && list.Ignores(strings.CutSuffix(path, "/")) != want {
					t.Errorf("%q on %q: want %v", c.patterns, path, want)
				}
			}
		}
	}
}

func TestAnInnerFileComesFirstInItsOwnFolder(t *testing.T) {
	list := new(ignore.List).With("", "*.log").With("sub/", "!a.log\n/b")
	for path, want := range map[string]bool{"a.log": true, "sub/a.log": false, "sub/c.log": true, "sub/b": true, "b": false, "sub/x/b": false} {
		if list.Ignores(path, false) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	for _, c := range cases {
		f.Add(c.patterns, "a/b")
	}
	f.Fuzz(func(t *testing.T, patterns, path string) {
		top, nested := new(ignore.List).With("", patterns), new(ignore.List).With("sub/", patterns)
		if top.Ignores(path, true) != nested.Ignores("sub/"+path, true) {
			t.Error("patterns mean something else in a folder")
		}
	})
}
