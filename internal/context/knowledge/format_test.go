package knowledge

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

const fixture = "testdata/v1.bridle"

// fixtureFiles are what the fixture was packed from.
var fixtureFiles = map[string]string{
	"deploy.md": "# Deploy\n\nShip on Tuesdays.\n\n## Rollback\n\nRun `shipctl undo`, then tell the café.\n",
	"ja/経費.txt": "経費精算は月末までに提出する。\n",
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func readFixture(t testing.TB) *knowledgefile.Package {
	p, err := Read(fixture)
	must(t, err)
	return p
}

func TestTheFirstFormatIsReadAndWritten(t *testing.T) {
	p := readFixture(t)
	if p.String() != "handbook@1" || len(p.Documents) != len(fixtureFiles) {
		t.Fatalf("got %s, with %d documents", p, len(p.Documents))
	}
	for _, d := range p.Documents {
		if string(d.Text) != fixtureFiles[d.Path] {
			t.Errorf("%s is %q", d.Path, d.Text)
		}
	}
	again, _, err := Pack(t.Context(), folder(t, fixtureFiles), "handbook", "1")
	must(t, err)
	if !bytes.Equal(again.Bytes(), p.Bytes()) {
		t.Errorf("packed again, it is %q", again.Bytes())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readFixture(f).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := knowledgefile.Parse(data, "")
		if err != nil {
			return
		}
		if !bytes.Equal(knowledgefile.Encode(p.ID, p.Version, p.Documents), data) {
			t.Error("one package has two spellings")
		}
		if index, err := buildIndex(t.Context(), p); err != nil || decodeIndex(p, index) == nil {
			t.Errorf("it cannot be indexed: %v", err)
		}
	})
}

func TestSaveReplacesNothing(t *testing.T) {
	p, path := readFixture(t), filepath.Join(t.TempDir(), "new", "p.bridle")
	for _, want := range []bool{true, false} {
		if wrote, err := Save(p, path); wrote != want || err != nil {
			t.Errorf("got %v, %v", wrote, err)
		}
	}
	for version, want := range map[string]string{"1": "a version never changes", "2": "holds handbook@1"} {
		other, _, err := Pack(t.Context(), folder(t, map[string]string{"a": "b"}), "handbook", version)
		must(t, err)
		_, err = Save(other, path)
		mentions(t, err, want)
	}
	if saved, err := os.ReadFile(path); err != nil || !bytes.Equal(saved, p.Bytes()) {
		t.Errorf("the file is %q, %v", saved, err)
	}
	must(t, os.WriteFile(path, []byte("notes"), 0o644))
	_, err := Save(p, path)
	mentions(t, err, "exists already")
}
