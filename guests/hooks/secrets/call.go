package secrets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

// contents is what a call's arguments hold.
type contents struct {
	secrets []secret
	// word is the new text of an edit, if that could be a password without its name.
	word string
	// markers counts how many of each name the call would add.
	markers map[string]int
}

type secret struct{ kind, text string }

func (s *scanner) checkCall(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	if event.Observed { // the arguments were judged before the call ran
		return abi.Continue(), nil
	}
	found, err := s.readArguments(event.Args)
	if err != nil {
		return abi.Decision{}, err
	}
	decision := checkMarkers(event, found.markers)
	switch {
	case decision.Action == abi.ActionBlock:
	case isExit(event) && len(found.secrets) > 0:
		decision = abi.Ask("this call can send its arguments elsewhere, and they hold what looks like a secret (" + found.secrets[0].kind + "). " +
			"Refer to it by an environment variable or a file, or use an obvious placeholder such as EXAMPLE.")
	case event.Caller == "" && !event.Recheck: // or else these are a program's words, or another hook's
		written := newFixtures(host)
		for _, each := range found.secrets {
			written.add(each.kind, each.text)
		}
		if found.word != "" {
			written.add("password", found.word)
		}
	}
	return decision, nil
}

func (s *scanner) readArguments(raw json.RawMessage) (contents, error) {
	// Decoding first means that no JSON escape can disguise a secret.
	var args map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&args); err != nil {
		return contents{}, fmt.Errorf("reading the arguments: %w", err)
	}
	found := contents{markers: map[string]int{}}
	walk("", args, func(key, text string) {
		for _, f := range s.find(text) {
			found.secrets = append(found.secrets, secret{f.kind, text[f.start:f.end]})
		}
		if kind := assignedKind(key, text, quoted); kind != "" && !s.allowed(text) {
			found.secrets = append(found.secrets, secret{kind, text})
		}
		if word := strings.Trim(text, "\"'`"); key == "new_text" && assignedKind("password", word, quoted) != "" {
			found.word = word
		}
		// An edit whose old text has a marker applies only where the file has
		// that very text, so carrying the marker over loses nothing.
		change := 1
		if key == "old_text" || key == "old_string" {
			change = -1
		}
		for _, name := range markerNames(text) {
			found.markers[name] += change
		}
	})
	return found, nil
}

// walk visits every string in a JSON value, with the key that it stands under.
func walk(key string, value any, visit func(key, text string)) {
	switch value := value.(type) {
	case string:
		visit(key, value)
	case []any:
		for _, element := range value {
			walk(key, element, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			visit("", key)
			walk(key, value[key], visit)
		}
	}
}

// checkMarkers stops a call that could put a marker in the place of the real value.
// It asks where it is not sure: a name that is not this hook's may be ordinary
// text, and an MCP tool may only be quoting it.
func checkMarkers(event abi.Hook, added map[string]int) abi.Decision {
	decision := abi.Continue()
	for _, name := range slices.Sorted(maps.Keys(added)) {
		if added[name] <= 0 {
			continue
		}
		reason := markerOpen + name + "] stands for a secret that you were not shown, and this call could write it over the real value. " +
			"To change a file, use edit on the text around the marker. To use the secret, have a command read it from its file or variable."
		switch {
		case mayWrite(event) && isKind(name):
			return abi.Block(reason)
		case mayWrite(event), strings.HasPrefix(event.Tool, "mcp__"):
			decision = abi.Ask(reason)
		}
	}
	return decision
}

// readers are the commands that change no file, unless the shell redirects them.
var readers = []string{"grep", "egrep", "fgrep", "rg", "cat", "head", "tail", "wc", "ls", "cd", "echo", "true"}

func mayWrite(event abi.Hook) bool {
	return slices.ContainsFunc(event.Effects, func(effect abi.Effect) bool {
		if effect.Kind != abi.Shell || len(effect.Argv) == 0 {
			return effect.Kind == abi.Write
		}
		program := path.Base(effect.Argv[0])
		if program == "git" && len(effect.Argv) > 1 {
			return !slices.Contains([]string{"grep", "log", "diff", "status", "add", "commit"}, effect.Argv[1])
		}
		return !slices.Contains(readers, program)
	})
}

// localTools have no effects of their own. Whatever they go on to do is a call
// that this hook sees.
var localTools = []string{"program", "task", "todo", "fetch", "job", "read_spill", "skill", "ask_user_question", "submit_plan", "report_goal"}

// localEffects send no arguments anywhere. A confined command's connections are calls
// of their own, and a forwarded port is open only to this machine.
var localEffects = []abi.EffectKind{abi.Read, abi.Write, abi.Shell, abi.Port}

// isExit reports whether a call's arguments can leave the machine: in a request,
// an unconfined command, or a tool whose effects are not known, such as an MCP server's.
func isExit(event abi.Hook) bool {
	if len(event.Effects) == 0 {
		return !slices.Contains(localTools, event.Tool)
	}
	return slices.ContainsFunc(event.Effects, func(effect abi.Effect) bool {
		return !slices.Contains(localEffects, effect.Kind)
	})
}
