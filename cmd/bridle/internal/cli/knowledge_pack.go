package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/context/knowledge"
)

type packFlags struct {
	id, version, output string
	asJSON              bool
}

func (a *app) knowledgePackCommand() *cobra.Command {
	var f packFlags
	cmd := &cobra.Command{
		Use:   "pack DIR",
		Short: "Make a package of a folder's text files",
		Long: `Write the text files under DIR to ID-VERSION.bridle, and print the lines that name it in a recipe.

The same documents give the same bytes. What is skipped is named, and no file is ever overwritten.`,
		Example:           "  bridle knowledge pack handbook --version 2 >> harness.toml",
		Args:              takes("the folder of documents"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.packKnowledge(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringVar(&f.id, "id", "", "the package's `ID` (default: the folder's name)")
	cmd.Flags().StringVar(&f.version, "version", "", "the package's `VERSION` (default: a digest of the documents)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to the file, or into the folder, at `PATH`")
	jsonFlag(cmd, &f.asJSON, "one JSON object")
	return cmd
}

func (a *app) packKnowledge(ctx context.Context, dir string, f packFlags) error {
	target, err := a.recipeFile(false)
	if err != nil {
		return err
	}
	p, remarks, err := knowledge.Pack(ctx, dir, f.id, f.version)
	for _, r := range remarks {
		if r.Skipped {
			a.stderr.note("skipped %s: %s", r.Path, r.Reason)
		} else {
			a.stderr.warn(r.Path + ": " + r.Reason)
		}
	}
	if err == nil {
		err = knowledge.Prepare(ctx, target.Own.Cache, p) // so that the first turn need not
	}
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	file := cmp.Or(f.output, ".")
	if info, err := os.Stat(file); err == nil && info.IsDir() || os.IsPathSeparator(file[len(file)-1]) {
		file = filepath.Join(file, p.ID+"-"+p.Version+knowledge.Extension)
	}
	wrote, err := knowledge.Save(p, file)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	if f.asJSON {
		return render.JSON(a.stdout, reportPackage(p, file, remarks))
	}
	source, err := target.Source(file)
	if err != nil {
		return err
	}
	done := "wrote " + file + ":"
	if !wrote {
		done = file + " already holds"
	}
	a.stderr.note("%s %s, %s; add these lines to %s", done, p, render.Count(len(p.Documents), "document"), filepath.Base(target.Path))
	// The blank line lets them be appended to a file whose last line has no end.
	a.stdout.line(render.Plain, "")
	a.stdout.text(recipefile.Knowledge(source, p.SHA256))
	return nil
}
