//go:build unix

package files

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/text/textfile"
)

// refused checks that a call fails with the given words, and changes nothing.
func (f fixture) refused(args any, name, says string) {
	f.Helper()
	before := f.content(name)
	f.want(args, "error: "+name+": ..."+says+"...")
	if f.content(name) != before {
		f.Errorf("%s changed", name)
	}
}

func TestWriteReplacesOnlyWhatWasSeen(t *testing.T) {
	f := setup(t, tree{
		"a": "1\n2\n3\n4\n", "empty": "", "image": "PNG\x00", "key.pem": "\x00", "link": "-> a",
		"long": "a\n" + strings.Repeat("x", maxLineBytes+1) + "\nb\n",
	}, "deny read(*.pem)")
	f.refused(writeArgs{"a", "x"}, "a", "you have not read it")
	f.call(grepArgs{Pattern: "."})
	f.refused(writeArgs{"a", "x"}, "a", "you have not read it")
	f.call(readArgs{"a", 2, 1})
	f.refused(writeArgs{"a", "x"}, "a", "unseen lines: 1, 3-4)")
	f.call(editArgs{"a", "2", "two\nlines", false})
	f.refused(writeArgs{"a", "x"}, "a", "unseen lines: 1, 4-5)")
	f.call(readArgs{"a", 1, 1})
	f.call(readArgs{"link", 4, 0})
	f.want(writeArgs{"a", "mine\n"}, "Replaced a (1 line).")
	f.want(writeArgs{"a", "mine again\n"}, "Replaced a (1 line).")

	for _, saved := range []string{"mine\n", "MINE AGAIN\n", "mine again\nmore\n", ""} {
		f.put(tree{"a": saved})
		f.refused(writeArgs{"a", "x"}, "a", "changed since it was read")
	}
	f.put(tree{"a": "theirs\nmine\n"})
	f.want(editArgs{"a", "mine", "edited", false}, "Edited a...")
	f.refused(writeArgs{"a", "x"}, "a", "changed since it was read")
	must(t, os.Remove(f.path("a")))
	f.want(writeArgs{"a", "x"}, "Created a (1 line).")

	f.want(writeArgs{"empty", "x"}, "Replaced empty (1 line).")
	f.refused(writeArgs{"image", "x"}, "image", "binary file")
	f.refused(writeArgs{"key.pem", "x"}, "key.pem", "the rules do not allow reading it")
	f.call(readArgs{Path: "long"})
	f.refused(writeArgs{"long", "x"}, "long", "unseen lines: 2)")
}

// Every line here is unique, so the test can keep its own account of what the model knows.
func TestAWriteRunsExactlyWhenEveryLineIsKnown(t *testing.T) {
	f := setup(t, nil)
	testenv.Check(t, 60, func(t *rapid.T) {
		f.state = new(fold.State)
		made := 0
		fresh := func(least int) (lines []string) {
			for range rapid.IntRange(least, 3).Draw(t, "lines") {
				made++
				lines = append(lines, fmt.Sprintf("<%d>", made))
			}
			return lines
		}
		var lines []string
		var known map[string]bool
		save := func() {
			lines = append(lines, fresh(1)...)
			known = map[string]bool{}
			f.put(tree{"a": strings.Join(lines, "\n") + "\n"})
		}
		save()
		for range 12 {
			from := rapid.IntRange(0, len(lines)-1).Draw(t, "from")
			to := rapid.IntRange(from+1, len(lines)).Draw(t, "to")
			unknown := func(line string) bool { return !known[line] }
			switch rapid.SampledFrom([]string{"read", "read", "read", "edit", "edit", "write", "write", "save"}).Draw(t, "step") {
			case "save":
				save()
			case "read":
				f.call(readArgs{"a", from + 1, to - from})
				for _, line := range lines[from:to] {
					known[line] = true
				}
			case "edit":
				added := fresh(1)
				f.want(editArgs{"a", strings.Join(lines[from:to], "\n"), strings.Join(added, "\n"), false}, "Edited a...")
				for _, line := range added {
					known[line] = !slices.ContainsFunc(lines[from:to], unknown)
				}
				lines = slices.Replace(lines, from, to, added...)
			case "write":
				written := fresh(1)
				result := f.call(writeArgs{"a", strings.Join(written, "\n") + "\n"})
				refused := strings.HasPrefix(result, "error")
				if refused != slices.ContainsFunc(lines, unknown) {
					t.Fatalf("with %v, of which %v are known: %s", lines, known, result)
				}
				if !refused {
					lines = written
					for _, line := range written {
						known[line] = true
					}
				}
			}
		}
	})
}

