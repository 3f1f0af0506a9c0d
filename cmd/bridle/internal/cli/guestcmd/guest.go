// Package guestcmd is "bridle guest".
package guestcmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd/scaffold"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/suggest"
)

type commands struct{ *app.App }

// Command returns "bridle guest".
func Command(shared *app.App) *cobra.Command {
	a := commands{shared}
	cmd := &cobra.Command{
		Use:   "guest",
		Short: "Write, build, try and install guests",
		Long: `A guest is a hook, a context provider or a tool, and runs as sandboxed WebAssembly.
REF is FILE.wasm, FILE.js, a guest's folder, a bundle (oci://…) or builtin:NAME.

Built in: ` + render.List(recipe.BuiltinGuests()),
	}
	cmd.AddCommand(a.guestNewCommand(), a.guestBuildCommand(), a.guestInspectCommand(), a.guestCallCommand(), a.guestAddCommand())
	return cmd
}

// guestFlags say how to load a guest that no recipe declares.
type guestFlags struct {
	name, sha256 string
	config       []string
	keys         pinning.Keys
}

func (f *guestFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "name", "", "call the guest `NAME`, and not after its file")
	cmd.Flags().StringVar(&f.sha256, "sha256", "", "refuse a file with any other `DIGEST`")
	cmd.Flags().StringArrayVar(&f.config, "set", nil, "set `KEY=VALUE` in the guest's config table")
	f.keys.AddTo(cmd)
	cmd.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, name := range recipe.BuiltinGuests() {
			if typed != "" && strings.HasPrefix("builtin:"+name, typed) {
				choices = append(choices, "builtin:"+name)
			}
		}
		return choices, cobra.ShellCompDirectiveDefault
	}
}

// withGuest loads a guest as a recipe would, for the length of a function.
func (a commands) withGuest(ctx context.Context, spec recipe.Guest, log func(string), use func(*guest.Guest) error) error {
	s, err := a.FindSite()
	if err != nil {
		return err
	}
	engine := a.NewEngine(s)
	defer engine.Close()
	g, err := guest.Loader{Engine: engine, Log: log}.Load(ctx, spec)
	if err != nil {
		return exit.AsUsage(err)
	}
	return use(g)
}

// loadGuest loads a guest to learn what it is. It cannot be called afterwards.
func (a commands) loadGuest(ctx context.Context, spec recipe.Guest) (loaded *guest.Guest, err error) {
	err = a.withGuest(ctx, spec, nil, func(g *guest.Guest) error { loaded = g; return nil })
	return loaded, err
}

// needsOf returns the grants that a guest asks for.
func needsOf(g *guest.Guest) abi.Grants {
	needs := g.Manifest.Needs
	needs.Prompt = needs.Prompt || len(g.Manifest.Sections) > 0
	return needs
}

const (
	refArgument = "the guest: FILE.wasm, FILE.js, a guest's folder, oci://… or builtin:NAME"
	// maxGuest is the largest guest that a recipe accepts.
	maxGuest = 64 << 20
)

// resolve reads the guest that ref names, and checks its digest. It compiles nothing.
func (f guestFlags) resolve(ref string) (recipe.Guest, error) {
	g, err := f.read(ref)
	switch {
	case err != nil:
		return g, exit.AsUsage(err)
	case f.sha256 == "":
	case g.Code == nil:
		return g, exit.Usagef("--sha256 pins a file, and %s is not one", ref)
	case !strings.EqualFold(strings.TrimPrefix(f.sha256, "sha256:"), g.SHA256):
		return g, exit.Usagef("%s is not the file that --sha256 pins: its sha256 is %s", g.Source, g.SHA256)
	}
	g.Name, g.Origin = cmp.Or(f.name, g.Name), g.Source
	if err := recipe.CheckGuestName(g.Name); err != nil {
		return g, exit.Usagef("%w, with --name", err)
	}
	config, err := recipefile.ParseConfig(f.config)
	g.Config = config.JSON
	return g, err
}

func (f guestFlags) read(ref string) (none recipe.Guest, _ error) {
	name, isBuiltin := strings.CutPrefix(ref, "builtin:")
	switch names := recipe.BuiltinGuests(); {
	case bundle.IsRef(ref):
		return readBundledGuest(ref, f.keys)
	case f.keys.Accept != nil:
		return none, fmt.Errorf("--key checks the signature of a bundle, and %s is not one", ref)
	case !isBuiltin:
		return readGuest(ref)
	case !slices.Contains(names, name):
		return none, fmt.Errorf("there is no built-in guest %q%s; there are: %s", name, suggest.Hint(name, names), render.List(names))
	}
	return recipe.Guest{Name: name, Source: ref, Builtin: name}, nil
}

func readGuest(path string) (g recipe.Guest, err error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		for _, name := range []string{scaffold.WasmFile, scaffold.ScriptFile} {
			if info, err := os.Stat(filepath.Join(path, name)); err == nil && !info.IsDir() {
				return readGuest(filepath.Join(path, name))
			}
		}
		return g, fmt.Errorf(`%s has no %s or %s; "bridle guest build %[1]s" builds one`, path, scaffold.WasmFile, scaffold.ScriptFile)
	}
	ext := strings.ToLower(filepath.Ext(path))
	switch {
	case errors.Is(err, fs.ErrNotExist) && slices.Contains(recipe.BuiltinGuests(), path):
		return g, fmt.Errorf("%s does not exist (did you mean %q?)", path, "builtin:"+path)
	case errors.Is(err, fs.ErrNotExist):
		return g, fmt.Errorf("%s does not exist; name %s", path, refArgument)
	case err != nil:
		return g, err
	case !info.Mode().IsRegular() || ext != ".wasm" && ext != ".js":
		return g, fmt.Errorf("%s is no .wasm or .js file", path)
	case info.Size() > maxGuest:
		return g, fmt.Errorf("%s is over %d MiB", path, maxGuest>>20)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return g, err
	}
	data, err := os.ReadFile(path)
	return guestWithCode(recipe.GuestName(absolute), path, ext, data), err
}

func readBundledGuest(text string, keys pinning.Keys) (g recipe.Guest, _ error) {
	ref, err := bundle.ParseRef(text)
	if err != nil {
		return g, err
	}
	b, err := pinning.FetchUnpinned(ref, keys)
	if err != nil {
		return g, err
	}
	if err := recipe.CheckKind(b, bundle.KindGuest); err != nil {
		return g, fmt.Errorf("%s: %w", ref, err)
	}
	data, err := fs.ReadFile(b.FS(), b.Entry)
	return guestWithCode(recipe.GuestName(text), text, filepath.Ext(b.Entry), data), err
}

func guestWithCode(name, source, ext string, code []byte) recipe.Guest {
	return recipe.Guest{
		Name: name, Source: source, Code: &recipe.Source{Name: source, Data: code},
		JS: strings.EqualFold(ext, ".js"), SHA256: fmt.Sprintf("%x", sha256.Sum256(code)),
	}
}

// Needs loads the guest at a path with the given values of --set. It returns the
// guest's file, and the grants that it asks for.
func Needs(ctx context.Context, a *app.App, path string, config []string) (file string, _ abi.Grants, _ error) {
	spec, err := guestFlags{name: "guest", config: config}.resolve(path)
	if err != nil {
		return "", abi.Grants{}, err
	}
	g, err := commands{a}.loadGuest(ctx, spec)
	if err != nil {
		return "", abi.Grants{}, err
	}
	return spec.Source, needsOf(g), nil
}
