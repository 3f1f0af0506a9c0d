package knowledgefile

import (
	"strings"
	"testing"
)

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestBadPackagesAreRefused(t *testing.T) {
	const head = Magic + "1\na 1 1\n"
	for data, want := range map[string]string{
		"":                                       "not a knowledge package",
		Magic + "2\nanything":                    "format 2, and this Bridle reads format 1; upgrade",
		Magic + "0\na 1 1\n1 a\nx\n":             "header",
		Magic + "1\n../a 1 1\n1 a\nx\n":          "header",
		Magic + "1\na \x1b[2J 1\n1 a\nx\n":       "header",
		Magic + "1\na 1 0\n":                     "1 to 100000 documents",
		Magic + "1\na 1 99999999999\n":           "1 to 100000 documents",
		Magic + "1\na 1 2\n1 a\nx\n1 a\ny\n":     "document 2",
		head + "-1 a\nx\n":                       "document 1",
		head + "9223372036854775807 a\nx\n":      "document 1",
		head + "1 ../a\nx\n":                     "document 1",
		head + "1 a\u202egnp\nx\n":               "document 1",
		head + "1 " + strings.Repeat("a", 1<<10): "document 1",
		head + "9 a\nx\n":                        "a is cut short",
		head + "1 a\n\xff\n":                     "not UTF-8",
		head + "1 a\nx\nmore":                    "follows its last document",
	} {
		_, err := Parse([]byte(data), "")
		mentions(t, err, want)
	}
	_, err := Parse(append([]byte(head), make([]byte, MaxSize)...), "")
	mentions(t, err, "larger than 64 MiB")
	whole := Encode("a", "1", []Document{{"b.md", []byte("# B\n")}, {"c/経費.txt", []byte("月末\n")}})
	if _, err := Parse(whole, ""); err != nil {
		t.Fatal(err)
	}
	for n := range whole {
		if _, err := Parse(whole[:n], ""); err == nil {
			t.Errorf("the first %d bytes pass for a package", n)
		}
	}
}
