package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file makes up for the places where the parser and bash read a text
// differently, and so would see different commands.

// parse returns a script's syntax tree.
func parse(text string) (*syntax.File, error) {
	if strings.ContainsAny(text, "\x00\r") {
		return nil, errors.New(`a NUL byte or a carriage return must be written as an escape, as in printf '\r'`)
	}
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
	for range maxDepth {
		file, err := parser.Parse(strings.NewReader(text), "")
		if err != nil {
			return nil, err
		}
		ended := endComments(file, text)
		if ended == text {
			return file, nil
		}
		text = ended
	}
	return nil, errors.New("too many comments end in a backslash")
}

// endComments blanks each backslash that ends a comment. To the parser it
// joins two lines, and to bash it does not.
func endComments(file *syntax.File, text string) string {
	blanked := []byte(text)
	end := func(comments ...syntax.Comment) {
		for _, c := range comments {
			start := min(int(c.Hash.Offset()), len(text))
			if line, _, _ := strings.Cut(text[start:], "\n"); strings.HasSuffix(c.Text, "\\\n") && strings.HasSuffix(line, `\`) {
				blanked[start+len(line)-1] = ' '
			}
		}
	}
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.Comment:
			end(*n)
		case *syntax.Stmt: // a walk gives only some of these
			end(n.Comments...)
		}
	}
	return string(blanked)
}

// mayHideCommand reports whether bash may run a command in a part of a node
// that the parser takes for plain text.
func mayHideCommand(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.ExtGlob:
		return strings.ContainsAny(n.Pattern.Value, "(`")
	case *syntax.ParamExp: // as in "${x:-'$(command)'}" and ${x:-<(command)}
		return n.Exp != nil && n.Exp.Word != nil && slices.ContainsFunc(n.Exp.Word.Parts, func(part syntax.WordPart) bool {
			switch p := part.(type) {
			case *syntax.SglQuoted:
				return strings.Contains(p.Value, "$(") || strings.Contains(p.Value, "`")
			case *syntax.Lit:
				return strings.Contains(p.Value, "<(") || strings.Contains(p.Value, ">(")
			}
			return false
		})
	}
	return false
}

// checkHereDocument refuses a here-document that bash would end early, since
// it joins continued lines before it looks for the end.
func (r *reader) checkHereDocument(redirect *syntax.Redirect) {
	end := redirect.Word.Lit()
	if redirect.Hdoc == nil || end == "" {
		return
	}
	body := r.written(redirect.Hdoc)
	count := func(text string) (n int) {
		for line := range strings.SplitSeq(text, "\n") {
			if strings.TrimLeft(line, "\t") == end {
				n++
			}
		}
		return n
	}
	if count(strings.ReplaceAll(body, "\\\n", "")) > count(body) {
		r.fail(fmt.Errorf("a backslash splits the %s that ends a here-document; write it on one line", end))
	}
}
