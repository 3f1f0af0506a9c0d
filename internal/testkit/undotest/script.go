// Package undotest plays a model that makes a random mess of a workspace, and a person who
// works there between its calls. It knows what an undo must leave from its own looks at the
// disk and at git, and shares no code with the checkpoints that it tests.
package undotest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// names are few, so that operations meet. None leads out of the workspace, wherever a link to it is moved.
var names = []string{
	"a.txt", "b.txt", "go.mod", "frozen.txt", "lib", "docs", "src", "out", "x.log", "x.gen", "key.pem", ".env",
	"two words", "-rf", "it's", "line\nbreak", "é\xff", "*",
}

var firstFiles = []string{
	"a.txt", "b.txt", "go.mod", "frozen.txt", "lib/a.txt", "docs/b.txt", "src/a.txt", "src/src/x.gen", "src/two words", "out/a.txt", "x.log", "key.pem",
}

func pick[T any](g *Game, from ...T) T { return from[g.random.IntN(len(from))] }

func (g *Game) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// line returns a line that no other is like.
func (g *Game) line(author string) string {
	g.lines++
	return fmt.Sprintf("%s-%d.", author, g.lines)
}

// some returns one of the present paths that fit, or else a name.
func (g *Game) some(fits func(entry) bool) string {
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(g.now.files)), func(name string) bool { return !fits(g.now.files[name]) })
	if len(found) == 0 {
		return "a.txt"
	}
	return pick(g, found...)
}

// file favours those that the rules are about.
func (g *Game) file() string {
	if g.oneIn(5) {
		return pick(g, "go.mod", "frozen.txt", "lib/a.txt", "docs/b.txt", "src/src/x.gen")
	}
	return g.some(func(e entry) bool { return e.mode.IsRegular() })
}

func (g *Game) folder() string { return g.some(func(e entry) bool { return e.mode.IsDir() }) }

func (g *Game) anything() string { return g.some(func(entry) bool { return true }) }

// place returns a path at which there may be nothing yet.
func (g *Game) place() string { return path.Join(pick(g, ".", g.folder()), pick(g, names...)) }

func quote(name string) string { return "'./" + strings.ReplaceAll(name, "'", `'\''`) + "'" }

func (g *Game) fileOperation() string {
	file, folder, either, place, line := quote(g.file()), quote(g.folder()), quote(g.anything()), quote(g.place()), g.line("agent")
	return pick(g,
		"echo "+line+" > "+place,
		"echo "+line+" > "+file,
		"echo "+line+" >> "+file,
		"sed -i '1s/.*/"+line+"/' "+file,
		"sed -i '1s/.*/"+line+"/' a.txt b.txt go.mod",
		"sed -i '1s/.*/"+line+"/' a.txt b.txt",
		"printf '\\0\\377"+line+"' > "+place,
		": > "+file,
		"chmod "+pick(g, "600", "755", "444")+" "+file,
		"[ -d "+folder+" ] && chmod "+pick(g, "555", "700", "755")+" "+folder,
		"ln "+file+" "+place,
		"ln -sfn "+quote(pick(g, names...))+" "+place,
		"mv -f "+either+" "+place,
		"mv -f "+folder+" "+place,
		"mv -f "+file+" "+place+" && echo "+line+" >> "+place,
		"cp -R "+either+" "+place,
		"rm -rf "+either,
		"mkdir -p "+place+"/src",
		"rm -f "+file+" && mkdir "+file+" && echo "+line+" > "+file+"/a.txt",
		"rm -rf "+folder+" && echo "+line+" > "+folder,
	)
}

// git never looks for a repository above the workspace.
const git = "git --git-dir=.git -c user.name=n -c user.email=n@example.com "

