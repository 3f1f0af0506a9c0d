package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// systemFolders are what the operating system brings. /opt, /srv and most of /var
// are not among them, since applications keep their data there.
var systemFolders = map[string][]string{
	"linux": strings.Fields(`
		/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys /nix/store /nix/var/nix/profiles /gnu/store /run/current-system /snap
		/var/lib/alternatives /var/lib/ca-certificates /var/lib/dpkg /var/lib/rpm /var/lib/sss/mc /var/lib/texmf /var/cache/fontconfig`),
	"darwin": strings.Fields(`
		/usr /bin /sbin /etc /dev /System/Library /System/Cryptexes /System/Volumes/Preboot /System/iOSSupport
		/Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Perl /Library/Python /Library/Ruby /Library/Fonts
		/Library/Preferences/com.apple.dt.Xcode.plist /Applications/Xcode.app /var/select /var/db/timezone /var/db/dyld
		/var/db/xcode_select_link /opt/homebrew /opt/local /nix/store /run/current-system`),
}[runtime.GOOS]

// privateSettingsCache holds the result of [privateSettings] for a while, since it takes a walk.
var privateSettingsCache struct {
	sync.Mutex
	paths []string
	at    time.Time
}

// privateSettings returns what in /etc is not for every user to read. Those are
// the machine's secrets, and a command of root's could read them.
func privateSettings() []string {
	s := &privateSettingsCache
	s.Lock()
	defer s.Unlock()
	if time.Since(s.at) < time.Minute {
		return s.paths
	}
	s.paths, s.at = nil, time.Now()
	_ = filepath.WalkDir("/etc/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Mode()&0o004 != 0 || info.Size() == 0 && !info.IsDir() {
			return nil
		}
		if canRead(path) {
			s.paths = append(s.paths, path)
		}
		if info.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return s.paths
}

func canRead(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && file.Close() == nil
}
