package knowledge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/context/search/terms"
	"github.com/bridle/bridle/internal/recipe/knowledgefile"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func cite(t *testing.T, cache, query string, limit int, packages ...*knowledgefile.Package) string {
	t.Helper()
	found, err := Search(t.Context(), cache, packages, query, limit)
	must(t, err)
	var citations []string
	for _, p := range found {
		if p.Relevance <= 0 || p.Relevance >= 1 {
			t.Errorf("%s has the relevance %v", p.Citation(), p.Relevance)
		}
		citations = append(citations, p.Citation())
	}
	return strings.Join(citations, "; ")
}

func TestQueriesAreJustText(t *testing.T) {
	const rollback = "handbook@1 deploy.md:5-7 (Deploy > Rollback)"
	p, cache := readFixture(t), t.TempDir()
	for query, want := range map[string]string{
		"how does a rollback work?":      rollback,
		"CAFE":                           rollback,
		"deploy rollback":                rollback + "; handbook@1 deploy.md:1-3 (Deploy)",
		"精算":                             "handbook@1 ja/経費.txt:1-1",
		`NOT "undo* NEAR(x, 2) text:^{a`: rollback,
		`-undo'); --`:                    rollback,
		`"*^:(`:                          "",
		"":                               "",
		"payroll":                        "",
	} {
		if got := cite(t, cache, query, 5, p); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
}

func TestRareWordsAndShortPassagesWinAcrossPackages(t *testing.T) {
	common := map[string]string{}
	for i := range 40 {
		common[fmt.Sprintf("n%02d.md", i)] = "server server server"
	}
	rare := pack(t, map[string]string{"long.md": "quorum " + strings.Repeat("filler ", 20), "short.md": "quorum"})
	found, err := Search(t.Context(), t.TempDir(), []*knowledgefile.Package{pack(t, common), rare}, "server quorum", 3)
	must(t, err)
	var files []string
	for _, p := range found {
		files = append(files, p.File)
	}
	if !slices.Equal(files, []string{"short.md", "long.md", "n00.md"}) {
		t.Errorf("got %v", files)
	}
}

func TestTheIndexIsKeptAndMadeAgainWhenItMustBe(t *testing.T) {
	cache := t.TempDir()
	want := cite(t, cache, "undo", 1, readFixture(t))
	path := filepath.Join(cache, "knowledge", fmt.Sprintf("%s-%d-%d", readFixture(t).SHA256, indexFormat, terms.Version))
	good, err := os.ReadFile(path)
	must(t, err)

	// A cached index is trusted by its name, so no name may come to mean other bytes.
	if kept, err := os.ReadFile(fmt.Sprintf("testdata/index-%d-%d", indexFormat, terms.Version)); err != nil || !bytes.Equal(kept, good) {
		t.Errorf("the index is not the fixture's (%v); raise indexFormat or terms.Version, and keep a fixture of that", err)
	}

	// Only making an index looks at the context.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, Prepare(ended, cache, readFixture(t)))
	if err := Prepare(ended, t.TempDir(), readFixture(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	flipped := bytes.Clone(good)
	flipped[len(flipped)-1]++
	for _, bad := range [][]byte{nil, good[:len(good)-8], flipped, make([]byte, len(good))} {
		must(t, os.WriteFile(path, bad, 0o600))
		got := cite(t, cache, "undo", 1, readFixture(t))
		if now, _ := os.ReadFile(path); got != want || !bytes.Equal(now, good) {
			t.Errorf("with %d bad bytes, got %q", len(bad), got)
		}
	}
	if got := cite(t, path, "undo", 1, readFixture(t)); got != want {
		t.Errorf("with a cache that cannot be written, got %q", got)
	}
}

func TestHeadings(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.md", "intro\n# A\n\n## B ##\nb\n### C#\nc\n## D\nd", "1-1 |2-5 A > B|6-7 A > B > C#|8-9 A > D"},
		{"a.md", "# A\n```sh\n# comment\n```\n#hashtag\n# B\nb", "1-5 A|6-7 B"},
		{"a.MD", "---\ntitle: x\n---\n# A\na", "1-3 |4-5 A"},
		{"a.rst", "A\n===\na\n\nB\n---\n\nb\n\nC\n~~~\nc\n\nD\n---\nd", "1-3 A|5-12 A > B|14-16 A > D"},
		{"a.py", "a = 1\n# comment\nb = 2", "1-3 "},
		{"a.md", strings.Repeat(strings.Repeat("word ", 100)+"\n\n", 3), "1-3 |5-5 "},
	} {
		var got []string
		for p := range passages(knowledgefile.Document{Path: c.file, Text: []byte(c.text)}) {
			got = append(got, fmt.Sprintf("%d-%d %s", p.FirstLine, p.LastLine, p.Heading))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%q gives %q, want %s", c.text, got, c.want)
		}
	}
}

// checkPassages says how a text's passages lose some of it, or cite the wrong lines.
func checkPassages(text string) error {
	lines, all := strings.Split(text, "\n"), ""
	for p := range passages(knowledgefile.Document{Path: "a.md", Text: []byte(text)}) {
		cited := strings.Join(lines[p.FirstLine-1:p.LastLine], "\n")
		if !strings.Contains(cited, p.Text) || strings.Count(p.Text, "\n") != p.LastLine-p.FirstLine || len(p.Text) > maxPassage || !utf8.ValidString(p.Text+p.Heading) {
			return fmt.Errorf("%+v is not a passage of %q", p, cited)
		}
		all += p.Text
	}
	if strings.Join(strings.Fields(all), "") != strings.Join(strings.Fields(text), "") {
		return fmt.Errorf("the passages come to %q", all)
	}
	return nil
}

func TestPassagesCoverADocumentAndCiteItsLines(t *testing.T) {
	parts := []string{"\n", "\n\n", "# ", "## ", "```", "===", "---", " ", "word", strings.Repeat("長", 700), strings.Repeat("some words ", 40), strings.Repeat("\n", 1700)}
	testenv.Check(t, 300, func(t *rapid.T) {
		if err := checkPassages(strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 40).Draw(t, "parts"), "")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzPassages(f *testing.F) {
	f.Add("# A\n\n```\n# b\n```\n\nC\n---\n" + strings.Repeat("é", 900))
	f.Fuzz(func(t *testing.T, text string) { must(t, checkPassages(strings.ToValidUTF8(text, "?"))) })
}

func TestAPackageOfEndlessTinyPassagesIsRefused(t *testing.T) {
	text := bytes.Repeat([]byte("# .\n.\n"), maxPassages/2)
	p := &knowledgefile.Package{Documents: []knowledgefile.Document{{Path: "-", Text: text}, {Path: "--", Text: text}}}
	mentions(t, Prepare(t.Context(), t.TempDir(), p), "too many passages")
}
