package erase_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/base/dirs"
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
