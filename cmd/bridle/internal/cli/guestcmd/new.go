package guestcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd/scaffold"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
)

func (a commands) guestNewCommand() *cobra.Command {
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
		Args:    app.Takes("the guest's name"),
		RunE: func(_ *cobra.Command, args []string) error {
			k, l := slices.Index(kinds, kind), slices.Index(languages, language)
			if k < 0 {
				return exit.Usagef("--kind is one of %s, not %q", render.List(kinds), kind)
			} else if l < 0 {
				return exit.Usagef("--lang is one of %s, not %q", render.List(languages), language)
			}
			return a.newGuest(filepath.Clean(args[0]), scaffold.Kinds[k], scaffold.Languages[l])
		},
	}
	cmd.Flags().StringVar(&kind, "kind", kinds[0], "`KIND`: "+render.List(kinds))
	cmd.Flags().StringVar(&language, "lang", languages[0], "`LANGUAGE`: "+render.List(languages))
	app.CompleteWith(cmd, "kind", kinds...)
	app.CompleteWith(cmd, "lang", languages...)
	return cmd
}

func (a commands) newGuest(dir string, kind scaffold.Kind, lang scaffold.Language) error {
	name := filepath.Base(dir)
	if err := recipe.CheckGuestName(name); err != nil {
		return exit.AsUsage(err)
	}
	file, err := a.RecipeFile(false)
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
	a.Stdout.Done("wrote %s, a guest that %s", filepath.Join(dir, lang.Main), kind.Example)
	folder := shellWord(dir)
	try := fmt.Sprintf("bridle guest call %s %s", folder, shellWord(kind.Message))
	if kind.Stub != "" {
		try += " --stub " + shellWord(kind.Stub)
	}
	steps := render.Table{render.Field("test", fmt.Sprintf("(cd %s && %s)", folder, lang.Test))}
	if lang.Module != lang.Main {
		steps = append(steps, render.Field("build", "bridle guest build "+folder))
	}
	a.Stdout.Heading("Next")
	a.Stdout.Table("  ", append(steps, render.Field("try", try), render.Field("use", "bridle guest add "+folder))...)
	a.Stdout.Heading("Or add it to " + filepath.Base(file.Path) + " yourself, unpinned while you work on it")
	a.Stdout.Text(recipefile.Guest{Name: name, Source: source, Grants: kind.Needs}.String())
	return nil
}

// shellWord quotes a word for a command that the user may copy.
func shellWord(word string) string {
	if !strings.ContainsAny(word, " \"'$`&|;<>(){}[]*?!#~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
