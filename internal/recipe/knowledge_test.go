package recipe

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

// packed returns the file of a package with one document.
func packed(id, version, text string) string {
	return string(knowledgefile.Encode(id, version, []knowledgefile.Document{{Path: "a.md", Text: []byte(text)}}))
}

func knowing(sources ...string) (text string) {
	for _, source := range sources {
		text += "\n[[knowledge]]\nsource = '" + source + "'\n"
	}
	return text
}

func TestKnowledgeAddsUpAndHasOneVersionOfEachID(t *testing.T) {
	a1, child := packed("a", "1", "one"), "[[agent]]\nname = 'c'\nrecipe = 'child.toml'\n"
	for _, c := range []struct{ recipe, child, want string }{
		{extending("team.toml") + knowing("copy", "b1"), "", "[a@1 b@1]"},
		{knowing("a1") + "sha256 = 'sha256:" + strings.ToUpper(digest([]byte(a1))) + "'", "", "[a@1]"},
		{child + knowing("a1"), knowing("b1", "copy"), "[a@1] [a@1 b@1]"},
		{extending("team.toml") + knowing("a2"), "", "harness.toml:3: a2 holds a@2, and team.toml:2 names a different package with that id, a@1"},
		{knowing("a1", "twin"), "", "one version of each"},
		{child + knowing("a1"), knowing("a2"), "child.toml:2: a2 holds a@2"},
		{knowing("a1") + "sha256 = ''", "", "harness.toml:4: the knowledge package a1 has changed"},
		{knowing("gone"), "", "the knowledge package gone is missing"},
		{knowing("docs"), "", "it is a folder; the source is a file that"},
		{knowing("team.toml"), "", "not a knowledge package"},
		{knowing("../a1"), "", "outside the files"},
		{"[[knowledge]]", "", "needs a package's file"},
	} {
		fsys := fstest.MapFS{}
		for name, text := range map[string]string{
			"harness.toml": c.recipe, "child.toml": c.child, "team.toml": knowing("a1"), "docs/a.md": "",
			"a1": a1, "copy": a1, "a2": packed("a", "2", "two"), "twin": packed("a", "1", "two"), "b1": packed("b", "1", "one"),
		} {
			fsys[name] = &fstest.MapFile{Data: []byte(text)}
		}
		r, err := Load(Sources{FS: fsys, Named: "harness.toml"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(r.Knowledge)
			for _, a := range r.Agents {
				got += fmt.Sprint(" ", a.Recipe.Knowledge)
			}
		}
		if err == nil && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%s\ngot %s, want %s", c.recipe, got, c.want)
		}
	}
}

func TestKnowledgeComesWithABundle(t *testing.T) {
	s := newShelf(t)
	install(t, map[string]string{"team.toml": knowing("a.bridle"), "a.bridle": packed("a", "0", "on the disk")})
	if parts, err := Parts("team.toml"); err != nil || len(parts) != 2 || filepath.Base(parts[1]) != "a.bridle" {
		t.Errorf("a bundle would hold %v, %v", parts, err)
	}
	install(t, map[string]string{"mine.toml": extending(s.put("acme", "team.toml", knowing("a.bridle"), "a.bridle", packed("a", "1", "one")))})
	r, err := Load(Sources{Named: "mine.toml", Bundles: s.Cache})
	if err != nil {
		t.Fatal(err)
	}
	if k := r.Knowledge[0]; k.String() != "a@1" || k.SHA256 != digest(k.Bytes()) || k.Check() != nil {
		t.Errorf("got %s, %s, %v", k, k.SHA256, k.Check())
	}
}
