package confine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
)

var ignoreSpecial = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// exclude replaces the repository's own list of files to ignore. It adds the hidden
// ones, since git add -A gives up at a file that it cannot read, and the stand-ins.
func (v *view) exclude() {
	var added []string
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if v.mounts[path]&(hidden|replaced) != 0 && v.workspace.Holds(path) {
			added = append(added, ignoreSpecial.Replace(strings.TrimPrefix(path, v.workspace.Root)))
		}
	}
	path := filepath.Join(v.gitDir, "info", "exclude")
	if len(added) == 0 || v.gitDir == "" || v.above(path, hidden) {
		return
	}
	var content []byte
	err := inFolder(v.top, v.gitDir, func(repository *os.Root) error {
		// Only what exists can be mounted, and an empty list means nothing to git.
		if err := repository.Mkdir("info", 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err := workspace.Enter(repository, "info")
		if err != nil {
			return err
		}
		defer info.Close()
		if empty, err := info.OpenFile("exclude", os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			return empty.Close()
		}
		content, err = readPlain(info, "exclude")
		return err
	})
	if err != nil {
		return
	}
	v.mounts[path] = replaced
	v.contents[path] = fmt.Appendf(content, "\n%s\n", strings.Join(added, "\n"))
}

// readPlain reads a small regular file. It follows no link, which could lead to
// a hidden file.
func readPlain(dir *os.Root, name string) ([]byte, error) {
	const largest = 1 << 20
	file, err := workspace.OpenIn(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() > largest {
		return nil, errors.New("not a small file")
	}
	return io.ReadAll(io.LimitReader(file, largest))
}
