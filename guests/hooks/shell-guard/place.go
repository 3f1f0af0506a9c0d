package shellguard

import (
	"path"
	"slices"
	"strings"
)

// place is what a path names, as far as the checks care.
type place int

const (
	ordinary  place = iota
	root            // /, a folder of the system, or a home folder
	workspace       // the working folder, one that holds it, or .git
	unknown
)

var systemFolders = []string{
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local", "/usr/share", "/var/lib", "/var/log",
}

func (c call) reaches(operands []word, target place) bool {
	return slices.ContainsFunc(operands, func(w word) bool { return c.placeOf(w) == target })
}

func (c call) placeOf(w word) place {
	text := w.text
	if w.unknown {
		// Such a word stands as it was written.
		text = strings.NewReplacer(`"`, "", "${HOME}", "~", "$HOME", "~", "${PWD}", ".", "$PWD", ".", "$(pwd)", ".").Replace(text)
		if strings.ContainsAny(text, "$`") {
			return c.placeOfExpansion(text)
		}
		if strings.Contains(text, "{}") || !strings.ContainsAny(text, "*?[{~.") {
			return c.placeOfFound()
		}
	}
	if text == "" {
		return ordinary
	}
	// To take all that a folder holds is to take the folder.
	if text = path.Clean(text); path.Base(text) == "*" || path.Base(text) == ".*" {
		text = path.Dir(text)
	}
	switch {
	case strings.HasPrefix(text, "~") && !strings.Contains(text, "/"):
		return root
	case !path.IsAbs(text) && c.runs("cd", "pushd"):
		if strings.Trim(text, "./") == "" || c.isHistory(c.absolute(text)) {
			return unknown
		}
		return ordinary
	case text == ".", c.isHistory(c.absolute(text)):
		return workspace
	}
	return c.placeOfFolder(c.absolute(text))
}

// isHistory reports whether a folder holds the history of a repository that the working folder is in.
func (c call) isHistory(folder string) bool {
	top, inside, found := strings.Cut(folder+"/", "/.git/")
	return found && slices.Contains([]string{"", "objects/", "refs/"}, inside) && strings.HasPrefix(c.cwd+"/", top+"/")
}

// placeOfExpansion judges a path with a variable or a substitution in it. That is
// ordinary if it starts with an ordinary path, or with a folder that the call made.
func (c call) placeOfExpansion(text string) place {
	at := strings.IndexAny(text, "$`")
	start := text[:at]
	switch {
	case strings.Contains(text, ".."):
		return unknown
	case start == "" && c.isTemporary(text):
		return ordinary
	case strings.Trim(start, "./~") != "" && c.placeOf(word{text: start}) == ordinary:
		return ordinary
	}
	return unknown
}

// isTemporary reports whether text is a variable that only mktemp sets. Nothing
// may follow it, since it is empty if mktemp fails.
func (c call) isTemporary(text string) bool {
	name := strings.Trim(text, "${}")
	line := strings.ReplaceAll(c.line, `"`, "")
	fromMktemp := strings.Count(line, name+"=$(mktemp")
	return fromMktemp > 0 && fromMktemp == strings.Count(line, name+"=")
}

// placeOfFound judges the paths that find or xargs fills in.
func (c call) placeOfFound() place {
	if !c.runs("find") {
		return unknown
	}
	for _, command := range c.commands {
		if command.is("find") && !command.findsByName() {
			return unknown
		}
	}
	return ordinary
}

func (c call) absolute(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(c.cwd, file)
}

func (c call) placeOfFolder(folder string) place {
	switch parent := path.Dir(folder); {
	case parent == "/", parent == "/home", parent == "/Users", slices.Contains(systemFolders, folder):
		return root
	case strings.HasPrefix(c.cwd+"/", folder+"/"):
		return workspace
	}
	return ordinary
}
