package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/base/lazy"
)

// This file keeps the machine's Unix sockets from a command, so that it can be allowed its own.

var (
	// boundLine takes the type, state, inode and name from a line of /proc/net/unix.
	boundLine = lazy.Regexp(`(?m)^[0-9a-f]+:(?: [0-9A-F]+){3} ([0-9A-F]+) ([0-9A-F]+) +([0-9]+) (.+)$`)
	// partMount takes from /proc/self/mountinfo the place of a mount of less
	// than a whole file system.
	partMount = lazy.Regexp(`(?m)^\S+ \S+ \S+ /\S+ (\S+)`)
	octal     = lazy.Regexp(`\\[0-7]{3}`)
)

// machineSockets returns the machine's socket files, which even a read-only mount
// lets a command connect to. It fails if one that it did not find may be in sight.
func machineSockets(ctx context.Context, l *layout) ([]string, error) {
	sockets, relative, boundErr := boundSockets()
	found, searchErr := machineFinder.find(ctx, relative, l)
	sockets = append(sockets, found...)
	// A socket that was mounted into a container is not in its list.
	mounts, mountsErr := os.ReadFile("/proc/self/mountinfo")
	for _, match := range partMount().FindAllSubmatch(mounts, -1) {
		sockets = append(sockets, octal().ReplaceAllStringFunc(string(match[1]), func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 8, 8)
			return string([]byte{byte(code)})
		}))
	}
	slices.Sort(sockets)
	return slices.DeleteFunc(slices.Compact(sockets), func(path string) bool { return !isSocket(path) }), errors.Join(boundErr, searchErr, mountsErr)
}