func FuzzAnEditOfAFileSeenWholeLeavesItSeen(f *testing.F) {
	f.Add("a\r\nb\nab\r\n", "b\n", "\nc")
	f.Add("aa\na", "a", "\n")
	f.Add("a\n", "a\n", "")
	f.Fuzz(func(t *testing.T, text, from, to string) {
		c := change{toLF(from), toLF(to), true}
		if c.from == "" {
			return
		}
		got, starts, err := c.apply(text)
		if err != nil {
			return
		}
		before := slices.Repeat([]bool{true}, textfile.LineCount(strings.TrimPrefix(text, bom)))
		must(t, checkAllSeen(c.carry(before, starts, textfile.LineCount(strings.TrimPrefix(got, bom)))))
	})
}

func TestWriteKeepsTheFormOfAFile(t *testing.T) {
	bigEndian := func(text string) string {
		wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		return wide
	}
	for name, c := range map[string]struct{ before, content, after string }{
		"LF":             {"a\nb\n", "a\né\n", "a\né\n"},
		"CRLF":           {"a\r\nb\r\n", "x\na\né", "x\r\na\r\né"},
		"CRLF given":     {"a\r\n", "a\r\nb\n", "a\r\nb\r\n"},
		"CRLF asked for": {"a\n", "a\r\n", "a\r\n"},
		"CR":             {"a\rb\r", "a\nc\n", "a\rc\r"},
		"mixed":          {"a\r\nb\n\n\r\nc\r\n", "a\nx\nb\ny\n\n\nc\n", "a\r\nx\r\nb\ny\n\n\r\nc\r\n"},
		"BOM":            {bom + "a\n", "b\n", bom + "b\n"},
		"BOM given":      {bom + "a\r\n", bom + "b\n", bom + "b\r\n"},
		"UTF-16":         {utf16("a\r\n"), "😀\né\n", utf16("😀\r\né\r\n")},
		"UTF-16BE":       {bigEndian("ab\n"), "a longer é\n", bigEndian("a longer é\n")},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, tree{"f": c.before})
			f.call(readArgs{Path: "f"})
			for range 2 {
				f.want(writeArgs{"f", c.content}, "Replaced f...")
				if got := f.content("f"); got != c.after {
					t.Errorf("got %q, want %q", got, c.after)
				}
			}
		})
	}
}

func TestNULSeparatedTextIsNotTakenForUTF16(t *testing.T) {
	f := setup(t, tree{"list": "a\x00b\x00"})
	f.want(readArgs{Path: "list"}, "error: list: this is a binary file...")
	f.want(grepArgs{Pattern: "ab"}, "No matches.\n")
	f.refused(editArgs{"list", "ab", "c", false}, "list", "binary file")
	f.refused(writeArgs{"list", "c"}, "list", "binary file")
}

func TestAFileInAnotherEncodingIsNeverMixed(t *testing.T) {
	f := setup(t, tree{"a": "x = 1\ncaf\xe9 é\n"})
	f.want(readArgs{"a", 1, 1}, "1\tx = 1\n...[This file is not valid UTF-8...")
	f.call(readArgs{Path: "a"})
	f.refused(writeArgs{"a", "x = 2\n"}, "a", "not valid UTF-8")
	f.refused(editArgs{"a", "1", "½", false}, "a", "mix two encodings")
	f.want(editArgs{"a", " é\n", " é\ny = 2\n", false}, "Edited a...")
	if got := f.content("a"); got != "x = 1\ncaf\xe9 é\ny = 2\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzUTF8Check(f *testing.F) {
	f.Add([]byte("aé😀"), uint8(0))
	f.Add([]byte("a\xf0\x9f\x98"), uint8(1))
	f.Add([]byte("\xe2a\x80"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		check := newUTF8Check()
		for part := range slices.Chunk(data, int(size)+1) {
			_, _ = check.Write(part)
		}
		if check.failed(true) == utf8.Valid(data) {
			t.Fatalf("%q: failed is %t", data, check.failed(true))
		}
	})
}

func TestAnEditWithAMarkerSaysHowToGoAroundIt(t *testing.T) {
	f := setup(t, tree{"a": "url = db://me:hunter2@old\n", "docs": "shown as [REDACTED:password]\n"})
	for _, marker := range []string{"[REDACTED:url-password]", "[REDACTED:DB_PASSWORD]"} {
		args := editArgs{"a", "me:" + marker + "@old", "me:" + marker + "@new", false}
		f.refused(args, "a", "the marker "+marker+" is not in the file...Edit around it")
		if strings.Contains(f.call(args), "hunter2") {
			t.Error("the error quotes the secret")
		}
	}
	f.want(editArgs{"a", "@old", "@new", false}, "Edited a...")
	f.refused(editArgs{"docs", "seen as [REDACTED:password]", "x", false}, "docs", "The nearest lines are")
	f.want(editArgs{"docs", "[REDACTED:password]", "x", false}, "Edited docs...")
}
