package confine

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
)

// privateDirs hold other programs' sockets and temporary files.
var privateDirs = []string{"/tmp", "/var/tmp", "/run"}

// view is the file system that a command sees: a layout, as mounts.
type view struct {
	*layout
	cache  string
	mounts map[string]access
	// temp is where the command has the session's folder for temporary files.
	temp string
}

func newView(l *layout, o Options, sockets []string) *view {
	for _, dir := range privateDirs {
		l.requests[dir] |= private
	}
	l.followLinks("/var/run")
	l.request("/sys", protected)
	if o.Network {
		l.request(l.followLinks("/etc/resolv.conf"), readable) // often a link into /run
	}
	for _, socket := range sockets {
		l.request(socket, hidden)
	}
	v := &view{layout: l, cache: o.Cache, temp: "/tmp"}
	if l.requests[v.temp]&(readable|writable) == readable { // a rule has asked for the machine's
		v.temp = "/var/tmp"
	}
	v.makeMounts()
	v.shieldTemp()
	return v
}

// makeMounts turns the requests into mounts, leaving out those that change nothing.
func (v *view) makeMounts() {
	v.mounts = map[string]access{"/": v.decide("/", absent)}
	for _, path := range slices.Sorted(maps.Keys(v.requests))[1:] { // a folder sorts before what it holds
		at, around := v.enclosing(path)
		got := v.decide(path, around)
		if got == around && v.sources[path] == "" || workspace.Within("/proc", path) || workspace.Within("/dev", path) && at == "/" && got == hidden {
			continue
		}
		v.mounts[path] = got
		// Moving a folder would take the path out from under its rule. A mount cannot be moved.
		for dir := filepath.Dir(path); around == writable && dir != at; dir = filepath.Dir(dir) {
			v.mounts[dir] = writable
		}
	}
}

// decide returns the access to a path, given that to the folder around it.
func (v *view) decide(path string, around access) access {
	requested := v.requests[path]
	opened := requested&(readable|writable) != 0
	inSight := opened || around&(readable|writable) != 0
	switch {
	case requested&cache != 0:
		return cache
	case around == hidden, v.covered(path, hidden) && inSight:
		return hidden
	case requested&replaced != 0 && inSight:
		return replaced
	case requested&writable != 0 && !v.covered(path, protected):
		return writable
	case requested&writable != 0, requested&readable != 0 && around != writable:
		return readable
	case requested&private != 0:
		return private
	case requested&absent != 0 && !opened && !v.homeOpenedByRule(path):
		return absent
	case requested&protected != 0 && around == writable:
		return readable
	}
	return around
}

// shieldTemp mounts an empty folder on /tmp/NAME for each mount deeper under it. Without
// that, bubblewrap would make the folders above the mount in the session's /tmp. That
// outlasts the command, so the next command could find a link in their place.
func (v *view) shieldTemp() {
	if v.mounts[v.temp] != private {
		return
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(v.mounts)), slices.Collect(maps.Keys(v.links))) {
		rest, under := strings.CutPrefix(path, v.temp+"/")
		if !under {
			continue
		}
		name, _, deeper := strings.Cut(rest, "/")
		if first := filepath.Join(v.temp, name); deeper && v.mounts[first] == 0 && v.links[first] == "" {
			v.mounts[first] = absent
		}
		inTheWay := filepath.Join(v.workspace.Temp, name)
		if _, err := os.Readlink(inTheWay); err == nil && v.workspace.Temp != "" {
			_ = os.Remove(inTheWay) // if that fails, so does bubblewrap's mount
		}
	}
}

// enclosing returns the nearest mount at or above path.
func (v *view) enclosing(path string) (string, access) { return nearest(v.mounts, path, ^access(0)) }

