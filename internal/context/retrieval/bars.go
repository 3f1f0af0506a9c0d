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
	barsFormat = 1
	// barLife is how long a bar holds after the last session that had its rule.
	barLife = 30 * 24 * time.Hour
	// barRenewal is how old a bar may get before such a session writes it again.
	barRenewal = 24 * time.Hour
)

// bars are the parts of a workspace that read rules deny or ask about, in order.
type bars struct {
	root  string
	globs []rule.Glob
}

// barsOf returns the bars of some rules, which are bound to one workspace.
func barsOf(sets ...*rule.Set) bars {
	b := bars{root: strings.TrimSuffix(filepath.ToSlash(sets[0].Workspace.Root), "/") + "/"}
	for _, rules := range sets {
		if !readable(rules, ".") {
			b = b.with(rule.Glob{Base: b.root})
		}
		for _, g := range rules.Globs(abi.Read, event.Ask, event.Deny) {
			if (rule.Glob{Base: b.root}).Covers(g.Base) || (rule.Glob{Base: g.Base}).Covers(b.root) {
				b = b.with(g)
			}
		}
	}
	return b
}

func readable(rules *rule.Set, path string) bool {
	return rules.JudgeEffect(abi.Effect{Kind: abi.Read, Path: path}).Verdict == event.Allow
}

func (b bars) with(more ...rule.Glob) bars {
	globs := slices.Concat(b.globs, more)
	slices.SortFunc(globs, func(a, b rule.Glob) int { return strings.Compare(a.Base+"\x00"+a.Rest, b.Base+"\x00"+b.Rest) })
	return bars{b.root, slices.Compact(globs)}
}

func (b bars) covers(path string) bool {
	if len(b.globs) == 0 {
		return false
	}
	path = b.root + path
	return slices.ContainsFunc(b.globs, func(g rule.Glob) bool { return g.Covers(path) })
}

// key is the same for the same bars, and never empty.
func (b bars) key() string { return fmt.Sprintf("%x", sum(fmt.Sprintf("%q", b.globs))) }

// barsFile lies beside the index, so that it outlives a rebuild, and so that a
// session can add to it while another is building.
type barsFile struct {
	Format int   `json:"format"`
	Bars   []bar `json:"bars"`
}

type bar struct {
	Base string    `json:"base"`
	Rest string    `json:"rest"`
	Seen time.Time `json:"seen"`
}

func (b bar) glob() rule.Glob { return rule.Glob{Base: b.Base, Rest: b.Rest} }

// share records b in an index's folder, and returns the bars of all its sessions.
func (b bars) share(dir string) (bars, error) {
	path := filepath.Join(dir, "bars.json")
	known, renewed := b.mergeWith(path)
	if renewed {
		lock := flock.New(filepath.Join(dir, "bars.lock"))
		if err := lock.Lock(); err != nil {
			return b, err
		}
		defer lock.Close()
		known, _ = b.mergeWith(path)
		data, err := json.Marshal(barsFile{barsFormat, known})
		if err == nil {
			err = wholefile.Cache(path, data)
		}
		if err != nil {
			return b, err
		}
	}
	var globs []rule.Glob
	for _, k := range known {
		globs = append(globs, k.glob())
	}
	return b.with(globs...), nil
}

// mergeWith returns the file's bars that still hold, and b's. A file that is
// damaged or of another format has none: each session brings its own again.
func (b bars) mergeWith(path string) (known []bar, renewed bool) {
	var file barsFile
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &file) == nil && file.Format == barsFormat {
		known = slices.DeleteFunc(file.Bars, func(k bar) bool {
			return time.Since(k.Seen) > barLife || time.Since(k.Seen) > barRenewal && slices.Contains(b.globs, k.glob())
		})
	}
	for _, g := range b.globs {
		if !slices.ContainsFunc(known, func(k bar) bool { return k.glob() == g }) {
			known, renewed = append(known, bar{g.Base, g.Rest, time.Now()}), true
		}
	}
	return known, renewed
}
