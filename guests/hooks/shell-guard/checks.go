package shellguard

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
)

// check is one kind of destructive command.
type check struct {
	name   string
	action abi.Action
	// advice completes a sentence that starts with the command.
	advice  string
	command func(call, command) bool
	// write, if set, also judges each path that the call writes.
	write func(path string) bool
	// undoable, if set, lets a command pass because a checkpoint covers it.
	undoable func(call, command) bool
}

// By default, what is almost never meant is blocked, and what loses work but
// has its uses asks, unless it can be undone.
var checks = []check{
	{
		name: "delete_root", action: abi.ActionBlock, command: deletes(root),
		advice: "would delete a system folder or a home folder. Name the files that you mean.",
	},
	{
		name: "delete_workspace", action: abi.ActionBlock, command: deletes(workspace),
		advice: "would delete the working folder or its history. Name the files that you mean.",
	},
	{
		name: "delete_unknown", action: abi.ActionAsk, command: deletes(unknown), undoable: isUndoable,
		advice: "deletes folders that cannot be known before it runs. Spell out the paths.",
	},
	{
		name: "disk", action: abi.ActionBlock, command: overwritesDisk, write: isDisk,
		advice: "would overwrite a disk. Leave that to the user.",
	},
	{
		name: "permissions", action: abi.ActionBlock, command: changesPermissionsOfRoot,
		advice: "would change the owner or mode of everything in a system folder or a home folder. Name the files that you mean.",
	},
	{
		name: "system", action: abi.ActionBlock, command: stopsSystem,
		advice: "would stop the machine or every process on it. Stop single processes by their id.",
	},
	{
		name: "git_discard", action: abi.ActionAsk, command: discardsWork, undoable: isUndoableGit,
		advice: "discards work that git cannot bring back. Stash it, or name single files.",
	},
	{
		name: "git_force_push", action: abi.ActionAsk, command: forcesPush,
		advice: "overwrites or deletes history on the remote. Push a new branch, or use --force-with-lease.",
	},
	{
		name: "run_download", action: abi.ActionAsk, command: runsDownload,
		advice: "runs a download that nobody has read. Save it to a file, and read it first.",
	},
}

func overwritesDisk(_ call, c command) bool {
	onDisk := func(prefix string) bool {
		return slices.ContainsFunc(c.operands, func(w word) bool {
			file, ok := strings.CutPrefix(w.text, prefix)
			return ok && (isDisk(file) || w.unknown && strings.HasPrefix(file, "/dev/"))
		})
	}
	switch {
	case c.is("dd"):
		return onDisk("of=")
	case c.is("fdisk", "sfdisk", "parted"):
		return onDisk("") && !c.hasFlag("-l", "--list") && !c.hasOperand("print")
	case c.is("diskutil"):
		return c.hasOperandWith("erase")
	case c.is("mkfs", "mke2fs", "mkswap", "wipefs", "shred", "blkdiscard", "tee"), strings.HasPrefix(c.program, "mkfs."):
		return onDisk("")
	}
	return false
}

func isDisk(file string) bool {
	name, ok := strings.CutPrefix(file, "/dev/")
	return ok && slices.ContainsFunc(
		[]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper/", "loop"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func changesPermissionsOfRoot(call call, c command) bool {
	return c.is("chmod", "chown", "chgrp") && c.hasFlag("-R", "--recursive") && call.reaches(c.operands, root)
}

func stopsSystem(_ call, c command) bool {
	return c.is("shutdown", "reboot", "halt", "poweroff", "killall5") ||
		c.is("systemctl") && c.hasOperand("reboot", "halt", "poweroff") ||
		c.is("kill") && len(c.argv) > 2 && c.argv[len(c.argv)-1] == "-1"
}

func discardsWork(_ call, c command) bool {
	everything := c.hasOperand(".", "./", "*", ":/", "..")
	switch c.program {
	case "git reset":
		return c.hasFlag("--hard")
	case "git clean":
		named := len(c.operands) > 0 && !everything && !c.hasFlag("-e", "--exclude")
		return !named && c.hasFlag("-f", "--force") && !c.hasFlag("-n", "--dry-run")
	case "git rm":
		return everything && c.hasFlag("-f", "--force") && !c.hasFlag("--cached", "-n", "--dry-run")
	case "git worktree":
		return c.hasOperand("remove") && c.hasFlag("-f", "--force")
	case "git checkout", "git switch":
		return everything || c.hasFlag("-f", "--force", "--discard-changes")
	case "git restore":
		return everything && (!c.hasFlag("-S", "--staged") || c.hasFlag("-W", "--worktree"))
	case "git stash":
		return len(c.operands) > 0 && (c.operands[0].text == "clear" || c.operands[0].text == "drop")
	case "git branch":
		return c.hasFlag("-D") || c.hasFlag("-d", "--delete") && c.hasFlag("-f", "--force")
	case "git reflog":
		return c.hasOperand("expire")
	}
	return false
}

func forcesPush(_ call, c command) bool {
	return c.is("git push") && !c.hasFlag("-n", "--dry-run") &&
		(c.hasFlag("-f", "--force", "--mirror", "-d", "--delete") || c.hasOperandWith("+") || c.hasOperandWith(":"))
}

// runsDownload finds an interpreter that takes its script from a pipe or a
// substitution, in a call that also downloads: curl | sh, or sh -c "$(curl …)".
func runsDownload(call call, c command) bool {
	shell := c.is("sh", "bash", "zsh", "dash", "ksh", "fish", "eval", "source", ".")
	if !shell && !c.is("python", "python3", "node", "perl", "ruby", "php") || !call.runs("curl", "wget") {
		return false
	}
	if len(c.operands) == 0 {
		scriptIsInFlag := !shell && c.hasFlag("-m", "-c", "-e")
		return !scriptIsInFlag && (call.pipesInto(c.program) || call.redirectsDownload())
	}
	script := c.operands[0]
	if script.text == "-" || script.text == "/dev/stdin" || shell && c.hasFlag("-s") {
		return call.pipesInto(c.program) || call.redirectsDownload()
	}
	return script.unknown && (strings.Contains(script.text, "curl") || strings.Contains(script.text, "wget"))
}

// redirectsDownload finds < <(curl …) and <<< "$(curl …)".
func (c call) redirectsDownload() bool {
	return strings.Contains(c.line, "< <(") || strings.Contains(c.line, "<<<")
}
