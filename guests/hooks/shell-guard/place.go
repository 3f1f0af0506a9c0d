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
		text = strings.NewReplacer(
			`"`, "", "${HOME}", "~", "$HOME", "~", "${PWD}", ".", "$PWD", ".", "$(pwd)", ".", "${TMPDIR}", "/tmp", "$TMPDIR", "/tmp",
		).Replace(text)
		if strings.ContainsAny(text, "$`") {
			return c.placeOfExpansion(text)
		}
		explained := strings.ContainsAny(text, "*?[{~.") || strings.HasPrefix(text, "/tmp/")
		if !explained || strings.Contains(text, "{}") {
			return c.placeOfFound()
		}
	}
	if text == "" {
		return ordinary
	}
	// To take all that a folder holds is to take the folder.
	text = path.Clean(text)
	if path.Base(text) == "*" || path.Base(text) == ".*" {
		text = path.Dir(text)
	}
	switch {
	case strings.HasPrefix(text, "~") && !strings.Contains(text, "/"):
		return root
	case !path.IsAbs(text) && c.runs("cd", "pushd"):
		if text == "." && c.entersSubfolder() {
			return ordinary
		}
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
// ordinary if it starts with an ordinary path, or is a variable that holds one.
func (c call) placeOfExpansion(text string) place {
	at := strings.IndexAny(text, "$`")
	start := text[:at]
	switch {
	case strings.Contains(text, ".."):
		return unknown
	case start == "" && c.isOrdinaryVariable(text):
		return ordinary
	case strings.Trim(start, "./~") != "" && c.placeOf(word{text: start}) == ordinary:
		return ordinary
	}
	return unknown
}

// isOrdinaryVariable reports whether text is a variable that the call sets only to
// ordinary paths, or by mktemp. Nothing may follow it, since it can still be empty.
func (c call) isOrdinaryVariable(text string) bool {
	values := c.valuesOf(strings.Trim(text, "${}"))
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool {
		if strings.HasPrefix(value, "$(mktemp") {
			return false
		}
		return strings.ContainsAny(value, "$`'{") || c.placeOf(word{text: value}) != ordinary
	})
}

// valuesOf returns the words that assignments and for loops give to a variable.
func (c call) valuesOf(name string) (values []string) {
	line := strings.ReplaceAll(c.line, `"`, "")
	for statement := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|\n", r) }) {
		words := strings.Fields(statement)
		for i, text := range words {
			if text == "for" && len(words) > i+2 && words[i+1] == name {
				values = append(values, words[i+3:]...)
			}
			if value, ok := strings.CutPrefix(text, name+"="); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

// entersSubfolder reports whether the call's one rm runs only after its one cd has
// entered an ordinary folder: cd build && rm -rf *.
func (c call) entersSubfolder() bool {
	if strings.Count(c.line, "cd ") != 1 || strings.Count(c.line, "rm ") != 1 || c.runs("pushd", "find") {
		return false
	}
	_, rest, _ := strings.Cut(c.line, "cd ")
	folder, _, joined := strings.Cut(rest, " && rm ")
	if !joined || strings.ContainsAny(folder, " \n;|$`\"'~*") || folder == "-" {
		return false
	}
	return c.placeOfFolder(c.absolute(path.Clean(folder))) == ordinary && !strings.Contains(folder, ".git")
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
