//go:build !unix

package tree

import (
	"os"
	"path/filepath"
)

// directory is an open folder.
type directory struct{ file *os.File }

func openDir(path string) (directory, error) {
	file, err := os.Open(path)
	return directory{file}, err
}

func (d directory) close()                   { d.file.Close() }
func (d directory) names() ([]string, error) { return d.file.Readdirnames(-1) }

func (d directory) lstat(name string) (node, error) {
	return lstat(filepath.Join(d.file.Name(), name))
}

func lstat(path string) (node, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return node{}, err
	}
	modified := info.ModTime().UnixNano()
	return node{stat: Stat{Mode: info.Mode(), Size: info.Size(), Modified: modified, Changed: modified}}, nil
}
