//go:build unix

package files

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestWrite(t *testing.T) {
	f := setup(t, tree{"link": "-> a/b/c", "dangling": "-> made"})
	f.want(writeArgs{"a/b/c", "1\r\n2"}, "Created a/b/c (2 lines).")
	f.want(writeArgs{"link", "3\r\n"}, "Replaced link (1 line).")
	f.want(writeArgs{"dangling", ""}, "Created dangling (0 lines).")
	f.want(writeArgs{"a", ""}, "error: a is a folder...")
	f.want(writeArgs{"new/", ""}, "error: the path ends in a slash...")
	if _, err := os.Readlink(f.path("link")); err != nil || f.content("a/b/c") != "3\r\n" || f.content("made") != "" {
		t.Errorf("the links were not written through: %v", err)
	}
	f.want(globArgs{Pattern: "*"}, "dangling\nlink\nmade\na/b/c\n")
}

func TestChangesKeepTheModeAndOwner(t *testing.T) {
	for _, args := range everyTool("a")[1:3] {
		f := setup(t, tree{"a": "text"})
		if os.Getuid() == 0 {
			_ = os.Chown(f.path("a"), 1234, 1234) // a container may have no other user
		}
		must(t, os.Chmod(f.path("a"), 0o771))
		before, err := os.Stat(f.path("a"))
		must(t, err)
		f.call(readArgs{Path: "a"})
		f.call(args)
		after, err := os.Stat(f.path("a"))
		must(t, err)
		was, is := before.Sys().(*syscall.Stat_t), after.Sys().(*syscall.Stat_t)
		if f.content("a") != "new" || is.Mode != was.Mode || is.Uid != was.Uid || is.Gid != was.Gid {
			t.Errorf("%T: %+v became %+v", args, was, is)
		}
	}
}

func TestAReadOnlyFileStays(t *testing.T) {
	f := setup(t, tree{"a": "text"})
	must(t, os.Chmod(f.path("a"), 0o444))
	for _, args := range everyTool("a")[1:3] {
		f.want(args, "error: a: the file is read-only...")
	}
	f.want(grepArgs{Pattern: "."}, "a:1:text\n")
}

func TestAFailedWriteLeavesNoTrace(t *testing.T) {
	// The limit binds a whole process, and so also the log that "go test" has this one write.
	if os.Getenv("TEST_FILE_LIMIT") == "" {
		self, err := os.Executable()
		must(t, err)
		cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "TEST_FILE_LIMIT=1")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v: %s", err, out)
		}
		return
	}
	f := setup(t, tree{"a": "old"})
	f.call(readArgs{Path: "a"})
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: limit.Max}))
	got := f.call(writeArgs{"a", strings.Repeat("x", 5<<20)})
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if got != "error: a: file too large" {
		t.Errorf("got %q", got)
	}
	f.want(grepArgs{Pattern: "."}, "a:1:old\n")
}

func TestEditsAtOnceAreAllKept(t *testing.T) {
	f := setup(t, tree{"a": "abcdefgh"})
	var edits sync.WaitGroup
	for letter := range strings.SplitSeq("abcdefgh", "") {
		edits.Go(func() { f.call(editArgs{Path: "a", OldText: letter, NewText: strings.ToUpper(letter)}) })
	}
	if edits.Wait(); f.content("a") != "ABCDEFGH" {
		t.Errorf("got %s", f.content("a"))
	}
}

func TestEdit(t *testing.T) {
	for name, c := range map[string]struct{ before, from, to, after, says string }{
		"one line":       {"a\n\tb\nc", "b", "B", "a\n\tB\nc", "the new text is at line 2"},
		"CRLF":           {"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n", "the new text is at lines 1-3"},
		"a line added":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc", "..."},
		"added at first": {"a\r\nb", "a", "x\na", "x\r\na\r\nb", "..."},
		"CRLF given":     {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n", "..."},
		"mixed":          {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n", "..."},
		"mixed, removed": {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nc\nd", "a\r\nc\r\nd\n", "..."},
		"BOM":            {bom + "a\n", "a\n", "", bom, "removed the text at line 1"},
		"UTF-16":         {utf16("é\r\n😀\r\n"), "é\n", "ü\n\n", utf16("ü\r\n\r\n😀\r\n"), "..."},
		"not UTF-8":      {"\xe9 a \xff\r", "a", "$1", "\xe9 $1 \xff\r", "..."},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, tree{"f": c.before})
			f.want(editArgs{"f", c.from, c.to, false}, "Edited f: "+c.says+".")
			if got := f.content("f"); got != c.after {
				t.Errorf("got %q, want %q", got, c.after)
			}
		})
	}
	f := setup(t, tree{"f": "a\nb\na\n"})
	f.want(editArgs{"f", "a\n", "x\ny\n", true}, "Edited f: 2 replacements, at lines 1, 4.")
}

