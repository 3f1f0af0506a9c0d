package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd/scaffold"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/suggest"
)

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
		return g, exit.With(exit.Usage, err)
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
	switch names := builtin.Names(); {
	case bundle.IsRef(ref):
		return readBundledGuest(ref, f.keys)
	case len(f.keys) > 0:
		return none, fmt.Errorf("--key checks the signature of a bundle, and %s is not one", ref)
	case !isBuiltin:
		return readGuest(ref)
	case !slices.Contains(names, name):
		return none, fmt.Errorf("there is no built-in guest %q%s; there are: %s", name, suggest.Hint(name, names), list(names))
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
	case errors.Is(err, fs.ErrNotExist) && slices.Contains(builtin.Names(), path):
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
	return recipe.Guest{
		Name: recipe.GuestName(absolute), Source: path, Code: &recipe.Source{Name: path, Data: data}, JS: ext == ".js",
		SHA256: fmt.Sprintf("%x", sha256.Sum256(data)),
	}, err
}

func readBundledGuest(text string, keys publicKeys) (g recipe.Guest, _ error) {
	ref, err := bundle.ParseRef(text)
	if err != nil {
		return g, err
	}
	b, err := fetchBundle(ref, keys)
	if err != nil {
		return g, err
	}
	if err := recipe.CheckKind(b, bundle.KindGuest); err != nil {
		return g, fmt.Errorf("%s: %w", ref, err)
	}
	data, err := fs.ReadFile(b.FS(), b.Entry)
	return recipe.Guest{
		Name: recipe.GuestName(text), Source: text, Code: &recipe.Source{Name: text, Data: data},
		JS: strings.EqualFold(filepath.Ext(b.Entry), ".js"), SHA256: fmt.Sprintf("%x", sha256.Sum256(data)),
	}, err
}
