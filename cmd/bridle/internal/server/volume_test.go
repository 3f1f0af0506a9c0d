package server_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAFaultOfTheVolumeFailsNoTurn(t *testing.T) {
	site, ctx := prepare(t, ht.Setup{Replies: replies{ht.Say("ok")}}, ""), t.Context()
	offered, err := catalog.Open(ctx, catalog.Config{}, site.world.Options)
	site.check(err)
	defer offered.Close()
	tables, err := store.OnSQLite(ctx, site.world.Options.DataDir)
	site.check(err)
	defer tables.Close()
	r := &runner.Runner{Store: tables, Catalog: offered, Log: slog.New(slog.DiscardHandler)}
	idle := runner.NewLocal(r)
	idle.Drain()
	tables.Dispatcher = idle

	choice, err := offered.Choose("", "", "", "")
	site.check(err)
	s, err := r.Create(ctx, choice, event.Restriction{})
	site.check(err)
	turn, err := tables.Accept(ctx, s.ID, "", "go", store.Quota{Running: 1})
	site.check(err)

	// A link to itself stands for a stale handle: the folder is neither there nor missing.
	root := site.world.Workspace
	site.check(os.Remove(root))
	site.check(os.Symlink(root, root))
	if r.Run(ctx, s.ID) == nil {
		t.Error("the turn is not left for another try")
	}
	site.check(os.Remove(root))
	site.check(os.Mkdir(root, 0o755))
	site.check(r.Run(ctx, s.ID))
	if turn, err = tables.Turn(ctx, s.ID, turn.ID); turn.Reason != event.Completed {
		t.Errorf("got %+v, %v", turn, err)
	}
}
