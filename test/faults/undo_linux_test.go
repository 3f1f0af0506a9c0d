package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/undotest"
)

// TestUndoAfterKills kills a process in a turn of random file and git operations, and
// often the undo too. Package undotest says what must hold afterwards.
func TestUndoAfterKills(t *testing.T) {
	testenv.Need(t, "bwrap")
	testenv.Need(t, "git")
	var unclear, restored int
	for n := range (*kills + 2) / 3 {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, uint64(n)))
			game := undotest.New(*seed, random.Uint64())
			game.Approves = false
			w := newWorld(t, ht.Setup{Recipe: game.Recipe(), Beside: undotest.Beside, Model: serve(t, game.Answer)})
			defer game.Start(w.Workspace)()
			game.Turn()
			w.turn("one").succeeds()
			game.Turn()
			w.turn("--resume", "last", "two").killInCall(random)
			game.Killed(w.awaitOrphans)
			check(t, game.Err())
			unclear += min(1, strings.Count(w.start("diff", "last").succeeds(), "perhaps by you"))
			if random.IntN(2) == 0 {
				game.Resumed(w.turn("--resume", "last", "three").finishes())
			}

			// The first undo also shows how long one takes.
			began := time.Now()
			restored += game.Undone(2, w.undo("2").Left)
			took := time.Since(began)
			w.start("redo", "last").finishes()
			game.Redone()
			check(t, game.Err())

			p := w.start("rewind", "last", "1", "--yes", "--json")
			timer := time.AfterFunc(time.Duration(random.Int64N(int64(took))), func() { _ = p.Process.Kill() })
			p.wait()
			timer.Stop()
			w.awaitOrphans()
			if w.start("rewind", "last", "--json").succeeds() != "" {
				w.undo("1")
			}
			game.Undone(1, w.lastUndo().Left)
			check(t, game.Err())
		})
	}
	t.Logf("with seed %d, %d kills left changes that no call had recorded, and undos changed %d files", *seed, unclear, restored)
}

// killInCall kills the process a random time after one of its first calls has been allowed, or else lets it end.
func (p *process) killInCall(random *rand.Rand) {
	p.w.t.Helper()
	for calls, more := 1+random.IntN(3), true; calls > 0 && more; {
		var e event.Event
		e, more = p.next()
		if _, starts := e.Data.(event.GateDecision); starts {
			calls--
		}
	}
	timer := time.AfterFunc(time.Duration(random.Int64N(int64(10*time.Millisecond<<random.IntN(5)))), func() { _ = p.Process.Kill() })
	defer timer.Stop()
	if status := p.wait(); status > 0 {
		p.w.t.Fatalf("the turn exited with %d:\n%s", status, &p.stderr)
	}
}

// undo goes back to before a turn.
func (w *world) undo(turn string) event.TurnUndo {
	w.t.Helper()
	w.start("rewind", "last", turn, "--yes").finishes()
	return w.lastUndo()
}

// finishes reports whether the process did all that it was to do. It may not fail otherwise.
func (p *process) finishes() bool {
	p.w.t.Helper()
	const unfinished = 5
	status := p.wait()
	if status != 0 && status != unfinished {
		p.w.t.Fatalf("%q exited with %d:\n%s", p.Args, status, &p.stderr)
	}
	return status == 0
}

func (w *world) lastUndo() (last event.TurnUndo) {
	w.t.Helper()
	for line := range strings.Lines(w.start("log", "last", "--json").succeeds()) {
		var e event.Event
		check(w.t, json.Unmarshal([]byte(line), &e))
		if undo, ok := e.Data.(event.TurnUndo); ok {
			last = undo
		}
	}
	return last
}
