package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/workspace"
)

// pythonManifests name the packages that a project needs.
var pythonManifests = []string{"uv.lock", "pyproject.toml", "requirements.txt", "requirements-dev.txt"}

var (
	nameOrVersion = lazy.Regexp(`[A-Za-z0-9][\w.+-]*`)
	// requirement matches a line of a wheel's metadata that names a package which it needs.
	requirement = lazy.Regexp(`(?m)^Requires-Dist: *([\w.-]+).*`)
	// packageName writes a name as uv's folders have it, once it is in lower case.
	packageName = strings.NewReplacer("_", "-", ".", "-")
)

// copyWheels copies the unpacked wheels that the command or the workspace's manifests name, and those
// that they need. uv installs from no folder that is a link, and a user may have too many to copy all.
func (l *layout) copyWheels(ctx context.Context, m mirror, command string) {
	user := m.sources["."]
	if user == "" {
		return
	}
	texts := []string{command}
	for _, path := range l.manifests {
		if slices.Contains(pythonManifests, filepath.Base(path)) && !l.covered(path, hidden) {
			const largest = 16 << 20
			content, _ := l.workspace.ReadFile(path, largest) // what is not named is downloaded
			texts = append(texts, string(content))
		}
	}
	words := map[string]bool{}
	var wanted []string
	for _, word := range nameOrVersion().FindAllString(strings.Join(texts, " "), -1) {
		words[word] = true
		wanted = append(wanted, word)
	}
	folders := map[string][]string{} // by package
	for _, dir := range matchesIn(user, "wheels-*/pypi/* wheels-*/index/*/* wheels-*/url/*/*") {
		folders[filepath.Base(dir)] = append(folders[filepath.Base(dir)], filepath.Join(user, dir))
	}
	for i := 0; i < len(wanted) && ctx.Err() == nil; i++ {
		name := packageName.Replace(strings.ToLower(wanted[i]))
		for _, dir := range folders[name] {
			for _, archive := range likelyWheels(dir, words) {
				if rel, err := filepath.Rel(user, archive); err == nil && fits("archive-*/*", rel) && !m.hides(archive) {
					_ = m.copyFolder(ctx, rel, archive) // else it is downloaded
					wanted = append(wanted, requirements(archive)...)
				}
			}
		}
		delete(folders, name)
	}
}

// likelyWheels returns where a package's wheels are unpacked: those of the versions among some words, or else of the latest download.
func likelyWheels(dir string, words map[string]bool) []string {
	byVersion := map[string][]string{}
	var named []string
	var latest fs.FileInfo
	entries, _ := workspace.List(dir) // what cannot be listed is downloaded
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Type() != fs.ModeSymlink {
			continue
		}
		version, _, _ := strings.Cut(entry.Name(), "-")
		archive := workspace.Follow(dir, entry.Name())
		byVersion[version] = append(byVersion[version], archive)
		if words[version] {
			named = append(named, archive)
		}
		if latest == nil || info.ModTime().After(latest.ModTime()) {
			latest = info
		}
	}
	if named != nil || latest == nil {
		return named
	}
	version, _, _ := strings.Cut(latest.Name(), "-")
	return byVersion[version]
}

// requirements returns the packages that an unpacked wheel needs without extras.
func requirements(archive string) (names []string) {
	for _, file := range matchesIn(archive, "*.dist-info/METADATA") {
		for _, match := range requirement().FindAllStringSubmatch(workspace.ReadSmall(filepath.Join(archive, file)), -1) {
			if !strings.Contains(match[0], "extra ==") {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// copyFolder copies a folder of the user's, unless the copy has it. It appears whole or not at all.
func (m mirror) copyFolder(ctx context.Context, rel, source string) error {
	top, err := os.OpenRoot(m.top)
	if err != nil {
		return err
	}
	defer top.Close()
	name := filepath.Join(m.name, rel)
	if _, err := top.Lstat(name); err == nil {
		return nil
	}
	temp := filepath.Join(filepath.Dir(name), ".bridle-"+rand.Text())
	defer top.RemoveAll(temp) //nolint:errcheck // it is gone if all went well
	own, err := enter(top, temp)
	if err != nil {
		return err
	}
	defer own.Close()
	err = fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
		switch theirs := filepath.Join(source, path); {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case entry.IsDir():
			return own.MkdirAll(path, 0o755)
		case !entry.Type().IsRegular() || m.hides(theirs):
			return fs.ErrPermission
		default:
			return copyInto(own, path, theirs)
		}
	})
	if err != nil {
		return err
	}
	return top.Rename(temp, name)
}

func copyInto(dir *os.Root, name, source string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
