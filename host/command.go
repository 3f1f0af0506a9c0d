package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/suggest"
)

// Command is something that a person types after a slash. It never becomes a
// message to the model.
type Command struct {
	// Name has no slash. It is lower-case letters, digits, - and _.
	Name string
	// Usage shows the arguments, as in "[NAME]".
	Usage       string
	Description string
	// Switches says that the command may return another Session.
	Switches bool
	// Waits says that the command waits for the running turn to end.
	Waits bool
	// Run gets the rest of the line.
	Run func(ctx context.Context, s *Session, args string) (CommandResult, error)
}

// CommandResult tells a front end what to do after a command.
type CommandResult struct {
	// Text is for the person. It is plain text, and may quote untrusted text.
	Text string
	// Prompt, if set, is to be run as a turn.
	Prompt string
	// Session, if set, is open, and takes the place of the one that ran the
	// command, which the front end is to close.
	Session *Session
}

var (
	commandLine = regexp.MustCompile(`(?s)^\s*/([A-Za-z][\w:-]*)(?:\s+(.*))?$`)
	commandName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
)

// IsCommand reports whether what a person typed is for [Session.Command] and
// not for the model. A path such as /usr/bin is no command.
func IsCommand(line string) bool { return commandLine.MatchString(line) }

// Commands lists the commands: the built-in ones, then the application's.
func (h *Host) Commands() []Command { return slices.Clone(h.commands) }

// Command runs a command. An unknown one is [ErrUnknownCommand]. During a turn,
// most take effect at once.
func (s *Session) Command(ctx context.Context, line string) (CommandResult, error) {
	parts := commandLine.FindStringSubmatch(line)
	if parts == nil {
		return CommandResult{}, fmt.Errorf("%.80q is not a command; one starts with a slash, as /help does", line)
	}
	var names []string
	for _, c := range s.host.commands {
		if strings.EqualFold(c.Name, parts[1]) {
			return c.Run(ctx, s, strings.TrimSpace(parts[2]))
		}
		names = append(names, "/"+c.Name)
	}
	return CommandResult{}, marked{
		fmt.Errorf("there is no command /%.80s%s; /help lists them", parts[1], suggest.Hint("/"+parts[1], names)), ErrUnknownCommand,
	}
}

// withCommands adds an application's commands to the built-in ones.
func withCommands(own []Command) ([]Command, error) {
	all := builtinCommands()
	for _, c := range own {
		if !commandName.MatchString(c.Name) || c.Run == nil || slices.ContainsFunc(all, func(o Command) bool { return o.Name == c.Name }) {
			return nil, fmt.Errorf("command %q needs a Run, and a name of its own in lower case with no slash", c.Name)
		}
		all = append(all, c)
	}
	return all, nil
}
