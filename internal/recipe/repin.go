package recipe

import (
	"bytes"
	"path/filepath"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/workspace"
)

// Repin brings up to date the sha256 of each guest in the workspace that has been
// edited since it was trusted, and returns those guests' files. It leaves alone a
// pin that the user never trusted, and one of a file elsewhere.
func Repin(root, trustDir string) (guests []string, _ error) {
	file, err := workspaceRecipe(root)
	if err != nil {
		return nil, err
	}
	s := storeFor(file, trustDir)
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
