package host_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAResumeSendsNoInstructionsThatTheSessionWentWithout(t *testing.T) {
	for _, setting := range []string{"context.instructions = false", "context.isolated = true"} {
		w := ht.New(t, ht.Setup{Files: texts{"AGENTS.md": "a private note"}, Replies: replies{ht.Say("one"), ht.Say("two"), ht.Say("three")}})
		edit := func(setting string) {
			recipe := setting + "\nmodel = { name = 'test', base_url = '" + w.Model.URL + "' }"
			must(t, os.WriteFile(w.Options.Recipe, []byte(recipe), 0o600))
			w.Reopen()
		}
		edit(setting)
		id := w.Run("go").ID()

		edit("")
		_, err := resumed(t, w, id).Run(t.Context(), "go on")
		must(t, err)
		ht.Lacks(t, w.Sent(), "a private note")

		w.Options.AcceptChanges = true
		_, err = resumed(t, w, id).Run(t.Context(), "and now")
		must(t, err)
		ht.Contains(t, w.Sent(), "a private note")
	}
}

func TestTheResumeCommandSaysWhereToGiveAFlag(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[[guest]]\nsource = 'builtin:loop-guard'\ngrants.state = true", Replies: replies{ht.Say("ok")}})
	id := w.Run("go").ID()
	must(t, os.WriteFile(w.Options.Recipe, []byte("model = { name = 'test', base_url = '"+w.Model.URL+"' }"), 0o600))
	w.Reopen()
	_, err := w.Session(host.SessionOptions{}).Command(t.Context(), "/resume last")
	ht.Contains(t, fmt.Sprint(err), "--accept-changes", "bridle --resume "+id)
}
