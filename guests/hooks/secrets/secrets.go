// Package secrets is a hook that keeps keys and passwords from the model, and
// asks before one leaves the machine in a tool call.
package secrets

import (
	"fmt"
	"regexp"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

// New returns the guest. Its config keys are patterns and allow.
func New(config sdk.Config) (sdk.Guest, error) {
	var settings struct {
		Patterns []string `json:"patterns"`
		Allow    []string `json:"allow"`
	}
	if err := config.Decode(&settings); err != nil {
		return sdk.Guest{}, err
	}
	patterns, err := compile("patterns", settings.Patterns)
	if err != nil {
		return sdk.Guest{}, err
	}
	allow, err := compile("allow", settings.Allow)
	if err != nil {
		return sdk.Guest{}, err
	}
	s := newScanner(patterns, allow)
	return sdk.Guest{
		Hooks: sdk.Hooks{
			abi.PrePrompt:     s.redactText,
			abi.PreToolResult: s.redactText,
			abi.PreContext:    s.redactText,
			abi.PreToolUse:    s.checkCall,
		},
		Needs: abi.Grants{Rewrite: true, State: true},
	}, nil
}

func compile(key string, sources []string) ([]*regexp.Regexp, error) {
	patterns := make([]*regexp.Regexp, len(sources))
	for i, source := range sources {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return nil, fmt.Errorf("config: %q, entry %d: %w", key, i+1, err)
		}
		if pattern.MatchString("") {
			return nil, fmt.Errorf("config: %q, entry %d matches the empty string, and so any text", key, i+1)
		}
		patterns[i] = pattern
	}
	return patterns, nil
}

func (s *scanner) redactText(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	redacted := s.redact(event.Text, newFixtures(host).has)
	if redacted == event.Text {
		return abi.Continue(), nil
	}
	return abi.RewriteText(redacted), nil
}
