package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd/scaffold"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) guestNewCommand() *cobra.Command {
	var kinds, languages []string
	for _, k := range scaffold.Kinds {
		kinds = append(kinds, k.Name)
	}
	for _, l := range scaffold.Languages {
		languages = append(languages, l.Name)
	}
	var kind, language string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a working guest, with a test, in the folder NAME",
		Example: "  bridle guest new lock-guard --kind hook --lang js",
		Args:    takes("the guest's name"),
		RunE: func(_ *cobra.Command, args []string) error {
			k, l := slices.Index(kinds, kind), slices.Index(languages, language)
			if k < 0 {
				return exit.Usagef("--kind is one of %s, not %q", list(kinds), kind)
			} else if l < 0 {
				return exit.Usagef("--lang is one of %s, not %q", list(languages), language)
			}
			return a.newGuest(filepath.Clean(args[0]), scaffold.Kinds[k], scaffold.Languages[l])
		},
	}
	cmd.Flags().StringVar(&kind, "kind", kinds[0], "`KIND`: "+list(kinds))
	cmd.Flags().StringVar(&language, "lang", languages[0], "`LANGUAGE`: "+list(languages))
	completeWith(cmd, "kind", kinds...)
	completeWith(cmd, "lang", languages...)
	return cmd
}

func (a *app) newGuest(dir string, kind scaffold.Kind, lang scaffold.Language) error {
	name := filepath.Base(dir)
	if err := recipe.CheckGuestName(name); err != nil {
		return exit.With(exit.Usage, err)
	}
	file, err := a.recipeFile(false)
	if err != nil {
		return err
	}
	if err := scaffold.Write(dir, name, kind, lang); errors.Is(err, fs.ErrExist) {
		return exit.Usagef("%s exists already, and is left as it is; choose another name", dir)
	} else if err != nil {
		return err
	}
	source, err := file.Source(filepath.Join(dir, lang.Module))
	if err != nil {
		return err
	}
	a.stdout.done("wrote %s, a guest that %s", filepath.Join(dir, lang.Main), kind.Example)
	folder := shellWord(dir)
	try := fmt.Sprintf("bridle guest call %s %s", folder, shellWord(kind.Message))
	if kind.Stub != "" {
		try += " --stub " + shellWord(kind.Stub)
	}
	steps := [][]cell{{quiet("test"), plain(fmt.Sprintf("(cd %s && %s)", folder, lang.Test))}}
	if lang.Module != lang.Main {
		steps = append(steps, []cell{quiet("build"), plain("bridle guest build " + folder)})
	}
	a.stdout.heading("Next")
	a.stdout.table("  ", append(steps, []cell{quiet("try"), plain(try)}, []cell{quiet("use"), plain("bridle guest add " + folder)})...)
	a.stdout.heading("Or add it to " + filepath.Base(file.Path) + " yourself, unpinned while you work on it")
	a.stdout.text(recipefile.Guest{Name: name, Source: source, Grants: kind.Needs}.String())
	return nil
}

// shellWord quotes a word for a command that the user may copy.
func shellWord(word string) string {
	if !strings.ContainsAny(word, " \"'$`&|;<>(){}[]*?!#~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
