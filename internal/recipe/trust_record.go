package recipe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	recordVersion = 1
	maxRecord     = 1 << 20
)

var errNewerRecord = errors.New("a newer Bridle wrote this trust record; upgrade Bridle, or delete the file")

// record is the stored form of one workspace's trust. One with no files says
// that the trust was taken back.
type record struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	// FolderID is the workspace's, if it has one.
	FolderID string `json:"folder_id,omitempty"`
	Files    []pin  `json:"files"`

	// borrowed says that the record is another worktree's.
	borrowed bool
}

type pin struct {
	// Name has slashes, and is absolute or relative to the workspace.
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	// Text is that of a recipe or a script, if there was room. It shows later what has changed.
	Text string `json:"text,omitempty"`
}

// pinsToSave returns the pins of the files that have been gathered.
func (b *builder) pinsToSave() (pins []pin) {
	room := maxRecord / 8 // JSON may spell a byte with six
	for _, f := range b.recipe.Files {
		p := pin{Name: filepath.ToSlash(f.Name), SHA256: f.SHA256}
		data := b.reader.files[identity{path: f.Path}].data
		if len(data) <= room && (f.Kind == KindRecipe || filepath.Ext(f.Name) == ".js") {
			p.Text = textfile.Decode(data)
			room -= len(data)
		}
		pins = append(pins, p)
	}
	return pins
}

// trustStore keeps one workspace's record in files of its own, so that trusting two
// workspaces at once needs no lock. There is one for its path and one for its
// folder's ID, so the trust outlasts both a new clone and a new name.
type trustStore struct{ dir, workspace, folderID string }

func storeAt(root, dir string) trustStore { return trustStore{dir, root, workspace.FolderID(root)} }

func (s trustStore) paths() []string {
	paths := []string{filepath.Join(s.dir, digest([]byte(s.workspace))+".json")}
	if s.folderID != "" {
		paths = append(paths, filepath.Join(s.dir, digest([]byte(s.folderID))+".json"))
	}
	return paths
}

// isAbout reports whether a record is about this project, and not about another
// folder that once had its path.
func (r *record) isAbout(s trustStore) bool {
	return r.borrowed || r.FolderID == "" || r.FolderID == s.folderID
}

// records returns those that can vouch for the workspace's recipe: its own, and
// then those of its repository's other worktrees.
func (s trustStore) records() (records []record, _ error) {
	own, err := s.own()
	if err != nil || s.dir == "" {
		return nil, err
	}
	if own != nil && len(own.Files) > 0 {
		records = append(records, *own)
	} else if own != nil && own.isAbout(s) {
		return nil, nil
	}
	for _, root := range workspace.OtherWorktrees(s.workspace) {
		if other, _ := storeAt(root, s.dir).own(); other != nil && len(other.Files) > 0 {
			other.borrowed = true
			records = append(records, *other)
		}
	}
	return records, nil
}

// own returns the workspace's record, or nil. That of its folder is the later
// one, if the folder has had other names.
func (s trustStore) own() (found *record, _ error) {
	if s.dir == "" {
		return nil, nil
	}
	for _, path := range s.paths() {
		r, err := readRecord(path)
		if err != nil {
			return nil, err
		}
		found = cmp.Or(r, found)
	}
	return found, nil
}

// readRecord returns nil if there is none.
func readRecord(path string) (*record, error) {
	data, err := location{path: path}.read(maxRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read its trust record: %w", err)
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > recordVersion:
		return nil, fmt.Errorf("%s: %w", path, errNewerRecord)
	case err != nil || r.Version != recordVersion:
		return nil, fmt.Errorf("its trust record %s is damaged", path)
	}
	return &r, nil
}

// save replaces each of the record's files in one step.
func (s trustStore) save(pins []pin) error {
	data, err := json.MarshalIndent(record{Version: recordVersion, Workspace: s.workspace, FolderID: s.folderID, Files: pins}, "", "  ")
	if err != nil {
		return err
	}
	for _, path := range s.paths() {
		if err := wholefile.Save(path, append(data, '\n')); err != nil {
			return err
		}
	}
	return nil
}
