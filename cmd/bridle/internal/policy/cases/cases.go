// Package cases reads the tests of a policy, and runs them on its real rules
// and guests. docs/reference/policy.md describes the format.
package cases

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

const (
	formatVersion = 1
	maxFile       = 4 << 20
)

// Case is one event, or a sequence of them in one session.
type Case struct {
	Name string `toml:"name"`
	// Preset and Allow stand for a developer's own recipe.
	Preset string   `toml:"preset"`
	Allow  []string `toml:"allow"`
	// Files fill the case's workspace.
	Files map[string]string `toml:"files"`
	Step
	Steps []Step `toml:"step"`

	preset rule.Preset
	allow  []rule.Rule
}

// Step is one event, and what is to come of it.
type Step struct {
	Event string          `toml:"event"`
	Tool  string          `toml:"tool"`
	Args  json.RawMessage `toml:"args"`
	// Caller makes an http call the connection of a command or an MCP server.
	Caller string `toml:"caller"`
	Text   string `toml:"text"`
	Source string `toml:"source"`
	// Observed are the files that the call changes without announcing them.
	Observed []string `toml:"observed"`
	// Result is what the call returns, if it is not denied.
	Result  *string `toml:"result"`
	IsError bool    `toml:"is_error"`
	Expect  *Expect `toml:"expect"`

	at tomlfile.Place
}

// Expect is the outcome that a step must have. Only Verdict is required.
type Expect struct {
	// Verdict is the gravest on the call and on its observed writes.
	Verdict string `toml:"verdict" oneof:"allow ask deny"`
	// Observed holds the verdicts on some of those writes, by path.
	Observed map[string]string `toml:"observed"`
	// Audit is the verdict if the hooks in audit mode were enforced.
	Audit  string          `toml:"audit" oneof:"allow ask deny"`
	By     string          `toml:"by"`
	Reason string          `toml:"reason"`
	Args   json.RawMessage `toml:"args"`
	Text   *string         `toml:"text"`
	Lacks  []string        `toml:"lacks"`
	Failed bool            `toml:"failed"`
}

// Find returns the files of cases in a folder.
func Find(dir string) (files []string) {
	for _, folder := range []struct{ name, pattern string }{{".", "*_test.toml"}, {"tests", "*.toml"}} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder.name)) // a folder that is not there has none
		for _, entry := range entries {
			if fits, _ := filepath.Match(folder.pattern, entry.Name()); fits {
				files = append(files, filepath.Join(dir, folder.name, entry.Name()))
			}
		}
	}
	return files
}

// document is what one file can say.
type document struct {
	Version int    `toml:"version"`
	Cases   []Case `toml:"case"`
}

// Parse reads a file of cases.
func Parse(name string, data []byte) ([]Case, error) {
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s is larger than the %d MiB that a file of cases may be; split it", name, maxFile>>20)
	}
	var doc document
	file, err := tomlfile.DecodeVersioned(name, data, formatVersion, &doc)
	if err != nil {
		return nil, err
	}
	for i := range doc.Cases {
		if err := doc.Cases[i].validate(file.Key("case").Index(i)); err != nil {
			return nil, err
		}
	}
	return doc.Cases, nil
}

// validate checks a case, and leaves all its events in Steps.
func (c *Case) validate(at tomlfile.Place) (err error) {
	c.at = at
	for i := range c.Steps {
		c.Steps[i].at = at.Key("step").Index(i)
	}
	switch {
	case c.Name == "":
		return at.Errorf(`a case needs a name, such as name = "a push to main is refused"`)
	case len(c.Steps) == 0:
		c.Steps = []Step{c.Step}
	case c.Event != "" || c.Tool != "" || c.Args != nil || c.Caller != "" || c.Text != "" || c.Source != "" || c.Observed != nil || c.Result != nil || c.IsError || c.Expect != nil:
		return at.Errorf("case %q has [[case.step]], so its own event and expect belong in a step too", c.Name)
	}
	if !slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Expect != nil }) {
		return at.Errorf(`case %q expects nothing; add expect = { verdict = "…" }`, c.Name)
	}
	for i := range c.Steps {
		if err := c.Steps[i].validate(); err != nil {
			return err
		}
	}
	for name := range c.Files {
		if !filepath.IsLocal(name) {
			return at.Key("files", name).Errorf("%q is outside the case's workspace", name)
		}
	}
	if c.Preset != "" {
		c.preset, err = rule.ParsePreset(c.Preset)
		if err != nil {
			return at.Key("preset").Errorf("%w", err)
		}
	}
	for i, text := range c.Allow {
		r, err := rule.Parse(text, event.Allow, at.Key("allow").Index(i).String())
		if err != nil {
			return at.Key("allow").Index(i).Errorf("%w", err)
		}
		c.allow = append(c.allow, r)
	}
	return nil
}

func (s *Step) validate() error {
	s.Event = cmp.Or(s.Event, string(abi.PreToolUse))
	call := s.Event == string(abi.PreToolUse)
	switch events := hook.Events(); {
	case !slices.Contains(events, s.Event):
		return s.at.Key("event").Errorf("there is no event %q%s", s.Event, suggest.Hint(s.Event, events))
	case call && s.Tool == "":
		return s.at.Errorf(`give a call, such as tool = "shell" and args = { command = "ls" }, or another event, such as event = "pre_prompt"`)
	case call && s.Text != "":
		return s.at.Key("text").Errorf("a call has no text; give what it returns as result")
	case !call && s.Result != nil:
		return s.at.Key("result").Errorf("only a call has a result; give the text of %s as text", s.Event)
	case !call && s.Caller != "":
		return s.at.Key("caller").Errorf("only a call has a caller, and this step is a %s event", s.Event)
	case !call && s.Observed != nil:
		return s.at.Key("observed").Errorf("only a call changes files, and this step is a %s event", s.Event)
	case s.Expect == nil:
	case s.Expect.Verdict == "":
		return s.at.Key("expect").Errorf(`expect needs a verdict: "allow", "ask" or "deny"`)
	case call && s.Result == nil && s.Expect.Text != nil:
		return s.at.Key("expect", "text").Errorf("the call has no result, so there is no text to expect")
	}
	if s.Tool != "" && s.Args == nil {
		s.Args = json.RawMessage("{}")
	}
	return s.validateObserved()
}

func (s *Step) validateObserved() error {
	if err := dry.CheckObserved(s.Observed); err != nil {
		return s.at.Key("observed").Errorf("%w", err)
	}
	if s.Expect == nil {
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(s.Expect.Observed)) {
		at := s.at.Key("expect", "observed", path)
		if !slices.Contains(s.Observed, path) {
			return at.Errorf("the step does not change %q; add it to observed = […]", path)
		}
		if verdict := s.Expect.Observed[path]; !slices.Contains([]string{"allow", "ask", "deny"}, verdict) {
			return at.Errorf(`the verdict on %q must be "allow", "ask" or "deny", not %q`, path, verdict)
		}
	}
	return nil
}
