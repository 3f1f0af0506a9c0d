package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// jsonFlag adds --json to a command that then prints what.
func jsonFlag(cmd *cobra.Command, asJSON *bool, what string) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print "+what)
}

// resumeFlag adds --resume, which refuses an empty ID: that is a script's unset
// variable, and no wish for a new session.
func (a *app) resumeFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().Func("resume", "continue the session `ID`, or \"last\"", func(text string) error {
		if *id = text; text == "" {
			return errors.New(`it needs a session's ID, or "last"`)
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("resume", a.completeSessions) // the flag exists
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// moment is a flag that takes an age, a date in UTC, or a time by RFC 3339.
type moment struct{ time.Time }

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *moment) Set(text string) error {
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
