package guest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// maxWatched bounds what one provider adds to the cost of each step.
const maxWatched = 4096

// Watch holds the files that a provider has read or looked for, as they then
// were. A missing file has no info.
type Watch map[string]fs.FileInfo

// Changed reports whether any of the files has since been written, made or removed.
func (w Watch) Changed() bool {
	for path, then := range w {
		switch now := stat(path); {
		case now == nil && then == nil:
		case now == nil || then == nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()):
			return true
		}
	}
	return false
}

func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// watching notes a file that the guest reads. One that it may not read is not
// watched, or the guest would learn when that changes.
func (v *visit) watching(path string, read func() (json.RawMessage, error)) (json.RawMessage, error) {
	if v.watch == nil || len(v.watch) >= maxWatched || !filepath.IsLocal(path) {
		return read()
	}
	path = filepath.Join(v.session.Rules().Workspace.Root, path)
	before := stat(path)
	value, err := read()
	if _, refused := errors.AsType[refusal](err); !refused {
		v.watch[path] = before
	}
	return value, err
}
