package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/context/knowledge"
)

func (a *app) knowledgeCommand() *cobra.Command {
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

func reportPackage(p *knowledge.Package, file string, remarks []knowledge.Remark) packageReport {
	r := packageReport{ID: p.ID, Version: p.Version, SHA256: p.SHA256, Path: file, Remarks: remarks}
	for _, d := range p.Documents {
		r.Documents = append(r.Documents, documentReport{d.Path, len(d.Text)})
	}
	return r
}

func readPackage(file string) (*knowledge.Package, error) {
	p, err := knowledge.Read(file)
	if err != nil {
		return nil, exit.Usagef("%s: %w", file, err)
	}
	return p, nil
}

func (a *app) knowledgeInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show a package's id, version, digest and documents",
		Args:  takes("the package's file"),
		RunE:  func(_ *cobra.Command, args []string) error { return a.inspectPackage(args[0], asJSON) },
	}
	jsonFlag(cmd, &asJSON, "one JSON object")
	return cmd
}

func (a *app) inspectPackage(file string, asJSON bool) error {
	p, err := readPackage(file)
	if err != nil {
		return err
	}
	if asJSON {
		return render.JSON(a.stdout, reportPackage(p, file, nil))
	}
	a.stdout.table("", []cell{quiet("id"), plain(p.ID)}, []cell{quiet("version"), plain(p.Version)}, []cell{quiet("sha256"), plain(p.SHA256)})
	a.stdout.heading(render.Count(len(p.Documents), "document"))
	var rows [][]cell
	for _, d := range p.Documents {
		rows = append(rows, []cell{plain(d.Path), quiet(humanize.IBytes(uint64(len(d.Text))))})
	}
	a.stdout.table("  ", rows...)
	return nil
}

func (a *app) knowledgeSearchCommand() *cobra.Command {
	var (
		asJSON bool
		limit  int
	)
	cmd := &cobra.Command{
		Use:     "search FILE QUERY",
		Short:   "Show the passages that a query finds in a package, best first",
		Example: `  bridle knowledge search handbook-1.bridle "how do I roll back?"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if limit < 1 {
				return fmt.Errorf("--limit must be 1 or more, not %d", limit)
			}
			return takes("the package's file", "a query")(cmd, args[:min(len(args), 2)])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.searchPackage(cmd.Context(), args[0], strings.Join(args[1:], " "), limit, asJSON)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 5, "show at most `N` passages")
	jsonFlag(cmd, &asJSON, "one JSON object for each passage")
	return cmd
}

func (a *app) searchPackage(ctx context.Context, file, query string, limit int, asJSON bool) error {
	p, err := readPackage(file)
	if err != nil {
		return err
	}
	own, err := dirs.User()
	if err != nil {
		return err
	}
	found, err := knowledge.Search(ctx, own.Cache, []*knowledge.Package{p}, query, limit)
	if err == nil && len(found) == 0 {
		a.stderr.note("no passage of %s has any of these words", p)
	}
	if asJSON {
		return cmp.Or(err, printEach(a.stdout, found))
	}
	for i, passage := range found {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		a.stdout.line(render.Strong, "%s", passage.Citation())
		a.stdout.text("  " + strings.ReplaceAll(passage.Text, "\n", "\n  "))
	}
	return err
}