func (g *Game) gitOperation() string {
	branch := pick(g, "main", "side", "other")
	if g.now.refs == nil && g.oneIn(2) {
		return "git init -q -b main"
	}
	return pick(g,
		git+"add -A",
		git+"add "+quote(g.file()),
		git+"add -A; "+git+"commit -qm "+g.line("commit"),
		git+"commit -qam "+g.line("commit"),
		git+"commit -q --amend -m "+g.line("commit"),
		git+"reset -q --hard",
		git+"reset -q --hard HEAD~",
		git+"checkout -qb "+branch,
		git+"switch -q "+branch,
		git+"stash -q"+pick(g, "", " -u"),
		git+"stash "+pick(g, "pop", "drop"),
		git+"clean -qfdx",
		git+"reflog expire --expire=now --all; "+git+"gc -q --prune=now",
		git+"branch -D "+branch,
		"rm -rf .git"+pick(g, "", "; git init -q -b "+branch),
	)
}

// call returns one of a tool. A sub-agent starts no other.
func (g *Game) call(bySubAgent bool) modeltest.Call {
	var tool string
	var args map[string]string
	switch kind := g.random.IntN(10); {
	case kind == 0:
		tool, args = "write", map[string]string{"path": pick(g, g.file(), g.place(), g.place()+"/a.txt"), "content": g.line("agent") + "\n"}
	case kind == 1:
		file := g.file()
		first, _, _ := strings.Cut(g.now.files[file].content, "\n")
		tool, args = "edit", map[string]string{"path": file, "old_text": cmp.Or(first, "x"), "new_text": g.line("agent")}
	case kind == 2 && !bySubAgent:
		tool, args = "task", map[string]string{"agent": "helper", "prompt": "help"}
	default:
		var operations []string
		for range 1 + g.random.IntN(4) {
			operations = append(operations, pick(g, g.fileOperation, g.fileOperation, g.gitOperation)())
		}
		command := strings.Join(operations, "\n") + "\n"
		if !g.oneIn(4) { // the rules cannot read a script
			script := g.line("script") + "sh"
			g.note("the person writes %s:\n%s", script, command)
			g.write(script, command)
			command = "sh " + script
		}
		tool, args = "shell", map[string]string{"command": command}
	}
	text, _ := json.Marshal(args) // strings cannot fail
	g.note("the agent calls %s %s", tool, text)
	return modeltest.Call{ID: g.line("call"), Tool: tool, Args: string(text)}
}

// personWorks may make one change. One that fails, as in a read-only folder, is none.
func (g *Game) personWorks() {
	file, line := quote(pick(g, g.file(), "a.txt", "b.txt")), g.line("person")
	if g.oneIn(2) {
		return
	}
	command := pick(g,
		"echo "+line+" > "+quote(path.Join(pick(g, ".", g.folder()), line)),
		"[ -f "+file+" ] && echo "+line+" >> "+file,
		"[ -f "+file+" ] && echo "+line+" >> "+file,
		"[ -f "+file+" ] && chmod 640 "+file,
		"rm -f "+file,
		"echo "+line+" > "+line+"; "+git+"add "+line,
		git+"status",
	)
	g.note("the person runs %s", command)
	_, _ = g.shell(command)
}

// fill makes the first files, and most often a repository with some history and some uncommitted work.
func (g *Game) fill() {
	for _, name := range firstFiles {
		var text strings.Builder
		for range 6 {
			fmt.Fprintln(&text, g.line("first"))
		}
		g.write(name, text.String())
	}
	g.write(".gitignore", "out/\n*.log\n.env\n")
	g.write(".env", "TOKEN=a-secret-of-some-length\n")
	setup := "ln -s a.txt link; mkdir empty; chmod 755 src/a.txt"
	if !g.oneIn(4) {
		setup += "; git init -q -b main; " + git + "add -A; " + git + "commit -qm one; " + git + "checkout -qb side; echo side >> b.txt; " + git + "commit -qam side; " +
			git + "switch -q main; echo two >> src/a.txt; " + git + "commit -qam two; " + pick(g, "", git+"gc -q; ") +
			"echo staged >> a.txt; " + git + "add a.txt; echo unstaged >> a.txt"
	}
	g.note("the workspace is made with %s", setup)
	if out, err := g.shell("set -e; " + setup); err != nil {
		g.fail("%v: %s", err, out)
	}
}
