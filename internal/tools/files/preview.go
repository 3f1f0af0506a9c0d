package files

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Change is what a write or an edit would do.
type Change struct {
	Path          string
	Before, After string
}

// Preview returns the change that a call would make, for the person who is asked
// about it, or nil if it is no write or edit.
func Preview(w workspace.Workspace, tool string, raw json.RawMessage) *Change {
	const maxShown = 1 << 20
	var args struct {
		Path, Content string
		Old           string `json:"old_text"`
		New           string `json:"new_text"`
	}
	if tool != "write" && tool != "edit" || json.Unmarshal(raw, &args) != nil {
		return nil
	}
	path, err := w.Resolve(textfile.UnescapeName(args.Path))
	if err != nil {
		return nil
	}
	if tool == "edit" {
		return &Change{path.Real, args.Old, args.New}
	}
	before, err := w.ReadFile(path.Real, maxShown)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		before = []byte("(what is there now cannot be shown: " + err.Error() + ")\n")
	}
	return &Change{path.Real, textfile.Decode(before), args.Content}
}
