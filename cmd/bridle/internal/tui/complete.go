package tui

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/ignore"
)

const menuHeight = 6

// offer is one way to complete the word at the cursor.
type offer struct{ text, usage, about string }

// menu offers completions for the editor's text from an offset to the cursor.
type menu struct {
	offers   []offer
	from, at int
}

// keywords returns the fixed words that can follow typed, if that is a command's
// name. They come from its usage: "[PRESET | allow RULE]" gives the presets and allow.
func keywords(commands []host.Command, typed string) (words []string) {
	for _, c := range commands {
		if typed != "/"+c.Name+" " {
			continue
		}
		for form := range strings.SplitSeq(strings.TrimPrefix(c.Usage, "["), "|") {
			word, _, _ := strings.Cut(strings.Trim(form, " ]"), " ")
			if word == "PRESET" {
				words = append(words, rule.PresetNames...)
			} else if word == strings.ToLower(word) {
				words = append(words, word)
			}
		}
	}
	return words
}

// word returns the word that ends at the cursor.
func (e *editor) word() string {
	return e.text[len(strings.TrimRightFunc(e.text[:e.at], not(unicode.IsSpace))):e.at]
}

func complete(e *editor, commands []host.Command, files []string) menu {
	word := e.word()
	m := menu{from: e.at - len(word)}
	switch {
	case strings.HasPrefix(word, "@"):
		for _, file := range matchFiles(files, word[1:]) {
			m.offers = append(m.offers, offer{text: "@" + file})
		}
	case m.from == 0 && word != "":
		for _, c := range commands {
			if strings.HasPrefix("/"+c.Name, word) {
				m.offers = append(m.offers, offer{"/" + c.Name, c.Usage, c.Description})
			}
		}
	case word != "":
		for _, argument := range keywords(commands, e.text[:m.from]) {
			if strings.HasPrefix(argument, word) {
				m.offers = append(m.offers, offer{text: argument})
			}
		}
	}
	return m
}

// accept puts the chosen offer in the editor.
func (m menu) accept(e *editor) {
	text := m.offers[m.at].text
	if strings.Contains(text, " ") {
		text = `@"` + text[1:] + `"`
	}
	e.replace(m.from, e.at, text+" ")
}

func (m menu) draw(c canvas, height int) (lines []string) {
	name := func(o offer) string { return o.text + " " + o.usage }
	column := 0
	for _, o := range m.offers {
		column = max(column, len(name(o)))
	}
	top := max(m.at-height+1, 0)
	for i, o := range m.offers[top:min(top+height, len(m.offers))] {
		mark, l := "  ", plain
		if top+i == m.at {
			mark, l = "› ", active
		}
		rest := strings.TrimRight(" "+o.usage+strings.Repeat(" ", column-len(name(o))+2)+o.about, " ")
		lines = append(lines, c.clip(l.of("  "+mark+o.text), quiet.of(rest)))
	}
	return lines
}

const (
	// maxListed bounds the files and folders that are looked at for an @.
	maxListed = 50_000
	// maxIgnoreFile bounds a .gitignore. A larger one is passed over.
	maxIgnoreFile = 256 << 10
)

// matchFiles returns the best matches: by the start of the name, by any part of
// the path, and then by its letters in order.
func matchFiles(files []string, typed string) []string {
	const most = 50
	typed = strings.ToLower(typed)
	var ranks [3][]string
	for _, file := range files {
		switch lower := strings.ToLower(file); {
		case strings.HasPrefix(path.Base(lower), typed):
			ranks[0] = append(ranks[0], file)
		case strings.Contains(lower, typed):
			ranks[1] = append(ranks[1], file)
		case inOrder(lower, typed):
			ranks[2] = append(ranks[2], file)
		}
	}
	found := slices.Concat(ranks[:]...)
	return found[:min(len(found), most)]
}

func inOrder(text, letters string) (found bool) {
	for _, r := range letters {
		_, text, found = strings.Cut(text, string(r))
		if !found {
			return false
		}
	}
	return true
}

// listFiles returns the workspace's files that Git would not ignore, as paths
// from the working folder, the shortest first.
func listFiles(w workspace.Workspace) (files []string) {
	type folder struct {
		path    string
		ignored *ignore.List
	}
	root, seen := os.DirFS(w.Root), 0
	for queue := []folder{{}}; len(queue) > 0 && seen < maxListed; queue = queue[1:] {
		dir := queue[0]
		entries, _ := fs.ReadDir(root, path.Clean(dir.path)) // what cannot be read is not offered
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
			patterns, _ := w.ReadFile(filepath.Join(w.Root, dir.path, ".gitignore"), maxIgnoreFile)
			dir.ignored = dir.ignored.With(dir.path, textfile.Decode(patterns))
		}
		for _, entry := range entries {
			name := dir.path + entry.Name()
			if seen == maxListed || entry.Name() == ".git" || dir.ignored.Ignores(name, entry.IsDir()) {
				continue
			}
			seen++
			if entry.IsDir() {
				queue = append(queue, folder{name + "/", dir.ignored})
			} else if relative, err := filepath.Rel(w.Dir, filepath.Join(w.Root, name)); err == nil {
				files = append(files, filepath.ToSlash(relative))
			}
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return files
}