// boundSockets returns the names in the kernel's list, but for the abstract ones.
func boundSockets() (absolute []string, relative []relativeSocket, _ error) {
	list, err := os.ReadFile("/proc/net/unix")
	for _, match := range boundLine().FindAllStringSubmatch(string(list), -1) {
		const datagram, unconnected = "0002", "01"
		switch kind, state, inode, name := match[1], match[2], match[3], match[4]; {
		case filepath.IsAbs(name):
			absolute = append(absolute, name)
		case name[0] != '@' && (kind == datagram || state == unconnected): // a connection repeats its listener's name
			relative = append(relative, relativeSocket{name, inode})
		}
	}
	return absolute, relative, err
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// relativeSocket is one that was bound by a relative name, so that the kernel does not give its place.
type relativeSocket struct{ name, inode string }

// socketFinder finds the files of such sockets, and remembers them. It is safe for concurrent use.
type socketFinder struct {
	// patience bounds the search of one folder.
	patience time.Duration

	mu sync.Mutex
	// places holds each socket's file, or "" if its owner did not lead there.
	places   map[relativeSocket]string
	searches map[string]socketSearch // by folder
}

// socketSearch holds all the socket files that were in a folder while some sockets were bound.
type socketSearch struct {
	bound  []relativeSocket
	files  []string
	gaveUp bool
}

var machineFinder = &socketFinder{patience: 10 * time.Second}

// find returns files that include those of the sockets, as far as a layout shows them. It
// looks in the working folder of each one's owner, and failing that through all that is shown.
func (f *socketFinder) find(ctx context.Context, sockets []relativeSocket, l *layout) (files []string, _ error) {
	if len(sockets) == 0 {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.askOwners(sockets)
	var lost []relativeSocket
	for _, socket := range sockets {
		if path := f.places[socket]; path != "" {
			files = append(files, path)
		} else {
			lost = append(lost, socket)
		}
	}
	if lost == nil {
		return files, nil
	}
	if _, now, err := boundSockets(); err == nil { // one that has just been closed is not worth a search
		lost = slices.DeleteFunc(lost, func(s relativeSocket) bool { return !slices.Contains(now, s) })
	}
	found, err := f.search(ctx, lost, l)
	return append(files, found...), err
}

// search returns the socket files in a layout that are named like one of some sockets.
func (f *socketFinder) search(ctx context.Context, lost []relativeSocket, l *layout) (files []string, _ error) {
	if f.searches == nil {
		f.searches = map[string]socketSearch{}
	}
	for _, folder := range slices.Sorted(maps.Keys(l.requests)) {
		if !l.shows(folder) || folder != "/" && l.shows(filepath.Dir(folder)) {
			continue
		}
		search := f.searches[folder]
		if slices.ContainsFunc(lost, func(s relativeSocket) bool { return !slices.Contains(search.bound, s) }) {
			limited, cancel := context.WithTimeout(ctx, f.patience)
			search = socketSearch{bound: lost, files: socketsUnder(limited, folder, lost)}
			search.gaveUp = limited.Err() != nil
			cancel()
		}
		if ctx.Err() != nil {
			return files, ctx.Err()
		}
		f.searches[folder] = search
		if search.gaveUp && len(lost) > 0 {
			return files, fmt.Errorf("a program on this machine has bound a socket by the relative path %q, and %s is too large to search for it", lost[0].name, folder)
		}
		for _, path := range search.files {
			if slices.ContainsFunc(lost, func(s relativeSocket) bool { return filepath.Base(s.name) == filepath.Base(path) }) {
				files = append(files, path)
			}
		}
	}
	return files, nil
}

// askOwners makes places hold just these sockets.
func (f *socketFinder) askOwners(sockets []relativeSocket) {
	places, unknown := map[relativeSocket]string{}, map[string]relativeSocket{}
	for _, socket := range sockets {
		path, known := f.places[socket]
		places[socket] = path
		if !known {
			unknown["socket:["+socket.inode+"]"] = socket
		}
	}
	f.places = places
	if len(unknown) == 0 {
		return
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is sound
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed
		socket, wanted := unknown[target]
		if !wanted {
			continue
		}
		cwd := filepath.Dir(filepath.Dir(descriptor)) + "/cwd"
		dir, _ := os.Readlink(cwd)
		path := dir + "/" + socket.name
		// The owner may have other mounts than Bridle.
		theirs, theirErr := os.Stat(cwd + "/" + socket.name)
		ours, ourErr := os.Stat(path)
		if theirErr == nil && ourErr == nil && os.SameFile(theirs, ours) && isSocket(path) {
			places[socket] = path
		}
	}
	// If two sockets lead to one file, an owner has moved.
	owners := map[string]int{}
	for _, path := range places {
		owners[path]++
	}
	for socket, path := range places {
		if owners[path] > 1 {
			places[socket] = ""
		}
	}
}

// socketsUnder returns the socket files in a folder. Where it may not list one, it tries the names of some sockets.
func socketsUnder(ctx context.Context, folder string, sought []relativeSocket) (files []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // only the end of ctx fails it
		switch {
		case err != nil:
			for _, socket := range sought {
				files = append(files, filepath.Join(path, socket.name), filepath.Join(path, filepath.Base(socket.name)))
			}
		case entry.Type() == fs.ModeSocket:
			files = append(files, path)
		case entry.IsDir() && slices.Contains(socketless, path):
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return files
}

// socketless are large folders in which nothing can be bound, or that a command gets afresh.
var socketless = []string{"/proc", "/sys", "/nix/store", "/gnu/store", "/snap"}

// canScope returns nil if [scopeAbstractSockets] works here, and leaves bubblewrap working.
func canScope(bwrap string) error {
	const scopesSince = 6
	version, _, failure := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if failure != 0 || version < scopesSince {
		return errors.New("with network = true under [shell], only Linux 6.12 or later, with Landlock on, can keep the machine's sockets apart")
	}
	if info, err := os.Stat(bwrap); err != nil || info.Mode()&fs.ModeSetuid != 0 {
		return errors.New("with network = true under [shell], a setuid bubblewrap cannot keep the machine's sockets apart")
	}
	return nil
}

// scopeAbstractSockets lets this thread, and what it starts, reach only the abstract sockets
// that they make themselves. Landlock's rules on files would forbid bubblewrap's mounts.
func scopeAbstractSockets() error {
	scope := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, failure := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&scope)), unsafe.Sizeof(scope), 0)
	if failure != 0 {
		return os.NewSyscallError("landlock_create_ruleset", failure)
	}
	defer unix.Close(int(ruleset))
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, failure := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); failure != 0 {
		return os.NewSyscallError("landlock_restrict_self", failure)
	}
	return nil
}
