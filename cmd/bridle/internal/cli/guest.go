package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) guestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guest",
		Short: "Write, build, try and install guests",
		Long: `A guest is a hook, a context provider or a tool, and runs as sandboxed WebAssembly.
REF is FILE.wasm, FILE.js, a guest's folder, a bundle (oci://…) or builtin:NAME.

Built in: ` + list(builtin.Names()),
	}
	cmd.AddCommand(a.guestNewCommand(), a.guestBuildCommand(), a.guestInspectCommand(), a.guestCallCommand(), a.guestAddCommand())
	return cmd
}

// guestFlags say how to load a guest that no recipe declares.
type guestFlags struct {
	name, sha256 string
	config       []string
	keys         publicKeys
}

func (f *guestFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "name", "", "call the guest `NAME`, and not after its file")
	cmd.Flags().StringVar(&f.sha256, "sha256", "", "refuse a file with any other `DIGEST`")
	cmd.Flags().StringArrayVar(&f.config, "set", nil, "set `KEY=VALUE` in the guest's config table")
	f.keys.addTo(cmd)
	cmd.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, name := range builtin.Names() {
			if typed != "" && strings.HasPrefix("builtin:"+name, typed) {
				choices = append(choices, "builtin:"+name)
			}
		}
		return choices, cobra.ShellCompDirectiveDefault
	}
}

// withGuest loads a guest as a recipe would, for the length of a function.
func (a *app) withGuest(ctx context.Context, spec recipe.Guest, log func(string), use func(*guest.Guest) error) error {
	s, err := a.site()
	if err != nil {
		return err
	}
	engine := a.engine(s)
	defer engine.Close()
	g, err := guest.Loader{Engine: engine, Log: log}.Load(ctx, spec)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	return use(g)
}

// loadGuest loads a guest to learn what it is. It cannot be called afterwards.
func (a *app) loadGuest(ctx context.Context, spec recipe.Guest) (loaded *guest.Guest, err error) {
	err = a.withGuest(ctx, spec, nil, func(g *guest.Guest) error { loaded = g; return nil })
	return loaded, err
}

// needsOf returns the grants that a guest asks for.
func needsOf(g *guest.Guest) abi.Grants {
	needs := g.Manifest.Needs
	needs.Prompt = needs.Prompt || len(g.Manifest.Sections) > 0
	return needs
}
