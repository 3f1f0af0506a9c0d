//go:build unix

package cmdline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

func create(t *testing.T, rules *rule.Set, names ...string) {
	for _, name := range names {
		path := filepath.Join(rules.Workspace.Root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func destroyed(t *testing.T, rules *rule.Set, text string) []string {
	_, lost, err := cmdline.EffectsAndLosses(text, rules, cmdline.Sandboxed)
	if err != nil {
		t.Errorf("%q: %v", text, err)
	}
	var paths []string
	for _, path := range lost.Whole {
		paths = append(paths, rules.Workspace.Name(path))
	}
	for _, path := range lost.Untracked {
		paths = append(paths, "untracked:"+rules.Workspace.Name(path))
	}
	return paths
}

func TestLosses(t *testing.T) {
	rules := newRules(t)
	create(t, rules, "a", "b", "data/a", "data/x.db", "data/sub/y.db", "data/sub/z", "sub/z", "sub/new")
	if err := os.Symlink("data", filepath.Join(rules.Workspace.Root, "to")); err != nil {
		t.Fatal(err)
	}
	for want, texts := range map[string][]string{
		"": {
			"ls data; cat a >>b 2>&1 >/dev/null; echo rm a", "rm data missing", `rm -rf "$X" $(cat a)`, "cd $(mktemp -d) && rm -rf *", "ls | xargs rm",
			"mv data other", "cp b data", "cp -n a b", "ln -s a b", "tee -a a", "sed s/a/b/ a", "find data -name a", "find . -name '*.pyc' -delete",
			"git clean -nd", "git clean -nx", "git commit -m clean -x", "rsync -n --delete sub/ data", "rsync --delete sub/ host:data",
		},
		"a": {
			"rm -f a", "unlink a", "shred -n 3 a", "truncate -r b a", ": >a", "x &>a", "x >|a", "x | tee a", "dd if=b of=a", "cp b a", "mv b a", "ln -sf b a",
			"sed -i s/x/y/ a", "sort -o a b", "curl -sSo a x", "(cd data); rm a", "rsync b a", `cd "$X"; cd ` + rules.Workspace.Root + "; rm a",
		},
		"a b":    {"rm {a,b}", "rm ?", "find . -maxdepth 1 -type f ! -name x -name '[ab]' -delete"},
		"link":   {"rm link", "mv a link"},
		".env":   {"echo >link", "cp a link"},
		"to":     {"rm -r to"},
		".":      {"git clean -fdx", "cd sub && git clean -fX :/", "git clean -fx '*.db'", "find -delete"},
		"data/a": {"cd data && rm a", "rm to/a", "cp a data", "mv -t data a b", "env -C data rm a", "install -m 644 a data/"},
		"data": {
			"rm -rf data", "sudo sh -c 'rm -r to/'", "find data -type f -delete", "find data -name a -o -name b -delete", "find data -delete -name a",
			"git worktree remove -f data", "git -C data clean -xf", "git clean -e x -fx -- data", "rsync -a --delete sub/ data", "rsync -a --delete host:x/ data/",
		},
		"a untracked:data":          {"rm a; git clean -fd data", "git -C data clean -f; rm a"},
		"data/sub":                  {"rsync -a --delete sub data", "find data -type d -name sub -exec rm -rf {} +"},
		"data/sub/z":                {"cp -r sub data", "cp -a sub/. data/sub", "cp -rT sub data/sub", "rsync -a sub data"},
		"data/sub/y.db data/x.db":   {"find . -name '*.db' -delete", `find data -name '*.db' -exec rm {} \;`},
		"data/a data/sub data/x.db": {"rm -rf data/*"},
	} {
		for _, text := range texts {
			if got := strings.Join(destroyed(t, rules, text), " "); got != want {
				t.Errorf("%s: destroys %q, want %q", text, got, want)
			}
		}
	}
}

func TestLossesInALargeFolder(t *testing.T) {
	rules := newRules(t)
	const files = 500
	for i := range files {
		create(t, rules, fmt.Sprint("many/", i))
	}
	if got := destroyed(t, rules, "rm many/*"); len(got) != files {
		t.Errorf("a glob destroys %d files, want %d", len(got), files)
	}
	// Too much to look at refuses no command, and a search then counts as its whole folder.
	destroyed(t, rules, strings.Repeat("rm many/*;", 50))
	if got := destroyed(t, rules, strings.Repeat("find many -name x -delete;", 50)); len(got) != 1 || got[0] != "many" {
		t.Errorf("long searches destroy %q, want the folder", got)
	}
}
