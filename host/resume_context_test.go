package host_test

import (
	"os"
	"testing"

	ht "github.com/bridle/bridle/internal/hosttest"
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
