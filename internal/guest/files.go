package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	maxRead    = 1 << 20
	maxEntries = 10_000
)

// reader gives the text of a file or a folder that the rules let it read. data
// is a file's own bytes.
type reader func(v *visit, rules *rule.Set, path workspace.Path) (text string, data []byte, err error)

type pathArgs struct {
	Path string `json:"path"`
}

// fileOp is a guest's read as a tool, so that it can pass the gate.
func (v *visit) fileOp(op abi.Op, read reader) *gate.Tool {
	return gate.BuiltIn(string(op), "", gate.Traits{ReadOnly: true}, func(rules *rule.Set, args pathArgs) (gate.Plan, error) {
		path, err := resolve(rules, args.Path)
		plan := gate.Plan{Effects: path.Effects(abi.Read)}
		var text string
		var seen *event.FileSeen
		plan.Run = func(context.Context) abi.ToolResult {
			found, data, err := read(v, rules, path)
			if err != nil {
				return abi.ToolResult{Content: err.Error(), IsError: true}
			}
			text = found
			if data != nil && len(v.guest.Grants.Tools) > 0 { // no other guest can write
				seen = gate.SeenWhole(rules.Workspace, path.Real, data)
			}
			return abi.ToolResult{Content: text}
		}
		plan.Seen = func(content string) *event.FileSeen {
			if content != text {
				return nil
			}
			return seen
		}
		return plan, err
	})
}

// resolve reads a guest's path, which is relative to the workspace's root.
func resolve(rules *rule.Set, path string) (workspace.Path, error) {
	w := rules.Workspace
	w.Dir = w.Root
	return w.Resolve(path)
}

// file reads for the guest. A hook's read passes the rules alone, so that the
// gate never re-enters itself; any other passes the whole gate.
func (v *visit) file(ctx context.Context, op abi.Op, read reader, name string) (string, error) {
	if err := v.spend(fileNames, 1+strings.Count(filepath.ToSlash(name), "/")); err != nil {
		return "", err
	}
	rules, granted := v.session.Rules(), v.granted()
	path, err := resolve(rules, name)
	if err != nil {
		return "", err
	}
	effects := path.Effects(abi.Read)
	if err := granted(effects); err != nil {
		return "", err
	}
	finding := rules.Judge(string(op), effects)
	if finding.Verdict == event.Allow || rules.Workspace.None && finding.By == event.ByPreset {
		// Providers look for files that are mostly absent, which is no effect.
		if _, err := os.Lstat(path.Real); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		}
	}
	if err := v.spend(fileReads, 1); err != nil {
		return "", err
	}
	if v.hook {
		if finding.Verdict != event.Allow {
			return "", refusal(finding.String())
		}
		text, _, err := read(v, rules, path)
		return text, err
	}
	args, _ := json.Marshal(pathArgs{name}) // a string always encodes
	result, err := v.call(ctx, gate.Call{Tool: string(op), Args: args, Op: v.fileOp(op, read), Grant: granted})
	if err == nil && result.IsError {
		return "", errors.New(result.Content)
	}
	return result.Content, err
}

func readFile(v *visit, rules *rule.Set, path workspace.Path) (string, []byte, error) {
	data, err := rules.Workspace.ReadFile(path.Real, maxRead)
	if err != nil {
		return "", nil, err
	}
	if v.guest.Manifest.Context && v.session.Warn != nil && textfile.Garbled(data) {
		v.session.Warn(event.Notice{Source: v.guest.Name, Text: rules.Workspace.Name(path.Real) + " is " + textfile.Garbling})
	}
	return textfile.Decode(data), data, v.spend(answerBytes, len(data))
}

// readFolder gives a name on each line, with a slash after a folder's.
func readFolder(v *visit, rules *rule.Set, path workspace.Path) (string, []byte, error) {
	root, err := rules.Workspace.OpenDir(path.Real, false)
	if err != nil {
		return "", nil, err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return "", nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", nil, err
	}
	if err := v.spend(fileNames, len(entries)); err != nil {
		return "", nil, err
	}
	if len(entries) > maxEntries {
		return "", nil, fmt.Errorf("the folder has over %d entries, the most that a guest can list", maxEntries)
	}
	var lines []string
	for _, entry := range entries {
		name := entry.Name()
		effect := abi.Effect{Kind: abi.Read, Path: rules.Workspace.Name(filepath.Join(path.Real, name))}
		if found, _ := rules.Match(effect); found.Verdict > event.Allow || strings.Contains(name, "\n") {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		lines = append(lines, name+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), nil, nil
}

func (v *visit) list(ctx context.Context, path string) ([]abi.DirEntry, error) {
	text, err := v.file(ctx, abi.OpList, readFolder, path)
	entries := []abi.DirEntry{}
	for line := range strings.Lines(text) {
		name, dir := strings.CutSuffix(strings.TrimSuffix(line, "\n"), "/")
		entries = append(entries, abi.DirEntry{Name: name, Dir: dir})
	}
	return entries, err
}

// maxWatched bounds what one provider adds to the cost of each step.
const maxWatched = 4096

// Watch holds the files that a provider has read or looked for, as they then
// were. A missing file has no info.
type Watch map[string]fs.FileInfo

// Changed reports whether any of the files has since been written, made or removed.
func (w Watch) Changed() bool {
	for path, then := range w {
		switch now := stat(path); {
		case now == nil && then == nil:
		case now == nil || then == nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()):
			return true
		}
	}
	return false
}

func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// watching notes a file that the guest reads. One that it may not read is not
// watched, or the guest would learn when that changes.
func (v *visit) watching(path string, read func() (json.RawMessage, error)) (json.RawMessage, error) {
	if v.watch == nil || len(v.watch) >= maxWatched || !filepath.IsLocal(path) {
		return read()
	}
	path = filepath.Join(v.session.Rules().Workspace.Root, path)
	before := stat(path)
	value, err := read()
	if _, refused := errors.AsType[refusal](err); !refused {
		v.watch[path] = before
	}
	return value, err
}
