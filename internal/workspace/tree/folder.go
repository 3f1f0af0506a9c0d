package tree

import (
	"slices"
	"strings"
)

// node is an entry in the cache.
type node struct {
	name string
	stat Stat
	// folder is nil unless the entry is one.
	folder  *folder
	settled bool
	// linked marks a file that has other names.
	linked bool
}

// folder is what a folder holds.
type folder struct {
	parent *folder
	path   string
	// nodes are sorted by name.
	nodes []node
	// events says what has happened to names since they were last looked at. It also
	// has the names of the folders with events under them.
	events     map[string]events
	selections map[string]*selection
	// watch is the watcher's number for the folder, or 0.
	watch int32
	// listed says that the nodes' names are right for as long as the folder's stat stays the same.
	listed   bool
	unlisted bool
}

type events uint8

const (
	touched  events = 1 << iota // anything has happened
	written                     // the file was made, written or given other attributes
	renamed                     // that was under another name
	replaced                    // a folder has come or gone
)

func (n *node) entry(path string) Entry {
	e := Entry{Path: path, Stat: n.stat, Settled: n.settled}
	e.Stat.Unlisted = n.folder != nil && n.folder.unlisted
	return e
}

func (f *folder) join(name string) string {
	if f.path == "" {
		return name
	}
	return f.path + "/" + name
}

func (f *folder) name() string { return f.path[strings.LastIndexByte(f.path, '/')+1:] }

func (f *folder) child(name string) *node {
	i, found := slices.BinarySearchFunc(f.nodes, name, func(n node, name string) int { return strings.Compare(n.name, name) })
	if !found {
		return nil
	}
	return &f.nodes[i]
}

// each calls yield for all that lies under f. It stops, and returns false, once yield does.
func (f *folder) each(yield func(in *folder, n *node) bool) bool {
	for i := range f.nodes {
		n := &f.nodes[i]
		if !yield(f, n) || n.folder != nil && !n.folder.each(yield) {
			return false
		}
	}
	return true
}

// note has the next refresh look at a name.
func (f *folder) note(name string, e events) {
	if f.events == nil {
		f.events = map[string]events{}
	}
	f.events[name] |= e | touched
	for at := f; at.parent != nil; at = at.parent {
		if at.parent.events == nil {
			at.parent.events = map[string]events{}
		}
		at.parent.events[at.name()] |= 0 // the folder's stat is read, but not reported if it is equal
	}
}

func (t *Tree) find(path string) *node {
	n := &t.top
	if path == "" {
		return n
	}
	for name := range strings.SplitSeq(path, "/") {
		if n == nil || n.folder == nil {
			return nil
		}
		n = n.folder.child(name)
	}
	return n
}

// forget reports that a node has gone, with all under it. The caller holds t.shared.
func (t *Tree) forget(in *folder, n *node) {
	if n.linked {
		t.linked[n.stat.Inode] = true
	}
	if n.folder != nil {
		t.forgetFolder(n.folder)
	}
	t.report(in, n.name, removed)
}

func (t *Tree) forgetFolder(f *folder) {
	for i := range f.nodes {
		t.forget(f, &f.nodes[i])
	}
	for _, e := range f.events {
		t.doubt = t.doubt || e&written != 0
	}
	delete(t.unlisted, f)
	if t.watcher != nil {
		t.watcher.release(f)
	}
}
