package shellguard

import (
	"path"
	"slices"
	"strings"
)

func deletes(target place) func(call, command) bool {
	return func(call call, c command) bool {
		switch {
		case c.is("rm") && c.hasFlag("-r", "-R", "--recursive"):
			return call.reaches(c.operands, target)
		case c.is("rm"):
			everything := slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return !w.unknown || path.Base(w.text) != "*" })
			return target != unknown && call.reaches(everything, target)
		case c.is("find") && c.deletesAllThatItFinds():
			return call.reaches(c.findStarts(), target)
		}
		return false
	}
}

// findStarts returns the folders that find searches.
func (c command) findStarts() []word {
	count := 0
	for _, text := range c.argv[1:] {
		if text == "-H" || text == "-L" || text == "-P" {
			continue
		}
		if strings.IndexAny(text, "-(!") == 0 {
			break
		}
		count++
	}
	if count == 0 {
		return []word{{text: "."}}
	}
	return c.operands[:count]
}

func (c command) deletesAllThatItFinds() bool {
	exec := slices.Index(c.argv, "-exec")
	if exec >= 0 && exec+1 < len(c.argv) && path.Base(c.argv[exec+1]) == "rm" {
		return !slices.ContainsFunc(c.argv[:exec], isFindFilter)
	}
	return slices.Contains(c.argv, "-delete") && !slices.ContainsFunc(c.argv, isFindFilter)
}

// isFindFilter reports whether a word of find narrows the files that it acts on.
func isFindFilter(text string) bool {
	return strings.HasPrefix(text, "-") &&
		!slices.Contains([]string{"-delete", "-type", "-depth", "-mindepth", "-maxdepth", "-xdev", "-print", "-L", "-P"}, text)
}

// findsByName reports whether find gives only what has certain names, such as
// __pycache__, and none of those could be a repository's history.
func (c command) findsByName() bool {
	named := false
	for i := 1; i+1 < len(c.argv); i++ {
		if c.argv[i] == "-prune" && c.argv[i+1] == "-o" && !slices.Contains(c.argv[i:], "-name") {
			return false // what follows is all that is not named
		}
		if c.argv[i] != "-name" && c.argv[i] != "-iname" {
			continue
		}
		pattern := c.argv[i+1]
		history, _ := path.Match(pattern, ".git") // a bad pattern matches nothing
		if history || strings.Contains(pattern, "$") || c.argv[i-1] == "!" || c.argv[i-1] == "-not" {
			return false
		}
		named = true
	}
	negatesGroup := strings.Contains(strings.Join(c.argv, " "), "! (") || strings.Contains(strings.Join(c.argv, " "), "-not (")
	return named && !negatesGroup
}
