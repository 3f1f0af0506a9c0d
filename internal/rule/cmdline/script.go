package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script reads shell text: the call's own, or some that a command runs.
func (r *reader) script(text string) {
	file, err := parse(text)
	if err != nil {
		what := "the command"
		if r.depth > 0 {
			what = "a script inside the command"
		}
		r.fail(fmt.Errorf("%s is not valid bash, so nothing ran: %w", what, err))
		return
	}
	outer := r.source
	r.source = text
	r.nested(func() { r.list(file.Stmts) })
	r.source = outer
}

func (r *reader) list(stmts []*syntax.Stmt) {
	for _, s := range stmts {
		r.walk(s)
		r.rejoin()
	}
}

func (r *reader) walk(node syntax.Node) { syntax.Walk(node, r.visit) }

// inside walks what a node holds.
func (r *reader) inside(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool { return n == node || r.visit(n) })
}

// visit reads a node, and reports whether its children are still to be read.
func (r *reader) visit(node syntax.Node) bool {
	if r.err != nil {
		return false
	}
	switch n := node.(type) {
	case *syntax.Stmt:
		if n.Background {
			r.subshell(func() { r.statement(n) })
		} else {
			r.statement(n)
		}
	case *syntax.BinaryCmd:
		r.binary(n)
	case *syntax.Block:
		r.list(n.Stmts)
	case *syntax.Subshell:
		r.subshell(func() { r.list(n.Stmts) })
	case *syntax.CmdSubst:
		r.subshell(func() { r.list(n.Stmts) })
	case *syntax.ProcSubst:
		r.subshell(func() { r.list(n.Stmts) })
	case *syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause, *syntax.FuncDecl:
		r.branch(func() { r.inside(n) })
	default:
		r.note(node)
		return true
	}
	return false
}

// note records the constructs that act as commands, though bash parses them apart.
func (r *reader) note(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.DeclClause:
		r.add(append([]word{known(n.Variant.Value)}, r.assignments(n.Args)...)...)
	case *syntax.TestClause:
		r.add(known("[["), unknown(r.written(n.X)), known("]]"))
	case *syntax.ArithmCmd:
		r.add(known("let"), unknown(r.written(n)))
	case *syntax.LetClause:
		r.add(known("let"), unknown(strings.TrimPrefix(r.written(n), "let ")))
	case *syntax.WordIter:
		r.sets(n.Name.Value)
	case *syntax.CoprocClause:
		if n.Name != nil {
			r.sets(r.word(n.Name).text)
		}
	case *syntax.Redirect:
		if n.N != nil && strings.HasPrefix(n.N.Value, "{") { // {NAME}>file
			r.sets(strings.Trim(n.N.Value, "{}"))
		}
	default:
		if mayHideCommand(n) {
			r.add(unknown(r.written(n)))
		}
	}
}

// sets records a variable that is set without an assignment. By custom, only
// a name in capitals changes what a program does.
func (r *reader) sets(name string) {
	if name == strings.ToUpper(name) || !syntax.ValidName(name) {
		r.add(known("env"), unknown(name+"=…"))
	}
}

func (r *reader) statement(s *syntax.Stmt) {
	var stdin *word
	for _, redirect := range s.Redirs {
		r.walk(redirect)
		r.checkHereDocument(redirect)
		r.redirect(redirect)
		if redirect.N == nil || redirect.N.Value == "0" {
			stdin = r.input(redirect, stdin)
		}
	}
	if s.Cmd == nil {
		return
	}
	r.walk(s.Cmd)
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok {
		return
	}
	words := make([]word, len(call.Args))
	for i, arg := range call.Args {
		words[i] = r.word(arg)
	}
	// A variable can change what a program does, so no rule for the program
	// alone may cover it.
	if len(call.Assigns) > 0 {
		r.add(slices.Concat([]word{known("env")}, r.assignments(call.Assigns), words)...)
	}
	r.command(words, stdin)
}

// input returns the text on standard input after a redirection, or nil if it
// cannot be seen.
func (r *reader) input(redirect *syntax.Redirect, before *word) *word {
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return new(r.hereDocument(redirect))
	case syntax.WordHdoc:
		return new(r.word(redirect.Word))
	case syntax.RdrIn, syntax.RdrInOut, syntax.DplIn:
		return nil
	}
	return before
}

func (r *reader) binary(n *syntax.BinaryCmd) {
	if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
		// A long pipe is not deep, so this does not count as nesting.
		before := r.place
		r.walk(n.X)
		r.place = before
		r.walk(n.Y)
		r.place = before
		return
	}
	r.walk(n.X)
	if n.Op == syntax.OrStmt {
		r.rejoin()
	}
	r.branch(func() { r.walk(n.Y) })
}

// subshell reads commands whose cd does not last.
func (r *reader) subshell(read func()) {
	before, branches := r.place, r.branches
	r.missed, r.branches = nil, 0
	r.nested(read)
	r.place, r.branches = before, branches
}

// branch reads commands that may not run.
func (r *reader) branch(read func()) {
	r.branches++
	read()
	r.branches--
}

// written returns a node's text.
func (r *reader) written(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(r.source))
	return r.source[min(int(n.Pos().Offset()), end):end]
}
