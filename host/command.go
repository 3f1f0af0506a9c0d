package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/workspace"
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
	// Safe says that the command can loosen nothing, so a server may offer it to its clients.
	Safe bool
	// Run gets the rest of the line.
	Run func(ctx context.Context, s *Session, args string) (CommandResult, error)
}

// CommandResult tells a front end what to do after a command.
type CommandResult struct {
	// Text is for the person. It is plain text, and may quote untrusted text.
	Text string
	// Prompt, if set, is to be run as a turn.
	Prompt string
	// Diff says that Text is a unified diff.
	Diff bool
	// Draft, if set, is a prompt that has been taken back, which the person may want to edit and send again.
	Draft string
	// Session, if set, is open, and takes the place of the one that ran the
	// command, which the front end is to close.
	Session *Session
}

var (
	commandLine = lazy.Regexp(`(?s)^\s*/([A-Za-z][\w:-]*)(?:\s+(.*))?$`)
	commandName = lazy.Regexp(`^[a-z][a-z0-9_-]*$`)
)

// IsCommand reports whether what a person typed is for [Session.Command] and
// not for the model. A path such as /usr/bin is no command.
func IsCommand(line string) bool { return commandLine().MatchString(line) }

// Commands lists the commands: the built-in ones, then the application's.
func (h *Host) Commands() []Command { return slices.Clone(h.commands) }

// Command runs a command. An unknown one is [ErrUnknownCommand]. During a turn,
// most take effect at once.
func (s *Session) Command(ctx context.Context, line string) (CommandResult, error) {
	parts := commandLine().FindStringSubmatch(line)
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
	unknown := fmt.Errorf("there is no command /%.80s%s; /help lists them", parts[1], suggest.Hint("/"+parts[1], names))
	return CommandResult{}, mark.As(unknown, ErrUnknownCommand)
}

// withCommands adds an application's commands to the built-in ones.
func withCommands(own []Command) ([]Command, error) {
	all := builtinCommands()
	for _, c := range own {
		if !commandName().MatchString(c.Name) || c.Run == nil || slices.ContainsFunc(all, func(o Command) bool { return o.Name == c.Name }) {
			return nil, fmt.Errorf("command %q needs a Run, and a name of its own in lower case with no slash", c.Name)
		}
		all = append(all, c)
	}
	return all, nil
}

// builtinCommands are those of the features, and those that need the host.
func builtinCommands() []Command {
	all := []Command{{Name: "help", Description: "List the commands", Safe: true, Run: helpCommand}}
	for _, c := range agent.BuiltInCommands() {
		run := func(ctx context.Context, s *Session, args string) (CommandResult, error) {
			reply, err := s.inner.Command(ctx, c.Name, args)
			if err != nil {
				return CommandResult{}, memoryError(err)
			}
			return CommandResult{Text: reply.Text, Prompt: reply.Prompt, Diff: reply.Diff, Draft: reply.Draft}, nil
		}
		all = append(all, Command{Name: c.Name, Usage: c.Usage, Description: c.Description, Waits: c.Waits, Safe: c.Safe, Run: run})
	}
	return append(all,
		Command{Name: "resume", Usage: "[ID | last]", Description: "List earlier sessions, or go back to one", Switches: true, Run: resumeCommand},
		Command{Name: "new", Description: "Start a new session", Switches: true, Run: newCommand},
	)
}

func helpCommand(_ context.Context, s *Session, _ string) (CommandResult, error) {
	var rows []string
	for _, c := range s.host.commands {
		rows = append(rows, "/"+c.Name+" "+c.Usage+"\t"+c.Description)
	}
	return CommandResult{Text: feature.Table(rows)}, nil
}

func resumeCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	const listed = 10
	runtime, opts, root := s.host.runtime, s.inner.Options(), s.inner.Workspace.Root
	filter := journal.Filter{Workspace: root}
	if args != "last" {
		filter.Prefix = args
	}
	found, err := runtime.Journal.SessionsOfFolder(ctx, filter, workspace.FolderID(root))
	found = slices.DeleteFunc(found, func(o journal.Session) bool {
		return o.ID == s.ID() || o.Foreign() || o.Parent != "" || o.Title == "" || o.Tenant != opts.Tenant || o.Principal != opts.Principal
	})
	switch {
	case err != nil:
		return CommandResult{}, err
	case len(found) == 0 && filter.Prefix == "":
		return CommandResult{}, mark.As(errors.New("this workspace has no other session to resume"), ErrNotFound)
	case len(found) == 0:
		return CommandResult{}, mark.As(fmt.Errorf("no other session of this workspace starts with %.40q; /resume lists them", args), ErrNotFound)
	case args == "last" || args != "" && len(found) == 1:
		next, err := s.host.session(runtime.Resume(ctx, found[0].ID, opts, true))
		if errors.Is(err, ErrWider) {
			err = fmt.Errorf("%w\n/resume takes no flags, so leave, and give it to: bridle --resume %s", err, found[0].ID)
		}
		return switchTo("Resumed session ", next, err)
	}
	var rows []string
	for _, o := range found[:min(len(found), listed)] {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%.44s", o.ID, humanize.Time(o.Updated), o.Title))
	}
	return CommandResult{Text: feature.Table(rows) + "\nType /resume and the start of an ID."}, nil
}

func newCommand(ctx context.Context, s *Session, args string) (CommandResult, error) {
	if args != "" {
		return CommandResult{}, errors.New("/new takes no arguments; send the prompt after it")
	}
	// A resumed session has these from its journal, and not from its options.
	opts := s.inner.Options()
	opts.Workspace, opts.Dir = s.inner.Workspace.Root, s.inner.Workspace.Dir
	next, err := s.host.session(s.host.runtime.NewSession(ctx, opts))
	return switchTo("Started session ", next, err)
}

func switchTo(text string, next *Session, err error) (CommandResult, error) {
	if err != nil {
		return CommandResult{}, err
	}
	return CommandResult{Text: text + next.ID() + ".", Session: next}, nil
}
