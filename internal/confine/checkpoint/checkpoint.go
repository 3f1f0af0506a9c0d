// Package checkpoint knows what a workspace holds before a call, finds what changed
// after it, and keeps what was replaced. It judges nothing: package control/changes
// does. docs/reference/checkpoints.md describes what people see.
//
// A process has one tracker for each workspace (tracker.go), which keeps the present
// [Version] of every path, and writes it to a store on the disk (store.go). While a call
// or a job runs it has a [Window], which collects the changes that may be its own. What
// stays of them is recorded as a step of its [Session], which undo.go can take back.
//
// cover.go says which contents are kept, capture.go keeps them, and objects.go spares
// the copies that git already has. Only restore.go writes to the workspace.
package checkpoint

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"hash"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
)

// id names a content as git does, so that git's copy can be found by it.
type id [sha1.Size]byte

func newHash(size int64) hash.Hash {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

func idOf(content []byte) id {
	h := newHash(int64(len(content)))
	h.Write(content)
	return id(h.Sum(nil))
}

func (i id) String() string { return hex.EncodeToString(i[:]) }

// holding says where a version's content is. Its values are stored.
type holding uint8

const (
	absent    holding = iota // there is nothing at the path
	folder                   // there is no content
	uncovered                // nowhere
	copied                   // in the store's table of contents
	inGit                    // among the git objects that the store holds
	object                   // it is one of those objects' files
)

// Version is what one path held at one time. The zero value is nothing at all.
// Its fields are stored, in this order.
type Version struct {
	Held holding
	Mode fs.FileMode
	Size int64
	// ID is zero if the content was not read. A link's content is its target.
	ID id
	// Modified, Changed and Inode are the file's status. Settled says that an equal
	// status proves an equal content, and Unlisted that a folder could not be listed.
	Modified, Changed int64
	Inode             uint64
	Settled, Unlisted bool
}

// Exists reports whether there was anything at the path.
func (v Version) Exists() bool { return v.Held != absent }

// IsDir reports whether it was a folder.
func (v Version) IsDir() bool { return v.Held == folder }

// Covered reports whether it can be restored.
func (v Version) Covered() bool { return v.Held != uncovered }

// same reports whether two versions are alike to their user.
func (v Version) same(other Version) bool {
	return v.Exists() == other.Exists() && v.Mode == other.Mode && v.sameContent(other)
}

func (v Version) sameContent(other Version) bool {
	switch {
	case v.Exists() != other.Exists() || v.Mode.Type() != other.Mode.Type():
		return false
	case !v.Exists() || v.IsDir():
		return true
	case v.ID != id{} && other.ID != id{}:
		return v.ID == other.ID
	case v.Held == object && other.Held == object: // git touches these, and links change their status
		return v.Size == other.Size
	}
	return v.sameStatus(other)
}

func (v Version) sameStatus(other Version) bool {
	return v.Size == other.Size && v.Modified == other.Modified && v.Changed == other.Changed && v.Inode == other.Inode
}

// Change is one path's way from one version to another.
type Change struct {
	// Path has forward slashes. It is relative to the workspace, but absolute in the
	// repository of a worktree or a submodule, which lies outside.
	Path          string
	Before, After Version
	// Hidden says that the model may not read the file, so that no diff shows it.
	Hidden bool
	// Unclear says that the person may have made the change.
	Unclear bool
}

func (c Change) folderCameOrWent() bool {
	return c.Before.IsDir() && !c.After.Exists() || c.After.IsDir() && !c.Before.Exists()
}

// changes holds at most one change for each path.
type changes map[string]Change

// add composes c with its path's earlier change.
func (all changes) add(c Change) {
	if earlier, found := all[c.Path]; found {
		c.Before, c.Unclear = earlier.Before, c.Unclear || earlier.Unclear
	}
	all[c.Path] = c
	if c.Before.same(c.After) {
		delete(all, c.Path)
	}
}

// sorted returns them with each folder before what it holds.
func (all changes) sorted() []Change {
	return slices.SortedFunc(maps.Values(all), func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	return dir == "." || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// ancestors yields the folders above a path, the nearest first.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(path, '/'); end > 0 && yield(path[:end]); {
			end = strings.LastIndexByte(path[:end], '/')
		}
	}
}
