package protect

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/gitconfig"
)

// inertSettings lists, by section, git's settings that run nothing whatever their value.
// Git keeps gaining settings that do, so one that is not listed counts as such.
var inertSettings = map[string]string{
	"advice": "*", "author": "*", "color": "*", "column": "*", "committer": "*", "feature": "*", "index": "*", "rerere": "*", "status": "*", "user": "*",
	"core": "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf quotepath whitespace " +
		"sparsecheckout sparsecheckoutcone sharedrepository longpaths abbrev commentchar compression untrackedcache preloadindex commitgraph excludesfile",
	"extensions":  "objectformat refstorage worktreeconfig partialclone relativeworktrees preciousobjects",
	"branch":      "merge rebase description autosetupmerge autosetuprebase sort vscode-merge-base gh-merge-base",
	"remote":      "fetch push mirror tagopt prune prunetags promisor partialclonefilter skipfetchall followremotehead gh-resolved",
	"submodule":   "active branch ignore shallow recurse fetchrecursesubmodules",
	"init":        "defaultbranch",
	"commit":      "gpgsign verbose cleanup",
	"tag":         "gpgsign sort",
	"pull":        "rebase ff",
	"push":        "default autosetupremote followtags",
	"fetch":       "prune prunetags recursesubmodules",
	"merge":       "ff conflictstyle renames renamelimit",
	"rebase":      "autosquash autostash updaterefs",
	"diff":        "algorithm renames renamelimit colormoved noprefix mnemonicprefix",
	"log":         "date decorate follow",
	"blame":       "ignorerevsfile",
	"gc":          "auto autodetach",
	"maintenance": "auto",
	"receive":     "denynonfastforwards",
	"http":        "postbuffer",
	"lfs":         "repositoryformatversion access",
}

var (
	// For such an address git starts a helper program, or ssh takes it for an option.
	helperAddress = lazy.Regexp(`^(-|[\w+.-]*::|[\w+.-]+://)`)
	usualAddress  = lazy.Regexp(`^(https?|ssh|git|git\+ssh|file)://[^-]`)
	oneCommand    = lazy.Regexp(`^[a-z][a-z-]*$`)
	headerLine    = lazy.Regexp(`(?m)^[ \t\r]*\[`)
)

// isInert reports whether a setting of the repository in dir runs nothing.
func isInert(w workspace.Workspace, dir, key, value string) bool {
	section, name, _ := strings.Cut(key, ".")
	switch key {
	case "remote.url", "remote.pushurl", "remote.pushdefault", "branch.remote", "branch.pushremote", "submodule.url":
		return !helperAddress().MatchString(value) || usualAddress().MatchString(value)
	case "submodule.update":
		return oneCommand().MatchString(value)
	case "core.worktree":
		// Git writes files there. A submodule has it, and names a folder of the workspace.
		tree, err := workspace.Real(w.From(dir, value))
		inWorkspace := err == nil && w.Holds(tree) && tree != w.Root && !strings.Contains("/"+strings.ToLower(w.Name(tree))+"/", "/.git/")
		return inWorkspace && filepath.ToSlash(filepath.Clean(value)) == value && strings.Contains(filepath.ToSlash(dir), "/modules/")
	}
	if section == "alias" { // with an option, many a command of git's runs a program
		return oneCommand().MatchString(value)
	}
	return inertSettings[section] == "*" || slices.Contains(strings.Fields(inertSettings[section]), name)
}

// setting is one that is not known to run nothing.
type setting struct{ header, key, value string }

// unlistedSettings returns, in order, the settings in a file's text that may run a program.
func unlistedSettings(w workspace.Workspace, dir, text string) (found []setting) {
	collect := func(header, text string) {
		for key, value := range gitconfig.Settings(text) {
			if !isInert(w, dir, key, value) {
				found = append(found, setting{header, key, value})
			}
		}
	}
	collect("", text)
	if len(found) == 0 {
		return nil
	}
	// A key lacks its subsection, which matters in [url "ext::…"]. So each counts again, with its header.
	for _, section := range headerLine().Split(text, -1)[1:] {
		header, _, _ := strings.Cut(section, "\n")
		collect(header, "["+section)
	}
	return found
}

// changedSetting names a setting that may run a program and differs between two
// texts, or returns "". To remove one counts too, since that can turn hooks on or off.
func changedSetting(w workspace.Workspace, dir, before, after string) string {
	was, is := unlistedSettings(w, dir, before), unlistedSettings(w, dir, after)
	if slices.Equal(was, is) {
		return ""
	}
	old := map[setting]bool{}
	for _, s := range was {
		old[s] = true
	}
	for _, s := range is {
		if !old[s] {
			return fmt.Sprintf("it sets %.60s, with which git may run a program", s.key)
		}
	}
	return "it removes or reorders settings with which git may run a program"
}