func TestEditExplainsAFailure(t *testing.T) {
	const code = "package p\n\nfunc one() int {\n\treturn 1\n}\n\nfunc two() int {\n\treturn 2\n}\n"
	var long strings.Builder
	for i := range 40 {
		fmt.Fprintf(&long, "row%d\n", i+1)
	}
	for name, c := range map[string]struct{ content, from, to, says string }{
		"ambiguous":   {code, "return", "x", "matches 2 times, at lines 4, 8;..."},
		"overlapping": {"aaa", "aa", "x", "matches 2 times..."},
		"spaces":      {code, "{\n    return 2", "x", "only in white space...are:\n6\t\n7\tfunc two() int {\n8\t\treturn 2\n9\t}"},
		"near":        {code, "func two() uint {\n\treturn 2", "x", "not found. The nearest lines are:\n6\t\n7\tfunc two...9\t}"},
		"misspelt":    {code, "pakage", "x", "The nearest lines are:\n1\tpackage p..."},
		"far down":    {long.String(), strings.Replace(long.String(), "row30", "other", 1), "x", "are:\n29\trow29\n30\trow30..."},
		"numbered":    {code, "8\t\treturn 2", "x", "Leave out the line numbers..."},
		"done before": {code, "return 3", "return 2", "new_text is already at line 8..."},
		"unlike":      {code, "absent", "x", "read the file again."},
		"not UTF-8":   {"caf\xe9", "caf\ufffd", "x", "bytes that are not UTF-8..."},
		"empty":       {code, "", "x", "old_text is empty..."},
		"no change":   {code, "one", "one", "nothing would change"},
		"binary":      {"a\x00\x00", "a", "x", "binary file..."},
		"damaged":     {utf16("a") + "\x00\xd8", "a", "x", "damaged UTF-16..."},
		"too large":   {strings.Repeat("b", maxChanged) + "a", "a", "x", "up to 16 MiB..."},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, tree{"f": c.content})
			f.want(editArgs{"f", c.from, c.to, false}, "error: ..."+c.says)
			if f.content("f") != c.content {
				t.Error("the file changed")
			}
		})
	}
}

func TestAnEditChangesNoByteOutsideTheMatch(t *testing.T) {
	text := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(s []string) string { return strings.Join(s, "") })
	}
	around, inside := text("a", "\n", "\r\n", "\ra", "\t", "é", "\xe9", bom), text("a", "\n", "\r\n", "\t", "é", "è")
	f := setup(t, nil)
	testenv.Check(t, 100, func(t *rapid.T) {
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		old, to := inside.Draw(t, "lead")+"#"+inside.Draw(t, "trail"), inside.Draw(t, "new")
		f.put(tree{"f": before + old + after})
		result := f.call(editArgs{"f", toLF(old), to, false})
		if strings.Contains(before+after, "\xe9") && strings.ContainsAny(to, "éè") && strings.Contains(result, "mix two encodings") {
			to = old
		}
		middle, keptBefore := strings.CutPrefix(f.content("f"), before)
		middle, keptAfter := strings.CutSuffix(middle, after)
		if !keptBefore || !keptAfter || toLF(middle) != toLF(to) {
			t.Fatalf("%s\ngot %q", result, f.content("f"))
		}
	})
}

func FuzzChange(f *testing.F) {
	f.Add("a\r\nb\nab\r\n", "b\n", "\nc")
	f.Add(" a\n\tb", "a b", "")
	f.Fuzz(func(t *testing.T, text, from, to string) {
		c := change{toLF(from), toLF(to), true}
		if c.from == "" || strings.HasPrefix(text, bom) {
			return
		}
		got, _, err := c.apply(text)
		if (err == nil) != strings.Contains(toLF(text), c.from) && !errors.Is(err, errTooLarge) {
			t.Fatalf("got %v", err)
		}
		want := strings.ReplaceAll(toLF(text), c.from, c.to)
		if err == nil && strings.ReplaceAll(got, "\r", "") != strings.ReplaceAll(want, "\r", "") {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
