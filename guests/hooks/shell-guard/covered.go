package shellguard

import (
	"slices"
	"strings"
)

// This file says which commands a checkpoint can undo.

// isUndoable reports whether all that a command can write is in a checkpoint.
func isUndoable(call call, _ command) bool { return call.checkpointed && call.confined }

// isUndoableGit also accepts an unconfined git that acts on the workspace, as far as the call's words tell.
func isUndoableGit(call call, c command) bool {
	if !call.checkpointed || call.confined {
		return isUndoable(call, c)
	}
	mentions := func(text string) bool { return strings.Contains(call.line, text) }
	if slices.ContainsFunc(redirectsGit, mentions) || slices.ContainsFunc(call.commands, call.mayLeave) {
		return false
	}
	places := c.gitPlaces
	if c.is("git worktree") {
		for _, tree := range c.operands[1:] {
			if !strings.Contains(tree.text, "/") { // git finds a tree by its last name, wherever it is
				return false
			}
			places = append(places, tree)
		}
	}
	return !slices.ContainsFunc(places, call.mayBeOutside)
}

// redirectsGit are the variables and settings that can send git, or cd, elsewhere.
var redirectsGit = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "core.worktree", "CDPATH"}

// mayLeave reports whether a command may have others run outside the working folder.
func (c call) mayLeave(command command) bool {
	switch command.program {
	case "cd", "pushd":
		return len(command.operands) != 1 || command.operands[0].text == "-" || c.mayBeOutside(command.operands[0])
	case "env":
		return command.hasFlag("-C", "--chdir")
	case "find":
		return slices.Contains(command.argv, "-execdir") || slices.Contains(command.argv, "-okdir")
	}
	return command.is("source", ".", "eval", "sudo", "su", "runuser", "chroot")
}

func (c call) mayBeOutside(w word) bool {
	return w.unknown || strings.HasPrefix(w.text, "~") || slices.Contains(strings.Split(w.text, "/"), "..") ||
		!strings.HasPrefix(c.absolute(w.text)+"/", c.cwd+"/")
}
