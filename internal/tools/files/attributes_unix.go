//go:build linux || darwin

package files

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// keepOwner gives file the group and owner of old, as far as this user may,
// and reports whether it has both.
func keepOwner(file *os.File, old fs.FileInfo) bool {
	stat, ok := old.Sys().(*syscall.Stat_t)
	return ok && file.Chown(-1, int(stat.Gid)) == nil && file.Chown(int(stat.Uid), -1) == nil
}

// boundToContent lists the attributes that vouch for the old content alone.
var boundToContent = []string{"security.capability", "security.ima", "security.evm", "com.apple.decmpfs"}

// keepAttributes gives file the extended attributes of old, as far as this user
// may. On Linux they include the access list and the SELinux label.
func keepAttributes(file, old *os.File) {
	to, from := int(file.Fd()), int(old.Fd())
	// A new file inherits an access list from its folder, which old may not have.
	_ = unix.Fremovexattr(to, "system.posix_acl_access")
	names, _ := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(from, buffer) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name == "" || slices.Contains(boundToContent, name) {
			continue
		}
		value, ok := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(from, name, buffer) })
		if ok {
			_ = unix.Fsetxattr(to, name, value, 0)
		}
	}
}

// sized makes a system call that, given no buffer, says how large one must be.
func sized(call func(buffer []byte) (int, error)) (data []byte, ok bool) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err == nil
	}
	data = make([]byte, size)
	size, err = call(data)
	if err != nil {
		return nil, false
	}
	return data[:size], true
}