// args returns the mounts as bubblewrap's arguments. pass hands it a file's
// content, and returns the number of the descriptor.
func (v *view) args(pass func(content []byte) string) []string {
	var args, last []string
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		switch v.mounts[path] {
		case absent:
			if path != "/" { // that starts out empty
				args = append(args, "--tmpfs", path)
			}
			last = append(last, "--remount-ro", path) // a write must not seem to work
		case private:
			if path == v.temp && v.workspace.Temp != "" {
				args = append(args, "--bind", v.workspace.Temp, path)
			} else {
				args = append(args, "--tmpfs", path)
			}
		case readable:
			args = append(args, "--ro-bind", cmp.Or(v.sources[path], path), path)
		case writable, cache:
			args = append(args, "--bind", cmp.Or(v.sources[path], path), path)
		case replaced:
			args = append(args, "--ro-bind-data", pass(v.contents[path]), path)
		case hidden:
			if isDir(path) {
				args = append(args, "--tmpfs", path)
				if v.workspace.Holds(path) && !workspace.Within(path, v.cache) {
					// If a look inside found nothing, git would commit the files' deletion.
					last = append(last, "--chmod", "0444", path)
				}
				last = append(last, "--remount-ro", path) // the cache may have to be mounted in it first
			} else {
				// Devices are off on this mount, so opening it fails. An empty file
				// could be taken for the real one, and committed.
				args = append(args, "--ro-bind", os.DevNull, path)
			}
		}
		if path == "/" {
			// Root needs no capability to write the kernel's settings in /proc.
			args = append(args, "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc")
		}
	}
	for _, link := range slices.Sorted(maps.Keys(v.links)) {
		if _, around := v.enclosing(link); around&(absent|private) != 0 && v.mounts[link] == 0 && !v.covered(link, hidden) &&
			!workspace.Within("/proc", link) && !workspace.Within("/dev", link) {
			args = append(args, "--symlink", v.links[link], link)
		}
	}
	if _, around := v.enclosing(v.workspace.Dir); around == absent {
		args = append(args, "--dir", v.workspace.Dir)
	}
	return append(args, last...)
}

var ignoreSpecial = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// exclude has git ignore the hidden files, since git add -A gives up at a file that it
// cannot read, and the stand-ins. Each goes on the list of the nearest repository.
func (v *view) exclude() {
	added := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if v.mounts[path]&(hidden|replaced) == 0 || !v.workspace.Holds(path) {
			continue
		}
		if top, repository := v.repositoryOf(path); repository != "" {
			added[repository] = append(added[repository], ignoreSpecial.Replace(strings.TrimPrefix(path, top)))
		}
	}
	for repository, patterns := range added {
		v.addToExclude(repository, patterns)
	}
}

// repositoryOf returns the top of the checkout that holds a path, and its
// repository if the command can commit to that.
func (v *view) repositoryOf(path string) (top, repository string) {
	top = v.workspace.Checkout(filepath.Dir(path))
	if top == "" || top == v.workspace.Root {
		return v.workspace.Root, v.gitDir
	}
	repository = filepath.Join(top, ".git")
	if !isDir(repository) {
		repository = workspace.LinkedRepository(top)
	}
	if _, around := v.enclosing(repository); repository == "" || around != writable {
		return top, ""
	}
	return top, repository
}

// addToExclude replaces a repository's own list of files to ignore with a longer one.
func (v *view) addToExclude(gitDir string, added []string) {
	path := filepath.Join(gitDir, "info", "exclude")
	if v.covered(path, hidden) {
		return
	}
	// This follows no link, which could lead to a hidden file.
	top := workspace.Workspace{Root: cmp.Or(v.top, v.workspace.Root)}
	info, err := top.OpenDir(filepath.Dir(path), true)
	if err != nil {
		return
	}
	defer info.Close()
	// Only what exists can be mounted, and an empty list means nothing to git.
	if empty, err := info.OpenFile("exclude", os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		empty.Close()
	}
	const largest = 1 << 20
	if content, err := top.ReadFile(path, largest); err == nil {
		v.mounts[path] = replaced
		v.contents[path] = fmt.Appendf(content, "\n%s\n", strings.Join(added, "\n"))
	}
}
