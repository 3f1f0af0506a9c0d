package confine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Resolve is [workspace.Workspace.Resolve] for a tool that should find what a
// command left in the session's /tmp, and leave things there for the next.
func Resolve(rules *rule.Set, path string) (workspace.Path, error) {
	w := rules.Workspace
	rest, own := strings.CutPrefix(path+"/", workspace.TempName+"/")
	if clean := filepath.Clean(path); w.Temp != "" && workspace.Within("/tmp", clean) {
		rest, own = strings.TrimPrefix(clean, "/tmp"), inSessionsTemp(rules, clean)
	}
	if !own || w.Temp == "" {
		return w.Resolve(path)
	}
	if err := makeTemp(w); err != nil {
		return workspace.Path{}, err
	}
	return w.Resolve(filepath.Join(w.Temp, rest))
}

// TempInSandbox returns where confined commands find the session's /tmp.
func TempInSandbox(w workspace.Workspace) string {
	if runtime.GOOS == "linux" {
		return "/tmp"
	}
	return w.Temp
}

func makeTemp(w workspace.Workspace) error {
	if w.Temp == "" {
		return nil
	}
	if err := os.MkdirAll(w.Temp, 0o700); err != nil {
		return fmt.Errorf("cannot make the session's /tmp: %w", err)
	}
	now := time.Now()
	_ = os.Chtimes(filepath.Dir(w.Temp), now, now) // so that the folder of a long session does not count as idle
	return nil
}

// inSessionsTemp reports whether a path under /tmp means the session's /tmp. It means
// the machine's if commands run unconfined, if a rule or the workspace covers the path,
// or if more of the path exists in the machine's /tmp than in the session's.
func inSessionsTemp(rules *rule.Set, path string) bool {
	w := rules.Workspace
	covers := func(g rule.Glob) bool { return workspace.Within("/tmp", g.Base) && g.Covers(path) }
	all := []event.Verdict{event.Allow, event.Ask, event.Deny}
	if runtime.GOOS != "linux" || rules.External || rules.Preset == rule.DangerFullAccess || w.Holds(path) ||
		slices.ContainsFunc(slices.Concat(rules.Globs(abi.Read, all...), rules.Globs(abi.Write, all...)), covers) {
		return false
	}
	for ; path != "/tmp"; path = filepath.Dir(path) {
		own := filepath.Join(w.Temp, strings.TrimPrefix(path, "/tmp"))
		_, ownErr := os.Lstat(own)
		_, machineErr := os.Lstat(path)
		if machineErr == nil && (ownErr != nil || isEmpty(own)) { // a mount leaves an empty folder or file behind
			return false
		}
		if ownErr == nil {
			break
		}
	}
	return Probe(context.Background(), w.Root) == nil
}

func isEmpty(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeDir {
		return err == nil && info.Size() == 0
	}
	entries, err := workspace.List(path)
	return err == nil && len(entries) == 0
}
