package retrieval

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/rule"
)

const (
	exclusionsFormat = 1
	// exclusionLife is how long an exclusion holds after the last session that had its rule.
	exclusionLife = 30 * 24 * time.Hour
	// exclusionRenewal is how old an exclusion may get before such a session writes it again.
	exclusionRenewal = 24 * time.Hour
)

// exclusions are the parts of a workspace that read rules deny or ask about, in order.
type exclusions struct {
	root  string
	globs []rule.Glob
}

// exclusionsOf returns the exclusions of some rules, which are bound to one workspace.
func exclusionsOf(sets ...*rule.Set) exclusions {
	e := exclusions{root: strings.TrimSuffix(filepath.ToSlash(sets[0].Workspace.Root), "/") + "/"}
	for _, rules := range sets {
		if !readable(rules, ".") {
			e = e.plus(rule.Glob{Base: e.root})
		}
		for _, g := range rules.Globs(abi.Read, event.Ask, event.Deny) {
			if (rule.Glob{Base: e.root}).Covers(g.Base) || (rule.Glob{Base: g.Base}).Covers(e.root) {
				e = e.plus(g)
			}
		}
	}
	return e
}

func readable(rules *rule.Set, path string) bool {
	return rules.JudgeEffect(abi.Effect{Kind: abi.Read, Path: path}).Verdict == event.Allow
}

func (e exclusions) plus(more ...rule.Glob) exclusions {
	globs := slices.Concat(e.globs, more)
	slices.SortFunc(globs, func(a, b rule.Glob) int { return strings.Compare(a.Base+"\x00"+a.Rest, b.Base+"\x00"+b.Rest) })
	return exclusions{e.root, slices.Compact(globs)}
}

func (e exclusions) covers(path string) bool {
	if len(e.globs) == 0 {
		return false
	}
	path = e.root + path
	return slices.ContainsFunc(e.globs, func(g rule.Glob) bool { return g.Covers(path) })
}

// key is the same for the same exclusions, and never empty.
func (e exclusions) key() string { return fmt.Sprintf("%x", digestOf(fmt.Sprintf("%q", e.globs))) }

// exclusionsFile lies beside the index, so that it outlives a rebuild, and so that a
// session can add to it while another is building. Every version of Bridle that uses
// the folder must obey it, so its name and keys do not change.
type exclusionsFile struct {
	Format  int              `json:"format"`
	Entries []exclusionEntry `json:"bars"`
}

type exclusionEntry struct {
	Base string    `json:"base"`
	Rest string    `json:"rest"`
	Seen time.Time `json:"seen"`
}

func (e exclusionEntry) glob() rule.Glob { return rule.Glob{Base: e.Base, Rest: e.Rest} }

// publish records e in an index's folder, and returns the exclusions of all its sessions.
func (e exclusions) publish(dir string) (exclusions, error) {
	path := filepath.Join(dir, "bars.json")
	entries, renewed := e.mergeWith(path)
	if renewed {
		lock := flock.New(filepath.Join(dir, "bars.lock"))
		if err := lock.Lock(); err != nil {
			return e, err
		}
		defer lock.Close()
		entries, _ = e.mergeWith(path)
		data, err := json.Marshal(exclusionsFile{exclusionsFormat, entries})
		if err == nil {
			err = wholefile.Cache(path, data)
		}
		if err != nil {
			return e, err
		}
	}
	var globs []rule.Glob
	for _, k := range entries {
		globs = append(globs, k.glob())
	}
	return e.plus(globs...), nil
}

// mergeWith returns the file's exclusions that still hold, and e's. A file that is
// damaged or of another format has none: each session brings its own again.
func (e exclusions) mergeWith(path string) (entries []exclusionEntry, renewed bool) {
	var file exclusionsFile
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &file) == nil && file.Format == exclusionsFormat {
		entries = slices.DeleteFunc(file.Entries, func(k exclusionEntry) bool {
			return time.Since(k.Seen) > exclusionLife || time.Since(k.Seen) > exclusionRenewal && slices.Contains(e.globs, k.glob())
		})
	}
	for _, g := range e.globs {
		if !slices.ContainsFunc(entries, func(k exclusionEntry) bool { return k.glob() == g }) {
			entries = append(entries, exclusionEntry{g.Base, g.Rest, time.Now()})
			renewed = true
		}
	}
	return entries, renewed
}
