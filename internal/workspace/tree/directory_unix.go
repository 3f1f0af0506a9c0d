//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// directory is an open folder that may be listed and entered.
type directory struct {
	fd   int
	path string
	file *os.File
}

func openDir(path string) (directory, error) {
	d := directory{path: path}
	err := uninterrupted(func() (err error) {
		d.fd, err = unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return d, &os.PathError{Op: "open", Path: path, Err: err}
	}
	d.file = os.NewFile(uintptr(d.fd), path)
	if _, err := d.lstat("."); err != nil {
		d.close()
		return d, err
	}
	return d, nil
}

func (d directory) close()                   { d.file.Close() }
func (d directory) names() ([]string, error) { return d.file.Readdirnames(-1) }

func lstat(path string) (node, error) { return directory{fd: unix.AT_FDCWD}.lstat(path) }

//nolint:unconvert // the fields' types differ between systems
func (d directory) lstat(name string) (node, error) {
	var s unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstatat(d.fd, name, &s, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return node{}, &os.PathError{Op: "lstat", Path: filepath.Join(d.path, name), Err: err}
	}
	stat := Stat{Mode: fileMode(uint32(s.Mode)), Size: s.Size, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano(), Inode: uint64(s.Ino)}
	return node{stat: stat, linked: s.Nlink > 1 && !stat.Mode.IsDir()}, nil
}

func fileMode(raw uint32) fs.FileMode {
	mode := fs.FileMode(raw) & fs.ModePerm
	switch raw & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFCHR:
		mode |= fs.ModeDevice | fs.ModeCharDevice
	default:
		mode |= fs.ModeDevice
	}
	if raw&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if raw&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if raw&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return mode
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
