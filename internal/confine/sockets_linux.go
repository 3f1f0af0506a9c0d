package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

var (
	// boundName takes the name from a line of /proc/net/unix.
	boundName = lazy.Regexp(`(?m)^[0-9a-f]+:(?: +[0-9A-F]+){6} (.+)$`)
	// partMount takes from /proc/self/mountinfo the place of a mount of less
	// than a whole file system.
	partMount = lazy.Regexp(`(?m)^\S+ \S+ \S+ /\S+ (\S+)`)
	octal     = lazy.Regexp(`\\[0-7]{3}`)
)

// machineSockets returns the machine's socket files, which even a read-only
// mount lets a command connect to. complete is false if there is one whose
// place the kernel does not give.
func machineSockets() (sockets []string, complete bool) {
	bound, err := os.ReadFile("/proc/net/unix")
	complete = err == nil
	for _, match := range boundName().FindAllSubmatch(bound, -1) {
		switch name := string(match[1]); {
		case filepath.IsAbs(name):
			sockets = append(sockets, name)
		case !strings.HasPrefix(name, "@"):
			complete = false
		}
	}
	// A socket that was mounted into a container is not in its list.
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	for _, match := range partMount().FindAllSubmatch(mounts, -1) {
		sockets = append(sockets, octal().ReplaceAllStringFunc(string(match[1]), func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 8, 8)
			return string([]byte{byte(code)})
		}))
	}
	slices.Sort(sockets)
	return slices.DeleteFunc(slices.Compact(sockets), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	}), complete && err == nil
}
