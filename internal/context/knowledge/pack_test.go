package knowledge

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

// folder writes files into a new folder called Team Docs.
func folder(t testing.TB, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "Team Docs")
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func pack(t testing.TB, files map[string]string) *knowledgefile.Package {
	p, _, err := Pack(t.Context(), folder(t, files), "", "")
	must(t, err)
	return p
}

// fates returns what became of each path.
func fates(t *testing.T, dir string) map[string]string {
	p, remarks, err := Pack(t.Context(), dir, "", "")
	must(t, err)
	got := map[string]string{}
	for _, d := range p.Documents {
		got[d.Path] = "packed"
	}
	for _, r := range remarks {
		got[r.Path] += fmt.Sprintf("(%.9s)", r.Reason)
	}
	return got
}

func TestTheSameTextGivesTheSamePackageHoweverItWasSaved(t *testing.T) {
	const name, text = "café.md", "# Café\n\nOpen at nine.\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	want := pack(t, map[string]string{name: text})
	if want.ID != "team-docs" || len(want.Version) != 12 {
		t.Errorf("got %s", want)
	}
	for _, files := range []map[string]string{
		{name: "\ufeff" + text},
		{name: strings.ReplaceAll(text, "\n", "\r\n")},
		{name: wide},
		{norm.NFD.String(name): text},
		{name: text, ".DS_Store": "x", "old.bridle": string(want.Bytes())},
	} {
		if got := pack(t, files); got.SHA256 != want.SHA256 {
			t.Errorf("%q gives %q", files, got.Bytes())
		}
	}
	for _, files := range []map[string]string{{name: text + "."}, {"b.md": text}} {
		if pack(t, files).Version == want.Version {
			t.Errorf("%q has the same version", files)
		}
	}
}

func TestWhatIsSkippedIsNamed(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.md": "a", "latin.txt": "caf\xe9", "logo.png": "\x89PNG\r\n\x1a\n\x00", "a.pdf": "%PDF-1.4 text", "blank.md": " \n",
		"huge.txt": strings.Repeat("a", knowledgefile.MaxDocument+1), ".env": "KEY=1", ".git/config": "x",
		".gitignore": "drafts/\r\n*.log\r\n", "drafts/b.md": "b", "sub/c.log": "c", "sub/.gitignore": "!d.log", "sub/d.log": "d",
	})
	want := map[string]string{
		"a.md": "packed", "latin.txt": "packed(not UTF-8)", "logo.png": "(binary)", "a.pdf": "(binary)", "blank.md": "(empty)",
		"huge.txt": "(larger th)", ".env": "(hidden)", "drafts": "(ignored b)", "sub/c.log": "(ignored b)", "sub/d.log": "packed",
	}
	outside := folder(t, map[string]string{"private.md": "x"})
	for name, target := range map[string]string{"out": outside, "out.md": filepath.Join(outside, "private.md"), "env.md": ".env", "loop": "."} {
		if os.Symlink(target, filepath.Join(dir, name)) == nil { // Windows may not let us
			want[name] = "(a link)"
		}
	}
	if got := fates(t, dir); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestTheRepositorysPatternsApplyUnlessTheyIgnoreTheWholeFolder(t *testing.T) {
	repository := folder(t, map[string]string{
		".git/HEAD": "", ".gitignore": "/docs/en/private.md\nbuild/**\n", "docs/en/a.md": "a", "docs/en/private.md": "b", "build/site/c.md": "c",
	})
	for dir, want := range map[string]map[string]string{"docs/en": {"a.md": "packed", "private.md": "(ignored b)"}, "build/site": {"c.md": "packed"}} {
		if got := fates(t, filepath.Join(repository, dir)); !maps.Equal(got, want) {
			t.Errorf("%s: got %v", dir, got)
		}
	}
}

func TestPackSaysWhatIsWrong(t *testing.T) {
	dir := folder(t, map[string]string{"a.md": "a", "pictures/b.png": "\x00"})
	for _, c := range []struct{ path, id, version, want string }{
		{"absent", "", "", "cannot pack"},
		{"a.md", "", "", "is not a folder"},
		{"pictures", "", "", "has no text files"},
		{".", "../up", "", "cannot be a package's id"},
		{".", "", "one two", "cannot be a package's version"},
	} {
		_, _, err := Pack(t.Context(), filepath.Join(dir, c.path), c.id, c.version)
		mentions(t, err, c.want)
	}
}
