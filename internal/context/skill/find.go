package skill

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	fileName  = "SKILL.md"
	maxFile   = 256 << 10
	maxSkills = 256
	// maxEntries bounds how much of one folder of skills is looked at.
	maxEntries = 1024
)

// Sources are where an agent's skills come from. Of two with one name, the one
// from the earlier field counts.
type Sources struct {
	Given  []Skill
	Recipe []recipe.Folder
	// Workspace also looks in the workspace's usual folders.
	Workspace bool
	User      []string
}

// UserDirs returns the user's folders of skills: Bridle's own, and those that
// other agents share.
func UserDirs(places dirs.Dirs) []string {
	folders := []string{filepath.Join(filepath.Dir(places.Recipe), "skills")}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".agents", "skills"), filepath.Join(home, ".claude", "skills"))
	}
	return folders
}

// Find returns the skills, sorted by name, and names each file that it skipped.
func (from Sources) Find(rules *rule.Set) (skills []Skill, warnings []string) {
	f := finder{rules: rules, skills: slices.Clone(from.Given), taken: map[string]string{}}
	for _, s := range from.Given {
		f.taken[s.Name] = ""
	}
	for _, folder := range from.Recipe {
		f.scan(folder)
	}
	if from.Workspace {
		for _, dir := range []string{".agents", ".claude"} {
			f.scan(recipe.Folder{Path: filepath.Join(rules.Workspace.Root, dir, "skills")})
		}
	}
	for _, dir := range from.User {
		f.scan(recipe.Folder{Path: dir})
	}
	slices.SortFunc(f.skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return f.skills, f.warnings
}

type finder struct {
	rules  *rule.Set
	skills []Skill
	// taken maps a name, a hidden skill's too, to the file that has it.
	taken    map[string]string
	warnings []string
}

func (f *finder) warn(file, what string) {
	f.warnings = append(f.warnings, f.rules.Workspace.Name(filepath.FromSlash(file))+" is "+what)
}

// scan reads a folder of skills.
func (f *finder) scan(folder recipe.Folder) {
	entries, err := folder.ReadDir()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.warn(folder.Path, "skipped: "+err.Error())
	}
	if len(entries) > maxEntries {
		f.warn(folder.Path, fmt.Sprintf("read only in part: it has more than %d entries", maxEntries))
		entries = entries[:maxEntries]
	}
	chosen := !f.inWorkspace(folder.Path)
	for _, entry := range entries {
		dir := path.Join(filepath.ToSlash(folder.Path), entry.Name())
		if entry.Type().IsRegular() {
			if strings.EqualFold(entry.Name(), fileName) {
				f.warn(dir, "skipped: each skill needs a folder of its own, as in NAME/"+fileName)
			}
			continue
		}
		inside, err := recipe.Folder{FS: folder.FS, Path: dir}.ReadDir()
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			f.warn(dir, "skipped: "+err.Error())
		}
		if i := slices.IndexFunc(inside, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), fileName) }); i >= 0 {
			file := path.Join(dir, inside[i].Name())
			if err := f.add(folder.FS, file, chosen); err != nil {
				f.warn(file, "skipped: "+err.Error())
			}
		}
	}
}

// inWorkspace reports whether a checkout, or the agent, could have filled a folder.
func (f *finder) inWorkspace(dir string) bool {
	root := f.rules.Workspace.Root
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if target, err := filepath.EvalSymlinks(dir); err == nil && workspace.Within(root, target) {
			return true
		}
	}
	return false
}

func (f *finder) add(fsys fs.FS, file string, chosen bool) error {
	data, dir, err := f.read(fsys, file, chosen)
	if err != nil {
		return err
	}
	text := textfile.Decode(data)
	if strings.Contains(text, "\x00") {
		return errors.New("it has NUL bytes, so it is not text; save it as UTF-8")
	}
	s, manual, err := parse(path.Base(path.Dir(file)), text)
	first, taken := f.taken[s.Name]
	switch {
	case err != nil:
		return err
	case taken && first != file && path.Dir(path.Dir(first)) == path.Dir(path.Dir(file)):
		return fmt.Errorf("the skill in %s is also named %q; rename one", path.Base(path.Dir(first)), s.Name)
	case taken:
		return nil
	case len(f.skills) >= maxSkills:
		return fmt.Errorf("there are more than %d skills", maxSkills)
	}
	f.taken[s.Name], s.Dir = file, dir
	if !manual {
		f.skills = append(f.skills, s)
	}
	if textfile.Garbled(data) {
		f.warn(file, textfile.Garbling)
	}
	return nil
}

// read returns a skill's file, and the folder that loading it opens. A folder
// that the user chose may lead anywhere; one in the workspace gets no further
// than the rules allow.
func (f *finder) read(fsys fs.FS, file string, chosen bool) (data []byte, dir string, err error) {
	if fsys != nil {
		data, err = readBounded(fsys, file)
		return data, "", err
	}
	w := f.rules.Workspace
	p, err := w.Resolve(file)
	if err != nil {
		return nil, "", err
	}
	for _, e := range p.Effects(abi.Read) {
		if found := f.rules.JudgeEffect(e); found.Verdict != event.Allow && (found.By == event.ByRule || !chosen) {
			return nil, "", errors.New(found.String())
		}
	}
	// A SKILL.md that is a link into some other folder does not open that folder.
	dir, err = workspace.Real(filepath.Dir(file))
	if err != nil || !chosen && dir != filepath.Dir(p.Real) {
		dir = ""
	}
	data, err = w.ReadFile(p.Real, maxFile)
	return data, dir, err
}

func readBounded(fsys fs.FS, name string) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("it is over the limit of %d KiB", maxFile>>10)
	}
	return data, err
}
