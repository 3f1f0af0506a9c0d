package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/text/textfile"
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
		if _, err := tomlfile.Decode(path, []byte(edited), &after); err == nil &&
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
