// Package recipefile adds to a recipe on the disk, for the commands that write
// one. [File] appends and keeps the trust as it was; [Guest] and [Server] spell
// what is appended.
package recipefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// File is a recipe to write to. It need not exist.
type File struct {
	// Path is absolute.
	Path string
	// Root is that of the workspace, and Own are the user's files.
	Root string
	Own  dirs.Dirs
}

// NeedsTrust reports whether the file is the workspace's own.
func (f File) NeedsTrust() bool { return f.Path == filepath.Join(f.Root, recipe.FileName) }

// untrusted reports whether the file may be a stranger's.
func (f File) untrusted() bool {
	_, err := os.Lstat(f.Path)
	return err == nil && f.NeedsTrust() && !recipe.Trusted(f.Root, f.Own.Trust)
}

// Source returns the path by which this recipe names a file: a relative one,
// where the two are likely to move together.
func (f File) Source(file string) (string, error) {
	from, err := workspace.Real(filepath.Dir(f.Path))
	if err != nil {
		return "", err
	}
	folder, err := workspace.Real(filepath.Dir(file))
	if err != nil {
		return "", err
	}
	file = filepath.Join(folder, filepath.Base(file))
	if workspace.Within(from, file) || workspace.Within(f.Root, from) && workspace.Within(f.Root, file) {
		file, err = filepath.Rel(from, file)
	}
	return filepath.ToSlash(file), err
}

// Load reads the file in full, with the other layer that it will meet.
func (f File) Load() (*recipe.Recipe, error) { return f.load(f.untrusted()) }

func (f File) load(untrusted bool) (*recipe.Recipe, error) {
	sources := recipe.Sources{User: f.Own.Recipe}
	if f.Path == f.Own.Recipe {
		sources.Workspace, sources.TrustDir = f.Root, f.Own.Trust
	} else if info, err := os.Lstat(f.Path); err == nil {
		// A stranger's link can lead to any file of the user's, and a stranger's bundle to any host.
		if untrusted && info.Mode()&fs.ModeSymlink != 0 {
			return nil, fmt.Errorf(`%s is a link, and is not trusted; read it, then run "bridle trust"`, f.Path)
		}
		sources.Named, sources.Bundles.Offline = f.Path, untrusted
	}
	return recipe.Load(sources)
}

// Add appends an entry, unless the recipe would then not load. Any pins replace
// the recipe's lock. A recipe that was trusted, or is new, is trusted afterwards;
// in any other the entry does not apply.
func (f File) Add(entry string, pins ...bundle.Pin) (applies bool, err error) {
	untrusted := f.untrusted()
	undo, err := appendText(f.Path, entry)
	if err != nil {
		return false, err
	}
	unpin := func() error { return nil }
	if len(pins) > 0 {
		unpin, err = recipe.WriteLock(bundle.LockName(f.Path), pins)
		if err != nil {
			return false, errors.Join(err, undo())
		}
	}
	if _, err := f.load(untrusted); err != nil {
		return false, errors.Join(exit.Usagef("nothing was added, as the recipe would not load: %w", err), undo(), unpin())
	}
	if f.NeedsTrust() && !untrusted {
		_, err = recipe.Trust(f.Root, f.Own.Trust)
	}
	return !untrusted && err == nil, err
}

// appendText adds a paragraph to a file, in the file's encoding and line ends.
func appendText(path, text string) (undo func() error, err error) {
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return func() error { return os.Remove(path) }, wholefile.Create(path, []byte(text), 0o666)
	} else if err != nil {
		return nil, err
	}
	before, err := textfile.ForEdit(old)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = "\n" + text
	if before.Text != "" && !strings.HasSuffix(before.Text, before.LineEnd()) {
		text = "\n" + text
	}
	text = before.Encode(strings.ReplaceAll(text, "\n", before.LineEnd()))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	undo = func() error { return os.Truncate(path, int64(len(old))) }
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, undo())
	}
	return undo, nil
}

// Guest is a [[guest]].
type Guest struct {
	Name, Source, SHA256 string
	Config               Config
	// Withheld are written as a comment, if nothing is granted.
	Grants, Withheld abi.Grants
}

// String gives the guest's lines in a recipe.
func (g Guest) String() string {
	text := "[[guest]]\nname = " + quote(g.Name) + "\nsource = " + quote(g.Source) + "\n"
	if g.SHA256 != "" {
		text += "sha256 = " + quote(g.SHA256) + "\n"
	}
	if len(g.Config.pairs) > 0 {
		text += "config = " + inlineTable(g.Config.pairs) + "\n"
	}
	if grants := SpellGrants(g.Grants); len(grants) > 0 {
		text += "grants = " + inlineTable(grants) + "\n"
	} else if withheld := SpellGrants(g.Withheld); len(withheld) > 0 {
		text += "# grants = " + inlineTable(withheld) + "\n"
	}
	return text
}

