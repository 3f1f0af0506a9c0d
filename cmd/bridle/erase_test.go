//go:build unix

package main

import (
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestErasingWhileAServerHasTheJournalOpen(t *testing.T) {
	u, data := newUser(t), t.TempDir()
	ht.ShareCompiled(t, data)
	u.env = append(u.env, "BRIDLE_HOME="+data)
	u.script("[[reply]]\ntext = 'One.'\n[[reply]]\ntext = 'Two.'")
	_, c := startServer(t, u.dir, u.env)
	open, idle := c.NewSession("{}"), c.NewSession(`{"deny":["read(zanzibar)"]}`)
	open.Run("a")
	if len(testenv.FilesWith(t, data, "zanzibar")) == 0 {
		t.Fatal("the text is not there to begin with")
	}

	ht.Contains(t, u.sh(1, "bridle sessions delete "+open.ID+" 2>&1"), open.ID+" is not erased: it is in use")
	ht.Contains(t, u.sh(0, "bridle sessions prune --older-than 0d 2>&1"), open.ID+" is in use, and stays", "erased "+idle.ID)
	for _, text := range []string{"zanzibar", idle.ID} {
		if found := testenv.FilesWith(t, data, text); len(found) > 0 {
			t.Errorf("%s is still in %s", text, found)
		}
	}
	idle.Must(404, idle.At("GET "), "")
	ht.Contains(t, open.Run("b").Text, "Two.")
	u.sh(0, "bridle replay --verify "+open.ID)
}
