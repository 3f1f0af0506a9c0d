package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/host"
)

// switches reports whether a line begins with a command that switches sessions,
// which only the editor can do.
func (s *session) switches(line string) bool {
	words := strings.Fields(line)
	return len(words) > 0 && slices.ContainsFunc(s.host.Commands(), func(c host.Command) bool {
		return c.Switches && strings.EqualFold("/"+c.Name, words[0])
	})
}

func offered(commands []host.Command) (list []sdk.AvailableCommand) {
	for _, c := range commands {
		if c.Switches {
			continue
		}
		command := sdk.AvailableCommand{Name: c.Name, Description: c.Description}
		if c.Usage != "" {
			command.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.Usage}}
		}
		list = append(list, command)
	}
	return list
}

// command runs a command, and returns the prompt that it leads to, if any.
func (s *session) command(ctx context.Context, line string) (string, error) {
	if s.switches(line) {
		return "", fmt.Errorf("%s is not available here; start or open a thread in the editor", strings.Fields(line)[0])
	}
	result, err := s.Command(ctx, line)
	if err != nil {
		return "", err
	}
	// Several lines are a table, which Markdown would run together. That of /help lists every command.
	if lines := slices.DeleteFunc(strings.Split(result.Text, "\n"), s.switches); len(lines) > 1 {
		s.thread.tell(fenced(strings.Join(lines, "\n")))
	} else {
		s.thread.tell(literal(result.Text))
	}
	return result.Prompt, nil
}
