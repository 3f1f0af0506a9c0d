package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// openings match the places after which an allow rule might go.
var openings = lazy.Regexp(`allow["']?[ \t]*=[ \t]*\[|(?m)^\x{feff}?[ \t]*\[[ \t]*permissions[ \t]*\].*\n|permissions[ \t]*=[ \t]*\{|(?m)^[ \t]*permissions[ \t]*\.`)

// AddAllow adds an allow rule to a recipe, which need not exist, and changes no
// other byte of it.
func AddAllow(path, rule string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	data, err := location{path: path}.read(maxSize[KindRecipe])
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the recipe %s: %w", path, err)
	}
	var before document
	if _, err := tomlfile.DecodeVersioned(path, data, formatVersion, &before); err != nil || slices.Contains(before.Permissions.Allow, rule) {
		return err
	}
	original, err := textfile.ForEdit(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// Rather than parse TOML again, try each place, and keep the edit that decodes as meant.
	for _, edited := range withAllow(original.Text, original.LineEnd(), rule) {
		edited = original.Encode(edited)
		var after document
		if _, err := tomlfile.DecodeVersioned(path, []byte(edited), formatVersion, &after); err == nil &&
			slices.Equal(after.Permissions.Allow, append([]string{rule}, before.Permissions.Allow...)) {
			if limit := maxSize[KindRecipe]; int64(len(edited)) > limit {
				return fmt.Errorf("%s: with the rule, it would be larger than the %d KiB that a recipe may be", path, limit>>10)
			}
			return wholefile.Save(path, []byte(edited))
		}
	}
	return fmt.Errorf("%s: there is no clear place for the rule; add %q to allow under [permissions] yourself", path, rule)
}

func withAllow(text, newline, rule string) (edits []string) {
	item := jsonText(rule) // a JSON string is also a TOML one
	key := "allow = [" + item + "]"
	for _, at := range openings().FindAllStringIndex(text, -1) {
		insert := map[byte]string{'[': item + ", ", '\n': key + newline, '{': " " + key + ",", '.': key + newline + "permissions."}[text[at[1]-1]]
		edits = append(edits, text[:at[1]]+insert+text[at[1]:])
	}
	if text != "" {
		text += newline
	}
	return append(edits, text+"[permissions]"+newline+key+newline)
}

// Repin brings up to date the sha256 of each guest in the workspace that has been
// edited since it was trusted, and returns those guests' files. It leaves alone a
// pin that the user never trusted, and one of a file elsewhere.
func Repin(root, trustDir string) (guests []string, _ error) {
	_, s, err := workspaceRecipe(root, trustDir)
	if err != nil {
		return nil, err
	}
	records, _ := s.records() // Trust reports a fault
	if len(records) == 0 || !records[0].isAbout(s) {
		return nil, nil
	}
	// own returns a pinned file of one kind, if it lies in the workspace.
	own := func(p pin, kind Kind) (path string, data []byte) {
		path = location{path: filepath.Join(s.workspace, p.Name)}.identity().path
		if filepath.IsLocal(p.Name) && workspace.Within(s.workspace, path) && kindByName[filepath.Ext(p.Name)] == kind {
			data, _ = location{path: path}.read(maxSize[kind]) // Trust reports a fault
		}
		return path, data
	}
	for _, guest := range records[0].Files {
		_, code := own(guest, KindGuest)
		if code == nil || digest(code) == guest.SHA256 {
			continue
		}
		for _, p := range records[0].Files {
			path, text := own(p, KindRecipe)
			if !bytes.Contains(text, []byte(guest.SHA256)) {
				continue
			}
			if err := wholefile.Save(path, bytes.ReplaceAll(text, []byte(guest.SHA256), []byte(digest(code)))); err != nil {
				return guests, err
			}
			guests = append(guests, guest.Name)
		}
	}
	return guests, nil
}

var kindByName = map[string]Kind{".js": KindGuest, ".wasm": KindGuest, ".toml": KindRecipe}

// WriteLock replaces a lock in one step. A new one is readable by all, as a
// machine's policy must be.
func WriteLock(path string, lock bundle.Lock) (undo func() error, _ error) {
	old, missing := os.ReadFile(path)
	data := lock.Encode()
	if missing == nil && slices.Equal(old, data) {
		return func() error { return nil }, nil
	}
	if err := wholefile.Save(path, data); err != nil {
		return nil, fmt.Errorf("cannot write the lock %s: %w", path, err)
	}
	if missing != nil {
		return func() error { return os.Remove(path) }, os.Chmod(path, 0o644)
	}
	return func() error { return wholefile.Save(path, old) }, nil
}
