package foreign

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxPatchCommand bounds a command that is parsed for its patches. The gate
	// takes no longer one.
	maxPatchCommand = 100_000
	// maxParts bounds the files of a patch, and the edits of a MultiEdit.
	maxParts = 10_000
)

// change is what a patch does to one file.
type change struct {
	path          string
	before, after []byte
}

// patchCalls returns a write or an edit for each file that a patch of Codex's
// names, with paths taken from dir. It errs towards seeing a file: Codex trims
// some headers, so any line that trims to one counts.
func patchCalls(patch, dir string) ([]call, error) {
	var changes []*change
	var moved []call
	current := new(change)
	for line := range strings.Lines(patch) {
		header, name, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch header {
		case "*** Move to":
			// The old file is read, and goes. What follows changes the new one.
			moved = append(moved, call{tool: "read", args: object{"path": current.path}})
			fallthrough
		case "*** Add File", "*** Delete File", "*** Update File":
			current = &change{path: under(dir, strings.TrimSpace(name))}
			changes = append(changes, current)
			continue
		}
		if line[0] == ' ' || line[0] == '-' {
			current.before = append(current.before, line[1:]...)
		}
		if line[0] == ' ' || line[0] == '+' {
			current.after = append(current.after, line[1:]...)
		}
	}
	if len(changes) == 0 {
		return nil, errors.New("the patch names no file")
	} else if len(changes) > maxParts {
		return nil, fmt.Errorf("the patch names more than %d files; split it", maxParts)
	}
	var calls []call
	for _, c := range changes {
		if before, after := string(c.before), string(c.after); before == "" || before == after {
			calls = append(calls, call{tool: "write", args: object{"path": c.path, "content": after}})
		} else {
			calls = append(calls, call{tool: "edit", args: object{"path": c.path, "old_text": before, "new_text": after}})
		}
	}
	return append(calls, moved...), nil
}

// under joins without cleaning, since ".." after a link is not the link's folder.
func under(dir, name string) string {
	if dir == "" || name == "" || path.IsAbs(name) || filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

var errHiddenPatch = errors.New("the files of this patch cannot be known before it runs; " +
	"use the apply_patch tool, or only [cd DIR &&] apply_patch <<'EOF'")

// patchesInShell returns the calls of the patch that a command gives to
// apply_patch. It fails if the command may run apply_patch in any other way
// than with a literal patch, in a folder that is known.
func patchesInShell(command string) ([]call, error) {
	if !mentionsPatcher(command) {
		return nil, nil
	}
	if len(command) > maxPatchCommand {
		return nil, fmt.Errorf("the command is over %d bytes; use the apply_patch tool", maxPatchCommand)
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, err
	}
	var p patcher
	for _, stmt := range script.Stmts {
		p.statement(stmt)
		p.dirUnknown = p.dirUnknown || p.dir != "" // what follows runs even if the cd has failed
	}
	return p.calls, p.err
}

// patcher follows a script's simple commands through ; and &&.
type patcher struct {
	dir string
	// dirUnknown says that the folder is not known.
	dirUnknown bool
	calls      []call
	err        error
}

func (p *patcher) statement(stmt *syntax.Stmt) {
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && list.Op == syntax.AndStmt {
		p.statement(list.X)
		p.statement(list.Y)
		return
	}
	var words []*syntax.Word
	if simple, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		words = simple.Args
	}
	switch name := program(words); {
	case isPatcher(name):
		p.apply(words[1:], stmt.Redirs)
	case name == "cd" && len(words) == 2 && !stmt.Negated:
		dir, known := literal(words[1])
		p.dir = under(p.dir, dir)
		p.dirUnknown = p.dirUnknown || !known || strings.HasPrefix(dir, "-") || strings.HasPrefix(dir, "~")
	default:
		syntax.Walk(stmt, p.inspect)
	}
}

// inspect looks into a statement that is not followed.
func (p *patcher) inspect(node syntax.Node) bool {
	simple, ok := node.(*syntax.CallExpr)
	if !ok {
		return true
	}
	switch name := program(simple.Args); name {
	case "cd", "pushd", "popd":
		p.dirUnknown = true
	case "sh", "bash", "zsh", "env", "command", "exec", "eval", "sudo", "xargs", "timeout", "nohup", "nice", "time", "stdbuf":
		for _, word := range simple.Args[1:] {
			if text, _ := literal(word); mentionsPatcher(text) {
				p.err = errHiddenPatch
			}
		}
	default:
		if isPatcher(name) {
			p.err = errHiddenPatch
		}
	}
	return true
}

func (p *patcher) apply(words []*syntax.Word, redirects []*syntax.Redirect) {
	for _, r := range redirects {
		if r.Hdoc != nil {
			words = append(words, r.Hdoc)
		} else if r.Op == syntax.WordHdoc {
			words = append(words, r.Word)
		}
	}
	if len(words) != 1 || p.dirUnknown {
		p.err = errHiddenPatch
		return
	}
	patch, known := literal(words[0])
	if !known {
		p.err = errHiddenPatch
		return
	}
	calls, err := patchCalls(patch, p.dir)
	p.calls = append(p.calls, calls...)
	p.err = errors.Join(p.err, err)
}

func isPatcher(name string) bool { return name == "apply_patch" || name == "applypatch" }

func mentionsPatcher(text string) bool {
	return strings.Contains(text, "apply_patch") || strings.Contains(text, "applypatch")
}

func program(words []*syntax.Word) string {
	if len(words) == 0 {
		return ""
	}
	name, _ := literal(words[0])
	return path.Base(name)
}

// literal returns the plain parts of a word, and whether they are all of it.
func literal(word *syntax.Word) (text string, known bool) {
	known = true
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			// A quoted here-document is one Lit, in which a backslash is itself.
			text += part.Value
			known = known && !escapesName(part.Value)
		case *syntax.SglQuoted:
			text, known = text+part.Value, known && !part.Dollar
		case *syntax.DblQuoted:
			inner, plain := literal(&syntax.Word{Parts: part.Parts})
			text, known = text+inner, known && plain
		default:
			known = false
		}
	}
	return text, known
}

// escapesName reports whether a backslash stands outside the lines of a file's text.
func escapesName(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, "\t")
		if strings.Contains(line, `\`) && !strings.ContainsAny(line[:1], "+- @") {
			return true
		}
	}
	return false
}
