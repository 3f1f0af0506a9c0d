package protect

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

// serverScripts returns the patterns of the code that MCP servers start from.
// Each session runs it anew, with the server's variables, and perhaps outside the sandbox.
func serverScripts(w workspace.Workspace, servers []recipe.Server) (patterns []string) {
	for _, server := range servers {
		var words []string
		for _, word := range slices.Concat(server.Command, server.Env) {
			expanded, _ := recipe.Expand(word, os.Getenv) // with a variable missing, the server does not start
			words = append(words, expanded)
		}
		for _, script := range scriptsOf(w, w.Root, words) {
			patterns = append(patterns, literal(w, script))
		}
	}
	return patterns
}

var (
	scriptExtensions = strings.Fields(".py .pyz .js .mjs .cjs .jsx .ts .mts .cts .tsx .sh .bash .zsh .rb .php .pl .lua .go .java .jar .dll .exe .ps1 .bat .cmd .wasm")
	// startsFolder lists the words after which a folder is a program, as in "go run ./server".
	startsFolder = strings.Fields("run node tsx bun deno python python3")
)

// scriptsOf returns the code that a command which starts in dir names. The data that
// it names is left out, such as a database or a folder to serve.
func scriptsOf(w workspace.Workspace, dir string, command []string) (scripts []string) {
	words := splitWords(command)
	// A folder among the arguments may be where the rest is looked for, as in "uv --directory server run main.py".
	bases := []string{dir}
	for i, word := range words {
		path := w.From(dir, word)
		if isFolder(w, path) && path != dir {
			bases = append(bases, path)
		}
		previous := ""
		if i > 0 {
			previous = filepath.Base(words[i-1])
		}
		for _, base := range bases {
			scripts = append(scripts, scriptsAt(w, base, previous, word)...)
		}
	}
	return scripts
}

// scriptsAt returns the code that one word of a command names, if it is looked for in base.
func scriptsAt(w workspace.Workspace, base, previous, word string) []string {
	path := w.From(base, word)
	switch {
	case previous == "-m": // a Python module
		module := filepath.Join(strings.Split(word, ".")...)
		return []string{filepath.Join(base, module), filepath.Join(base, module+".py"), filepath.Join(base, "src", module), filepath.Join(base, "src", module+".py")}
	case isFolder(w, path):
		if slices.Contains(startsFolder, previous) && !workspace.Within(path, w.Root) {
			return []string{path}
		}
	case slices.Contains(scriptExtensions, filepath.Ext(word)) || isProgram(w, path):
		return []string{path}
	}
	return nil
}

// splitWords returns a command's arguments, each followed by its parts if it has
// several, as "--require=./a.js" and the text after "sh -c" have.
func splitWords(command []string) (words []string) {
	for _, argument := range command {
		parts := strings.FieldsFunc(argument, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`="';&|`, r) })
		if len(parts) != 1 || parts[0] != argument {
			words = append(words, argument)
		}
		words = append(words, parts...)
	}
	return words
}

func isFolder(w workspace.Workspace, path string) bool {
	if w.Past {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isProgram reports whether a file may be executed, or names its interpreter.
func isProgram(w workspace.Workspace, path string) bool {
	if w.Past {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if info.Mode()&0o111 != 0 {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return string(start) == "#!"
}
