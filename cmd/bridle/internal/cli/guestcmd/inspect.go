package guestcmd

import (
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
)

func (a commands) guestInspectCommand() *cobra.Command {
	var f guestFlags
	cmd := &cobra.Command{
		Use:   "inspect REF",
		Short: "Show a guest's digest, events and tools, and the grants that it needs",
		Long:  "Load a guest in the sandbox, with no grants, and show what it says of itself.",
		Args:  app.Takes(refArgument),
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := f.resolve(args[0])
			if err != nil {
				return err
			}
			g, err := a.loadGuest(cmd.Context(), spec)
			if err != nil {
				return err
			}
			if a.JSON {
				return render.JSON(a.Stdout, inspect(g))
			}
			a.showGuest(g)
			return nil
		},
	}
	f.addTo(cmd)
	a.JSONFlag(cmd, "one JSON object, with the guest's whole manifest")
	return cmd
}

type inspection struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// A built-in guest has no file, and so no digest or size.
	SHA256 string `json:"sha256,omitempty"`
	Bytes  int    `json:"bytes,omitempty"`
	app.Abilities
	Needs    abi.Grants   `json:"needs"`
	Manifest abi.Manifest `json:"manifest"`
}

func inspect(g *guest.Guest) inspection {
	i := inspection{Name: g.Name, Source: g.Source, SHA256: g.SHA256, Abilities: app.AbilitiesOf(g), Needs: needsOf(g), Manifest: g.Manifest}
	if g.Code != nil {
		i.Bytes = len(g.Code.Data)
	}
	return i
}

func sizeOf(g recipe.Guest) string { return humanize.IBytes(uint64(len(g.Code.Data))) }

func (a commands) showGuest(g *guest.Guest) {
	rows := render.Table{render.Active.Field("name", g.Name), render.Field("source", g.Source)}
	if g.Code != nil {
		rows = append(rows, render.Field("sha256", g.SHA256), render.Field("size", sizeOf(g.Guest)))
	}
	rows = append(rows, app.AbilitiesOf(g).Table()...)
	needs := render.Plain.Of("no grants")
	if spelt := recipefile.SpellGrants(needsOf(g)); len(spelt) > 0 {
		needs = render.Warn.Of(render.List(spelt))
	}
	a.Stdout.Table("", append(rows, []render.Cell{render.Quiet.Of("needs"), needs})...)
}
