package erase_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/workspace"
)

func TestOnlyFoldersThatAreLongIdleGo(t *testing.T) {
	places := dirs.Dirs{Cache: t.TempDir()}
	ages := map[string]int{"old": 31, "recent": 29, "opening": 40}
	for id, days := range ages {
		then := time.Now().AddDate(0, 0, -days)
		if err := errors.Join(os.MkdirAll(places.Session(id)+"/tmp", 0o700), os.Chtimes(places.Session(id), then, then)); err != nil {
			t.Fatal(err)
		}
	}
	erase.Idle(places, "opening")
	for id := range ages {
		if _, err := os.Stat(places.Session(id)); (err != nil) != (id == "old") {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestAWorkspacesIdleCachesGo(t *testing.T) {
	places := dirs.Dirs{Cache: t.TempDir()}
	long := time.Now().AddDate(0, 0, -31)
	stays := map[string]bool{}
	for _, dir := range []string{places.Commands(), filepath.Join(places.Commands(), "mcp-docs")} {
		for _, root := range []string{"/old", "/used"} {
			cache, err := confine.CacheFolder(dir, workspace.Workspace{Root: root})
			if err := errors.Join(err, os.Mkdir(cache+".bridle", 0o700), os.Chtimes(cache, long, long)); err != nil {
				t.Fatal(err)
			}
			stays[cache], stays[cache+".bridle"] = root == "/used", root == "/used"
		}
		if _, err := confine.CacheFolder(dir, workspace.Workspace{Root: "/used"}); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.MkdirAll(places.Session("opening"), 0o700); err != nil {
		t.Fatal(err)
	}
	erase.Idle(places, "opening")
	for path, want := range stays {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
