package skill

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func TestAFolderOfSkillsIsBounded(t *testing.T) {
	files := fstest.MapFS{"skills/a-large/SKILL.md": {Data: make([]byte, maxFile+1)}}
	for i := range 2 * maxEntries {
		files[fmt.Sprintf("skills/s%d/SKILL.md", i)] = &fstest.MapFile{Data: []byte("Do it.")}
	}
	w, err := workspace.Find(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	skills, warnings := Sources{Recipe: []recipe.Folder{{FS: files, Path: "skills"}}}.Find(rule.NewSet(w, rule.ReadOnly, false, nil))
	if len(skills) != maxSkills || len(warnings) != 1+maxEntries-maxSkills {
		t.Fatalf("there are %d skills and %d warnings", len(skills), len(warnings))
	}
	for i, want := range []string{"more than 1024 entries", "over the limit of 256 KiB", "more than 256 skills"} {
		if !strings.Contains(warnings[i], want) {
			t.Errorf("warning %d is %q", i, warnings[i])
		}
	}
}

func TestASkillWithNULBytesIsSkipped(t *testing.T) {
	files := fstest.MapFS{"skills/wide/SKILL.md": {Data: []byte("k\x00e\x00y\x00")}}
	w, err := workspace.Find(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	skills, warnings := Sources{Recipe: []recipe.Folder{{FS: files, Path: "skills"}}}.Find(rule.NewSet(w, rule.ReadOnly, false, nil))
	if len(skills) != 0 || len(warnings) != 1 || !strings.Contains(warnings[0], "SKILL.md is skipped: it has NUL") {
		t.Errorf("got %v and the warnings %q", skills, warnings)
	}
}
