// Package rule parses permission rules, and gives the verdict of the rules and
// the preset on a call's effects. docs/reference/permissions.md describes the syntax.
//
// [Parse] reads one rule, whose pattern is a path (path.go), a command
// (command.go) or a request (http.go). [NewSet] binds rules to a workspace, and
// [Set.Judge] gives the verdict. The sets of sub-agents, policies and approved
// reads are derived from a session's.
package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/text/suggest"
)

// EffectNames are the names that take a pattern. Each covers every tool that
// has the effect.
var EffectNames = []string{string(abi.Read), string(abi.Write), string(abi.Shell), string(abi.Unconfined), string(abi.HTTP), string(abi.Port)}

// Rule is TOOL or TOOL(pattern), and its verdict.
type Rule struct {
	Verdict event.Verdict
	// Tool is an effect's name or a tool's, in which * matches anything.
	Tool    string
	Pattern string
	// Origin is the file and line, or the flag, that gave the rule.
	Origin string
}

var syntax = lazy.Regexp(`(?s)^([\w*.-]+)\s*(?:\((.*)\))?$`)

// coveredBy gives the effect that a person means who puts a pattern on a tool.
var coveredBy = map[string]abi.EffectKind{
	"edit": abi.Write, "grep": abi.Read, "glob": abi.Read, "bash": abi.Shell, "fetch": abi.HTTP, "webfetch": abi.HTTP,
}

// Parse reads a rule. It checks the pattern, but not that the tool exists.
func Parse(text string, verdict event.Verdict, origin string) (Rule, error) {
	text = strings.TrimSpace(text)
	parts := syntax().FindStringSubmatch(text)
	if parts == nil {
		return Rule{}, fmt.Errorf("bad rule %q: write TOOL or TOOL(pattern), such as read(.env)", text)
	}
	r := Rule{Verdict: verdict, Tool: parts[1], Pattern: strings.TrimSpace(parts[2]), Origin: origin}
	if strings.HasSuffix(text, ")") {
		if err := r.checkPattern(); err != nil {
			return Rule{}, fmt.Errorf("bad rule %q: %w", text, err)
		}
	}
	return r, nil
}

func (r Rule) checkPattern() (err error) {
	if r.Pattern == "" {
		return fmt.Errorf("the pattern is empty; write %s alone to match everything", r.Tool)
	}
	switch abi.EffectKind(r.Tool) {
	case abi.Read, abi.Write:
		return checkPath(r.Pattern)
	case abi.Shell, abi.Unconfined:
		_, err = parseCommand(r.Pattern)
		return err
	case abi.HTTP:
		_, err = parseRequest(r.Pattern)
		return err
	case abi.Port:
		if strings.Trim(r.Pattern, "0123456789*") != "" {
			return errors.New("write a port's number, such as port(3000)")
		}
		return nil
	}
	meant := string(coveredBy[strings.ToLower(r.Tool)])
	if meant == "" {
		meant = suggest.Nearest(r.Tool, EffectNames)
	}
	problem := "only " + strings.Join(EffectNames, ", ") + " take a pattern"
	if meant != "" {
		problem += fmt.Sprintf(" (did you mean %q?)", meant+"("+r.Pattern+")")
	}
	return errors.New(problem)
}

// String returns the rule as it is written.
func (r Rule) String() string {
	if r.Pattern == "" {
		return r.Tool
	}
	return r.Tool + "(" + r.Pattern + ")"
}

// MatchName reports whether text fits a pattern in which * matches any run of
// characters.
func MatchName(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// Preset gives the verdict on whatever no rule matches. A greater one permits more.
type Preset int

// The presets. The zero value is none of them, and is judged as ReadOnly.
const (
	ReadOnly Preset = iota + 1
	WorkspaceWrite
	DangerFullAccess
)

// PresetNames are the presets' names, in order.
var PresetNames = []string{"read-only", "workspace-write", "danger-full-access"}

// ParsePreset returns the preset with the given name.
func ParsePreset(name string) (Preset, error) {
	i := slices.Index(PresetNames, name)
	if i < 0 {
		return 0, fmt.Errorf("unknown preset %q%s: the presets are %s",
			name, suggest.Hint(name, PresetNames), strings.Join(PresetNames, ", "))
	}
	return Preset(i + 1), nil
}

func (p Preset) String() string { return PresetNames[max(p, ReadOnly)-1] }