// Server gives the lines of an [[mcp]].
func Server(s recipe.Server) string {
	text := "[[mcp]]\nname = " + quote(s.Name) + "\n"
	if len(s.Command) > 0 {
		text += "command = " + array(s.Command) + "\n"
	}
	if len(s.Env) > 0 {
		text += "env = " + array(s.Env) + "\n"
	}
	if s.URL != "" {
		text += "url = " + quote(s.URL) + "\n"
	}
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		headers = append(headers, quote(name)+" = "+quote(s.Headers[name]))
	}
	if len(headers) > 0 {
		text += "headers = " + inlineTable(headers) + "\n"
	}
	return text
}

// Knowledge gives the lines of a [[knowledge]].
func Knowledge(source, sha256 string) string {
	return "[[knowledge]]\nsource = " + quote(source) + "\nsha256 = " + quote(sha256) + "\n"
}

// quote gives a TOML string. JSON's strings are also TOML's.
func quote(text string) string {
	var quoted strings.Builder
	_ = render.JSON(&quoted, text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

func array(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func inlineTable(pairs []string) string { return "{ " + strings.Join(pairs, ", ") + " }" }

// Config is a guest's config table.
type Config struct {
	// JSON is the table as the guest gets it, and pairs as a recipe spells it.
	JSON  json.RawMessage
	pairs []string
}

var bareKey = lazy.Regexp(`^[\w-]+(\.[\w-]+)*$`)

// ParseConfig reads the values of --set, each KEY=VALUE. A value that is not TOML
// is a string.
func ParseConfig(flags []string) (Config, error) {
	const usage = `--set takes KEY=VALUE, each key once, as in: --set limit=3 --set 'paths=["a", "b"]'`
	var c Config
	for _, flag := range flags {
		key, value, ok := strings.Cut(flag, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return Config{}, exit.Usagef(usage)
		}
		if !bareKey().MatchString(key) {
			key = quote(key)
		}
		if trimmed := strings.TrimSpace(value); isValue(trimmed) {
			value = trimmed
		} else {
			value = quote(value)
		}
		c.pairs = append(c.pairs, key+" = "+value)
	}
	var entry struct{ Config map[string]any }
	_, err := toml.Decode("config = "+inlineTable(c.pairs), &entry)
	if err == nil {
		c.JSON, err = json.Marshal(entry.Config)
	}
	if err != nil {
		return Config{}, exit.Usagef(usage)
	}
	return c, nil
}

// isValue reports whether text is one TOML value, with no comment after it, that
// a guest can be given: JSON has no inf and no nan.
func isValue(text string) bool {
	var decoded map[string]any
	if _, err := toml.Decode("listed = ["+text+"]\nalone = "+text, &decoded); err != nil {
		return false
	}
	_, err := json.Marshal(decoded)
	return err == nil
}

// grantFields yields each grant's name and its field, a *bool or a *[]string. It
// reflects, so that a new grant can never be left out of what the user is shown.
func grantFields(g *abi.Grants) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for field, value := range reflect.ValueOf(g).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !yield(name, value.Addr().Interface()) {
				return
			}
		}
	}
}

// SpellGrants gives each grant as a recipe spells it.
func SpellGrants(g abi.Grants) (spelt []string) {
	for name, field := range grantFields(&g) {
		if on, ok := field.(*bool); ok && *on {
			spelt = append(spelt, name+" = true")
		} else if patterns, ok := field.(*[]string); ok && len(*patterns) > 0 {
			spelt = append(spelt, name+" = "+array(*patterns))
		}
	}
	return spelt
}

// ParseGrants reads the values of --grant, such as rewrite and read=docs/**.
func ParseGrants(flags []string) (abi.Grants, error) {
	var g abi.Grants
	var forms []string
	fields := map[string]any{}
	for name, field := range grantFields(&g) {
		fields[name] = field
		if _, isList := field.(*[]string); isList {
			name += "=…"
		}
		forms = append(forms, name)
	}
	for _, flag := range flags {
		name, value, hasValue := strings.Cut(flag, "=")
		if on, ok := fields[name].(*bool); ok && (!hasValue || value == "true") {
			*on = true
		} else if patterns, ok := fields[name].(*[]string); ok && value != "" && utf8.ValidString(value) {
			*patterns = append(*patterns, value)
		} else {
			return abi.Grants{}, exit.Usagef("--grant takes one of %s; not %q", strings.Join(forms, ", "), flag)
		}
	}
	return g, nil
}
