package guest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate/hook"
)

// script is a JavaScript guest, as the engine's init message carries it.
type script struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// explain adds advice to the failure of a script that was written as a module.
func (s *script) explain(err error) error {
	if regexp.MustCompile(`(?m)^(import|export)\b|\brequire\(|\bmodule\.exports\b`).MatchString(s.Source) {
		return fmt.Errorf("%w; a guest is one plain script, with no import, export or require", err)
	}
	return err
}

// checkHooks refuses a function that is named after an event in another style,
// such as preToolUse. It would never be called, and so would guard nothing.
func (s *script) checkHooks(hooks []abi.Event) error {
	function := regexp.MustCompile(`(?m)^(?:(?:async )?function (\w+)|(?:const|let|var) (\w+) *= *(?:async\b|function\b|(?:\w+|\([^()]*\)) *=>))`)
	for _, at := range function.FindAllStringSubmatchIndex(s.Source, -1) {
		name := string(function.ExpandString(nil, "$1$2", s.Source, at))
		for _, event := range hook.Events() {
			alike := strings.EqualFold(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(event, "_", ""))
			if alike && name != event && !slices.Contains(hooks, abi.Event(event)) {
				return fmt.Errorf("%s:%d: %s would never be called; name it %s to make it a hook, or else less like one",
					s.Name, 1+strings.Count(s.Source[:at[0]], "\n"), name, event)
			}
		}
	}
	return nil
}
