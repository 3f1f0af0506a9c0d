// Package requirechecks is a hook that lets a turn end only if a command has
// passed since the last edit.
package requirechecks

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

const stateKey = "unchecked"

// readers are commands that leave the workspace's files as they are. Where the
// host does not observe what a command writes, any other might be an edit.
var readers = []string{
	"cat", "cd", "date", "diff", "du", "echo", "file", "grep", "head", "ls", "printf", "pwd", "rg", "stat", "tail",
	"test", "tree", "true", "wc", "which",
	"git add", "git blame", "git branch", "git commit", "git diff", "git grep", "git log", "git ls-files", "git push",
	"git rev-parse", "git show", "git status",
}

type checker struct {
	Command  string   `json:"command"`
	ReadOnly []string `json:"read_only"`
}

// New returns the guest. Its config keys are command and read_only.
func New(config sdk.Config) (sdk.Guest, error) {
	var c checker
	if err := config.Decode(&c); err != nil {
		return sdk.Guest{}, err
	}
	c.Command = strings.TrimSpace(c.Command)
	if c.Command == "" {
		return sdk.Guest{}, errors.New(`config: "command" is missing: name the check, as in config = { command = "make test" }`)
	}
	c.ReadOnly = append(c.ReadOnly, readers...)
	return sdk.Guest{
		Hooks: sdk.Hooks{abi.PreToolUse: c.noteWrites, abi.PostToolUse: c.observe, abi.PreTurnEnd: c.judge},
		Needs: abi.Grants{State: true},
	}, nil
}

func (c checker) judge(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	if event.Agent != "" {
		return abi.Continue(), nil // its edits are checked when the main agent ends
	}
	var unchecked bool
	if err := host.GetState(stateKey, &unchecked); err != nil || !unchecked {
		return abi.Continue(), err
	}
	return abi.Block(fmt.Sprintf("`%s` has not passed since the last change. Run exactly that with the shell tool, "+
		"with nothing piped or chained to it, and fix what it reports.", c.Command)), nil
}

// noteWrites counts what a call really changed as an edit, unless the check itself changed it.
func (c checker) noteWrites(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	if !event.Observed || c.isCheck(event) || !c.edits(event) {
		return abi.Continue(), nil
	}
	// To fail here would put the changes back. Without its state, the hook fails at the turn's end.
	var unchecked bool
	if host.GetState(stateKey, &unchecked) == nil && !unchecked {
		_ = host.PutState(stateKey, true)
	}
	return abi.Continue(), nil
}

func (c checker) observe(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	var was bool
	if err := host.GetState(stateKey, &was); err != nil {
		return abi.Decision{}, err
	}
	unchecked := was || c.edits(event)
	if c.isCheck(event) {
		unchecked = was && event.IsError
	}
	if unchecked == was {
		return abi.Continue(), nil
	}
	return abi.Continue(), host.PutState(stateKey, unchecked)
}

// isCheck reports whether the call's exit status is that of the command. It
// compares text, because effects do not tell `check` from `check || true`.
func (c checker) isCheck(event abi.Hook) bool {
	command := strings.TrimPrefix(foregroundCommand(event), "cd "+event.Cwd+" && ")
	return command == c.Command || command == c.Command+" 2>&1"
}

// foregroundCommand returns the text of a command that ends with its call, or "".
func foregroundCommand(event abi.Hook) string {
	var args struct {
		Command    string `json:"command"`
		Background bool   `json:"background"`
	}
	if event.Tool != "shell" || json.Unmarshal(event.Args, &args) != nil || args.Background {
		return ""
	}
	return strings.TrimSpace(args.Command)
}

func (c checker) edits(event abi.Hook) bool {
	writesObserved := event.Checkpointed && foregroundCommand(event) != ""
	return slices.ContainsFunc(event.Effects, func(effect abi.Effect) bool {
		switch effect.Kind {
		case abi.Write:
			// A file tool that fails has changed nothing. A command may have.
			return !path.IsAbs(effect.Path) && (!event.IsError || event.Tool == "shell")
		case abi.Shell:
			return !writesObserved && !slices.ContainsFunc(c.ReadOnly, func(reader string) bool { return startsWith(effect.Argv, reader) })
		}
		return false
	})
}

func startsWith(argv []string, command string) bool {
	words := strings.Fields(command)
	return len(words) > 0 && len(argv) >= len(words) && slices.Equal(argv[:len(words)], words)
}
