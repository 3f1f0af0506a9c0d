// Package knowledgecmd is "bridle knowledge".
package knowledgecmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bridle/bridle/internal/recipe/knowledgefile"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/context/knowledge"
)

type commands struct{ *app.App }

// Command returns "bridle knowledge".
func Command(shared *app.App) *cobra.Command {
	a := commands{shared}
	cmd := &cobra.Command{Use: "knowledge", Short: "Pack documents for the model to cite, and look into a package"}
	cmd.AddCommand(a.knowledgePackCommand(), a.knowledgeInspectCommand(), a.knowledgeSearchCommand())
	return cmd
}

type packageReport struct {
	ID        string             `json:"id"`
	Version   string             `json:"version"`
	SHA256    string             `json:"sha256"`
	Path      string             `json:"path"`
	Documents []documentReport   `json:"documents"`
	Remarks   []knowledge.Remark `json:"remarks,omitempty"`
}

type documentReport struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

func reportPackage(p *knowledgefile.Package, file string, remarks []knowledge.Remark) packageReport {
	r := packageReport{ID: p.ID, Version: p.Version, SHA256: p.SHA256, Path: file, Remarks: remarks}
	for _, d := range p.Documents {
		r.Documents = append(r.Documents, documentReport{d.Path, len(d.Text)})
	}
	return r
}

func readPackage(file string) (*knowledgefile.Package, error) {
	p, err := knowledge.Read(file)
	if err != nil {
		return nil, exit.Usagef("%s: %w", file, err)
	}
	return p, nil
}

func (a commands) knowledgeInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show a package's id, version, digest and documents",
		Args:  app.Takes("the package's file"),
		RunE:  func(_ *cobra.Command, args []string) error { return a.inspectPackage(args[0]) },
	}
	a.JSONFlag(cmd, "one JSON object")
	return cmd
}

func (a commands) inspectPackage(file string) error {
	p, err := readPackage(file)
	if err != nil {
		return err
	}
	if a.JSON {
		return render.JSON(a.Stdout, reportPackage(p, file, nil))
	}
	a.Stdout.Table("", render.Field("id", p.ID), render.Field("version", p.Version), render.Field("sha256", p.SHA256))
	a.Stdout.Heading(render.Count(len(p.Documents), "document"))
	var rows render.Table
	for _, d := range p.Documents {
		rows = append(rows, []render.Cell{render.Plain.Of(d.Path), render.Quiet.Of(humanize.IBytes(uint64(len(d.Text))))})
	}
	a.Stdout.Table("  ", rows...)
	return nil
}

func (a commands) knowledgeSearchCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "search FILE QUERY",
		Short:   "Show the passages that a query finds in a package, best first",
		Example: `  bridle knowledge search handbook-1.bridle "how do I roll back?"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if limit < 1 {
				return fmt.Errorf("--limit must be 1 or more, not %d", limit)
			}
			return app.TakesAtLeast("the package's file", "a query")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.searchPackage(cmd.Context(), args[0], strings.Join(args[1:], " "), limit)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 5, "show at most `N` passages")
	a.JSONFlag(cmd, "one JSON object for each passage")
	return cmd
}

func (a commands) searchPackage(ctx context.Context, file, query string, limit int) error {
	p, err := readPackage(file)
	if err != nil {
		return err
	}
	own, err := dirs.User()
	if err != nil {
		return err
	}
	found, err := knowledge.Search(ctx, own.Cache, []*knowledgefile.Package{p}, query, limit)
	if err == nil && len(found) == 0 {
		a.Stderr.Note("no passage of %s has any of these words", p)
	}
	if a.JSON {
		return cmp.Or(err, render.PrintEach(a.Stdout, found))
	}
	for i, passage := range found {
		if i > 0 {
			fmt.Fprintln(a.Stdout)
		}
		a.Stdout.Line(render.Strong, "%s", passage.Citation())
		a.Stdout.Text("  " + strings.ReplaceAll(passage.Text, "\n", "\n  "))
	}
	return err
}

type packFlags struct {
	id, version, output string
}

func (a commands) knowledgePackCommand() *cobra.Command {
	var f packFlags
	cmd := &cobra.Command{
		Use:   "pack DIR",
		Short: "Make a package of a folder's text files",
		Long: `Write the text files under DIR to ID-VERSION.bridle, and print the lines that name it in a recipe.

The same documents give the same bytes. What is skipped is named, and no file is ever overwritten.`,
		Example:           "  bridle knowledge pack handbook --version 2 >> harness.toml",
		Args:              app.Takes("the folder of documents"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.packKnowledge(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringVar(&f.id, "id", "", "the package's `ID` (default: the folder's name)")
	cmd.Flags().StringVar(&f.version, "version", "", "the package's `VERSION` (default: a digest of the documents)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to the file, or into the folder, at `PATH`")
	a.JSONFlag(cmd, "one JSON object")
	return cmd
}

func (a commands) packKnowledge(ctx context.Context, dir string, f packFlags) error {
	target, err := a.RecipeFile(false)
	if err != nil {
		return err
	}
	p, remarks, err := knowledge.Pack(ctx, dir, f.id, f.version)
	for _, r := range remarks {
		if r.Skipped {
			a.Stderr.Note("skipped %s: %s", r.Path, r.Reason)
		} else {
			a.Stderr.Warn(r.Path + ": " + r.Reason)
		}
	}
	if err == nil {
		err = knowledge.Prepare(ctx, target.Own.Cache, p) // so that the first turn need not
	}
	if err != nil {
		return exit.AsUsage(err)
	}
	file := cmp.Or(f.output, ".")
	if info, err := os.Stat(file); err == nil && info.IsDir() || os.IsPathSeparator(file[len(file)-1]) {
		file = filepath.Join(file, p.ID+"-"+p.Version+knowledge.Extension)
	}
	wrote, err := knowledge.Save(p, file)
	if err != nil {
		return exit.AsUsage(err)
	}
	if a.JSON {
		return render.JSON(a.Stdout, reportPackage(p, file, remarks))
	}
	source, err := target.Source(file)
	if err != nil {
		return err
	}
	done := "wrote " + file + ":"
	if !wrote {
		done = file + " already holds"
	}
	a.Stderr.Note("%s %s, %s; add these lines to %s", done, p, render.Count(len(p.Documents), "document"), filepath.Base(target.Path))
	// The blank line lets them be appended to a file whose last line has no end.
	a.Stdout.Line(render.Plain, "")
	a.Stdout.Text(recipefile.Knowledge(source, p.SHA256))
	return nil
}
