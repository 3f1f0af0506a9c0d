package guest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// This file has the ops for which the host runs a program: git or tmux.

const maxChanges = 200

// commandTime bounds an op that runs git or tmux.
const commandTime = 10 * time.Second

func findProgram(name string, w workspace.Workspace) (string, error) {
	if program := process.Find(name, w.Root); program != "" {
		return program, nil
	}
	return "", fmt.Errorf("%s is not on PATH; install it, or remove the guest", name)
}

// gitStatus runs git status in a repository whose settings may be hostile. Every
// setting by which it would run a program is overridden, and where there is an
// OS sandbox it also runs in that, with nothing to write to.
func gitStatus(ctx context.Context, rules *rule.Set) (status abi.GitStatus, err error) {
	readable := func(path string) bool {
		found, _ := rules.Match(abi.Effect{Kind: abi.Read, Path: strings.TrimSuffix(path, "/")})
		return found.Verdict <= event.Allow
	}
	if !readable(".git/HEAD") || !readable(".git/index") {
		return status, refusal("a read rule covers .git")
	}
	if _, err := os.Lstat(filepath.Join(rules.Workspace.Root, ".git")); errors.Is(err, fs.ErrNotExist) {
		return status, absence("the workspace is not a git repository")
	}
	ctx, cancel := process.WithTimeout(ctx, commandTime)
	defer cancel()
	keys, err := git(ctx, rules, "config", "--list", "--name-only", "-z")
	if err != nil {
		return status, err
	}
	overrides, err := withoutFilters(keys)
	if err != nil {
		return status, err
	}
	// A submodule has settings of its own, so its files are not looked at.
	out, err := git(ctx, rules, append(overrides,
		"status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--ignore-submodules=dirty", "--untracked-files=normal")...)
	if err != nil {
		return status, err
	}
	status = parseStatus(out.Head, readable)
	status.Truncated = status.Truncated || out.Cut > 0
	return status, nil
}

// withoutFilters returns the options that turn off each filter among the keys
// of git's settings. Git has no switch for them all.
func withoutFilters(keys process.Text) (options []string, err error) {
	if keys.Cut > 0 {
		return nil, errors.New("the repository has too many settings to check")
	}
	for key := range strings.SplitSeq(keys.Head, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") {
			return nil, errors.New(`the repository has a filter with "=" in its name, which cannot be turned off`)
		}
		options = append(options, "-c", key+"=")
	}
	return options, nil
}

func git(ctx context.Context, rules *rule.Set, args ...string) (out process.Text, err error) {
	w := rules.Workspace
	program, err := findProgram("git", w)
	if err != nil {
		return out, err
	}
	c := process.Git(program, append([]string{"-C", w.Root, "--git-dir=.git", "--work-tree=."}, args...)...)
	c.Env = append(c.Env, process.Inherit("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SYSTEMROOT", "USERPROFILE")...)
	if !rules.External && confine.Probe(ctx, w.Root) == nil {
		readOnly := *rules
		readOnly.Preset = rule.ReadOnly
		c.Sandbox, err = confine.New(ctx, confine.Options{Rules: &readOnly})
		if err != nil {
			return out, fmt.Errorf("cannot set up the OS sandbox for git: %w", err)
		}
	}
	out, err = process.Output(ctx, c)
	if err != nil {
		return out, fmt.Errorf("git failed: %w", err)
	}
	return out, nil
}

// fieldsBeforePath gives, for each kind of record that is a change, how many
// fields lie between the kind and the path.
var fieldsBeforePath = map[string]int{"?": 0, "1": 7, "u": 9}

// parseStatus reads version 2 of git's porcelain format. It ignores a last
// record that is not ended.
func parseStatus(text string, readable func(path string) bool) abi.GitStatus {
	status := abi.GitStatus{Changes: []abi.GitChange{}}
	records := strings.Split(text, "\x00")
	for _, record := range records[:len(records)-1] {
		kind, rest, _ := strings.Cut(record, " ")
		if kind == "#" {
			parseHeader(rest, &status)
		}
		n, isChange := fieldsBeforePath[kind]
		fields := strings.SplitN(rest, " ", n+1)
		if !isChange || len(fields) <= n || !readable(fields[n]) {
			continue
		}
		if len(status.Changes) == maxChanges {
			status.Truncated = true
			break
		}
		change := abi.GitChange{Status: "??", Path: fields[n]}
		if n > 0 {
			change.Status = strings.ReplaceAll(fields[0], ".", " ")
		}
		status.Changes = append(status.Changes, change)
	}
	return status
}

func parseHeader(header string, status *abi.GitStatus) {
	key, value, _ := strings.Cut(header, " ")
	switch {
	case key == "branch.oid" && value != "(initial)":
		status.Commit = value
	case key == "branch.head" && value != "(detached)":
		status.Branch = value
	case key == "branch.upstream":
		status.Upstream = value
	case key == "branch.ab":
		_, _ = fmt.Sscanf(value, "+%d -%d", &status.Ahead, &status.Behind) // what is unknown stays 0
	}
}

// tmuxLocation asks the tmux server that started this process where its pane now is.
func tmuxLocation(ctx context.Context, w workspace.Workspace) (at abi.TmuxLocation, err error) {
	pane := os.Getenv("TMUX_PANE")
	if pane == "" || os.Getenv("TMUX") == "" {
		return at, absence("Bridle is not running in tmux")
	}
	program, err := findProgram("tmux", w)
	if err != nil {
		return at, err
	}
	ctx, cancel := process.WithTimeout(ctx, commandTime)
	defer cancel()
	// Only the last of these can hold a colon.
	const format = "#{window_index}:#{pane_index}:#{session_name}:#{window_name}"
	out, err := process.Output(ctx, process.Command{
		Args: []string{program, "-u", "display-message", "-p", "-t", pane, format},
		Env:  process.Inherit("PATH", "TMUX", "LANG", "LC_ALL", "LC_CTYPE"),
	})
	if err != nil {
		return at, fmt.Errorf("tmux failed: %w", err)
	}
	if fields := strings.SplitN(strings.TrimSuffix(out.Head, "\n"), ":", 4); len(fields) == 4 {
		window, badWindow := strconv.Atoi(fields[0])
		index, badIndex := strconv.Atoi(fields[1])
		if errors.Join(badWindow, badIndex) == nil {
			return abi.TmuxLocation{Session: fields[2], Window: window, WindowName: fields[3], Pane: index}, nil
		}
	}
	return at, absence("tmux no longer has the pane " + pane)
}
