package recipe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Trust lets all of a workspace's harness.toml apply, for as long as it and
// every file that it names stay as they are now. It returns those files. A
// recipe that does not load is not trusted.
func Trust(workspace, trustDir string) ([]File, error) {
	file, store, err := workspaceRecipe(workspace, trustDir)
	if err != nil {
		return nil, err
	}
	if _, err := store.own(); errors.Is(err, errNewerRecord) {
		return nil, err
	}
	b := newBuilder(newReader(bundle.Cache{}))
	if err := b.readAll(file); errors.Is(err, fs.ErrNotExist) && len(b.recipe.Files) == 0 {
		return nil, fmt.Errorf(`%s has no %s to trust; "bridle init" writes one`, filepath.Dir(file.path), FileName)
	} else if err != nil {
		return nil, err
	}
	if err := store.save(b.pinsToSave()); err != nil {
		return nil, fmt.Errorf("cannot record the trust: %w", err)
	}
	return b.recipe.Files, nil
}

// Untrust undoes [Trust], also where the trust came from another worktree. It is
// no error if the workspace was not trusted.
func Untrust(workspace, trustDir string) error {
	_, store, err := workspaceRecipe(workspace, trustDir)
	if err != nil {
		return err
	}
	return store.save(nil)
}

// readAll reads a recipe and every file that it names.
func (b *builder) readAll(file location) error {
	if err := b.mergeTop(file); err != nil {
		return err
	}
	return b.buildAgents()
}

// workspaceRecipe returns where a workspace's recipe would be, and the store of its trust.
func workspaceRecipe(workspace, trustDir string) (location, trustStore, error) {
	root, err := filepath.Abs(workspace)
	return location{path: filepath.Join(root, FileName), name: FileName}, storeAt(location{path: root}.identity().path, trustDir), err
}

// changedError says that a file is not as it was pinned.
type changedError struct{ name string }

func (e *changedError) Error() string { return e.name + " has changed since it was trusted" }

// mergeWorkspace merges a workspace's recipe: all of it if it is trusted, and else only
// what tightens.
func (b *builder) mergeWorkspace(workspace, trustDir string) error {
	file, store, err := workspaceRecipe(workspace, trustDir)
	if err != nil {
		return err
	}
	if b.merged[file.identity()] {
		return nil
	}
	info, err := os.Lstat(file.path)
	if errors.Is(err, fs.ErrNotExist) {
		b.checkMissing(store)
		return nil
	} else if err != nil {
		return err
	}
	distrust, last, err := b.whyUntrusted(file, store)
	switch {
	case err != nil:
		return err
	case distrust == "":
		return b.mergeTop(file)
	case info.Mode()&fs.ModeSymlink != 0:
		// A link can lead to any file, and an error would quote that file.
		b.warn("%s, and as it is a link, all of it is left out. %s", distrust, trustAdvice)
		b.recipe.Untrusted = &UntrustedError{reason: distrust + ", and as it is a link, none of it can be used", file: file}
		return nil
	}
	return b.mergeUntrusted(file, distrust, last)
}

const (
	neverTrusted = FileName + " is not trusted"
	trustAdvice  = `Read it, then run "bridle trust".`
)

// checkMissing sets [Recipe.Untrusted] if a recipe that was trusted here is gone, and had restraints.
func (b *builder) checkMissing(s trustStore) {
	records, _ := s.records() // with no recipe, a record that cannot be read is of no concern
	if len(records) == 0 || !records[0].isAbout(s) {
		return
	}
	if lost := records[0].lostRestraints(nil); len(lost) > 0 {
		reason := fmt.Sprintf("%s was trusted and is missing, so the run would go without %s", FileName, strings.Join(lost, ", "))
		b.recipe.Untrusted = &UntrustedError{Missing: true, reason: reason}
		b.warn("%s. %s", reason, missingAdvice)
	}
}

// whyUntrusted returns why a found recipe is not trusted, or "" if it is. If it was
// trusted once, last is that record.
func (b *builder) whyUntrusted(file location, s trustStore) (why string, last *record, _ error) {
	records, err := s.records()
	switch {
	case errors.Is(err, errNewerRecord):
		return "", nil, err
	case err != nil:
		return fmt.Sprintf("%s (%v)", neverTrusted, err), nil, nil
	case len(records) == 0:
		return neverTrusted, nil, nil
	}
	for _, r := range records {
		err := b.verifyPins(file, r.Files)
		changed, ok := errors.AsType[*changedError](err)
		if !ok {
			return "", nil, err
		}
		why = cmp.Or(why, fmt.Sprintf("%s is no longer trusted (%v)", FileName, changed))
	}
	return why, &records[0], nil
}

// verifyPins loads the recipe on a builder of its own, checking each file against its pin before
// following anything that it names. The bytes stay in the reader, to be used.
func (b *builder) verifyPins(file location, pins []pin) error {
	trial := newBuilder(b.reader)
	trial.pins = map[string]string{}
	for _, p := range pins {
		trial.pins[p.Name] = p.SHA256
	}
	if err := trial.readAll(file); err != nil {
		return err
	}
	// A new link can make two recipes count as one, and so hide what one names.
	for _, p := range pins {
		if !slices.ContainsFunc(trial.recipe.Files, func(f File) bool { return filepath.ToSlash(f.Name) == p.Name }) {
			return &changedError{p.Name}
		}
	}
	return nil
}

// mergeUntrusted merges what tightens. It reads no file that the recipe names.
func (b *builder) mergeUntrusted(file location, distrust string, last *record) error {
	c, err := b.read(file, KindRecipe)
	if err != nil {
		return err
	}
	l, err := decode(c)
	if err != nil {
		return err
	}
	leftOut, err := b.mergeLayer(l, false)
	if err != nil {
		return err
	}
	lost := b.restraintsAmong(leftOut, l)
	if len(lost) == 0 && last != nil {
		lost = last.lostRestraints(l)
	}
	if len(lost) > 0 {
		reason := fmt.Sprintf("%s, so the run would go without %s", distrust, strings.Join(lost, ", "))
		b.recipe.Untrusted = &UntrustedError{reason: reason, file: file, text: c, last: last}
	}
	for _, g := range l.Guests {
		b.recipe.untrustedGuests = append(b.recipe.untrustedGuests, g.name())
	}
	leftOut = withGuestNames(leftOut, l)
	switch {
	case len(leftOut) > 0:
		b.warn("%s, so it can only tighten. Left out: %s. %s", distrust, strings.Join(leftOut, ", "), trustAdvice)
	case len(lost) > 0:
		b.warn("%s. %s", b.recipe.Untrusted.reason, trustAdvice)
	case distrust != neverTrusted:
		b.warn("%s, but it only tightens, so all of it applies. %s", distrust, trustAdvice)
	}
	return nil
}

// withGuestNames puts the layer's guests in the place of the key "guest". A hook
// may be what the user relies on, so each is named.
func withGuestNames(keys []string, l *layer) []string {
	named := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "guest" })
	for _, g := range l.Guests {
		named = append(named, fmt.Sprintf("guest %.80q", g.name()))
	}
	return named
}

// Trusted reports whether all of a workspace's harness.toml is as [Trust] pinned it.
func Trusted(workspace, trustDir string) bool {
	file, store, err := workspaceRecipe(workspace, trustDir)
	if err != nil {
		return false
	}
	distrust, _, err := newBuilder(newReader(bundle.Cache{})).whyUntrusted(file, store)
	return distrust == "" && err == nil
}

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
