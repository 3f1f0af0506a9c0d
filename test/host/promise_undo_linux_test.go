package host_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/undotest"
)

// TestEveryChangeIsJudgedAndCanBeUndone runs random scripts of file and git operations,
// with a person's edits between the calls. Package undotest says what must hold.
func TestEveryChangeIsJudgedAndCanBeUndone(t *testing.T) {
	testenv.Need(t, "git")
	testenv.Need(t, "bwrap")
	t.Setenv("HOME", t.TempDir())
	var games, putBack, restored int
	testenv.Check(t, 6, func(r *rapid.T) {
		game := undotest.New(rapid.Uint64().Draw(r, "seed"), rapid.Uint64().Draw(r, "stream"))
		w := ht.New(t, ht.Setup{Recipe: game.Recipe(), Beside: undotest.Beside, Model: modeltest.StartFunc(t, game.Answer)})
		defer w.Close()
		defer game.Start(w.Workspace)()
		opts := host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, ask host.ApprovalRequest) (event.Approval, error) {
			// A yes for a folder is one for what it holds.
			refused := func(e abi.Effect) bool {
				return e.Kind == abi.Write && (game.Refuses(e.Path) || game.Refuses(e.Path+"/file"))
			}
			if slices.ContainsFunc(ask.Effects, refused) {
				return event.Approval{Outcome: event.Rejected}, nil
			}
			return event.Approval{Outcome: event.AllowedOnce}, nil
		}}}
		s := w.Session(opts)
		holds := func(err error) {
			if err == nil {
				err = game.Err()
			}
			if err != nil {
				r.Fatalf("%v\nthe changes: %s", err, describeChanges(ht.All[event.WorkspaceChange](w, s)))
			}
		}
		turns := rapid.IntRange(1, 3).Draw(r, "turns")
		for range turns {
			_, err := s.Run(t.Context(), fmt.Sprint("turn ", game.Turn()))
			holds(err)
		}
		if rapid.Bool().Draw(r, "in another host") {
			w.Reopen()
			resumed, err := w.Resume(t.Context(), s.ID(), opts)
			must(t, err)
			s = resumed
		}
		for _, back := range []int{rapid.IntRange(1, turns).Draw(r, "turns to undo"), turns} {
			undo, err := s.Undo(t.Context(), host.UndoOptions{Turns: back})
			holds(err)
			restored += game.Undone(turns-back+1, undo.Left)
			_, err = s.Redo(t.Context())
			holds(err)
			game.Redone()
			holds(nil)
		}
		games++
		for _, change := range ht.All[event.WorkspaceChange](w, s) {
			putBack += len(slices.DeleteFunc(change.Files, func(f event.ChangedFile) bool { return !f.PutBack }))
		}
	})
	t.Logf("in %d games, %d files were put back, and undos changed %d", games, putBack, restored)
	if putBack == 0 || restored == 0 {
		t.Error("the games put nothing to the test")
	}
}

func TestWithNoStoreACallAsksAndIsStillJudged(t *testing.T) {
	command := ht.Use("shell", shellArgs("sh make.sh", false))
	w := ht.New(t, ht.Setup{
		Recipe:  "[permissions]\npreset = 'workspace-write'\ndeny = ['write(refused)']\n[shell]\nconfine = 'external'",
		Files:   texts{"make.sh": "echo x > refused; echo x >> allowed"},
		Replies: replies{command, ht.Say("done"), command, ht.Say("done")},
	})
	ht.WriteFiles(t, w.Options.DataDir, texts{"checkpoints": "a file is in the way"})
	var asked []string
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, ask host.ApprovalRequest) (event.Approval, error) {
		asked = append(asked, fmt.Sprint(ask.Findings))
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	turn(t, s, "one")
	ht.Contains(t, fmt.Sprint(asked), "no checkpoint can be made")
	equal(t, "the files", w.File("refused")+"|"+w.File("allowed"), "|x\n")

	must(t, os.Remove(filepath.Join(w.Options.DataDir, "checkpoints")))
	turn(t, s, "two")
	equal(t, "asks", len(asked), 1)
	equal(t, "the file", w.File("allowed"), "x\nx\n")
	_, err := s.Undo(t.Context(), host.UndoOptions{})
	must(t, err)
	equal(t, "the file after the undo", w.File("allowed"), "x\n")
}

func describeChanges(changes []event.WorkspaceChange) (text string) {
	for _, change := range changes {
		text += fmt.Sprintf("\n%s %s %v:", change.ID, change.Reversed, change.Left)
		for _, f := range change.Files {
			text += fmt.Sprintf(" [%s %s %s, put back: %t]", f.Kind, f.From, f.Path, f.PutBack)
		}
	}
	return text
}
