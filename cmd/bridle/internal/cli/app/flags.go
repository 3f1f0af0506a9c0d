package app

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/text/suggest"
)

// NoSubcommand refuses the arguments of a command that takes none, and has others under it.
func NoSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], names))
}

// Takes checks that there is one argument for each description.
func Takes(descriptions ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if n := len(descriptions); len(args) > n {
			return fmt.Errorf("unexpected argument %q", args[n])
		} else if len(args) < n {
			return fmt.Errorf("missing %s", descriptions[len(args)])
		}
		return nil
	}
}

// TakesAtLeast is [Takes] for a command that accepts more arguments too.
func TakesAtLeast(descriptions ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		return Takes(descriptions...)(cmd, args[:min(len(descriptions), len(args))])
	}
}

// TakesUpTo checks that there are at most n arguments.
func TakesUpTo(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error { return Takes()(cmd, args[min(n, len(args)):]) }
}

// JSONFlag adds --json to a command that then prints what. It sets [App.JSON].
func (a *App) JSONFlag(cmd *cobra.Command, what string) {
	cmd.Flags().BoolVar(&a.JSON, "json", false, "print "+what)
}

// ResumeFlag adds --resume, which refuses an empty ID: that is a script's unset
// variable, not a request for a new session.
func (a *App) ResumeFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().Func("resume", "continue the session `ID`, or \"last\"", func(text string) error {
		*id = text
		if text == "" {
			return errors.New(`it needs a session's ID, or "last"`)
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("resume", a.CompleteSessions) // the flag exists
}

// CompleteWith offers fixed values for a flag.
func CompleteWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// Moment is a flag that takes an age, a date in UTC, or a time by RFC 3339.
type Moment struct{ time.Time }

// Type names the value in help.
func (m *Moment) Type() string { return "time" }

func (m *Moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

// Set parses the flag's value.
func (m *Moment) Set(text string) error {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			m.Time = time.Now().AddDate(0, 0, -int(days))
			return nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		m.Time = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			m.Time = at
			return nil
		}
	}
	return errors.New("write an age such as 30d or 12h, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z")
}
