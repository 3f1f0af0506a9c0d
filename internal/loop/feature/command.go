package feature

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Command is something that a person types after a slash.
type Command struct {
	Name, Usage, Description string
	// Waits has the command wait for the running turn, and run with the request's
	// header up to date.
	Waits bool
	// Safe says that the command can loosen nothing, so a server may offer it to its clients.
	Safe bool
	// Run gets the rest of the line. Its reply counts only if there is no error.
	Run func(ctx context.Context, args string) (Reply, error)
}

// Reply is a command's answer: text for the person, and perhaps a prompt to run.
type Reply struct{ Text, Prompt string }

// Table aligns rows whose cells end in tabs.
func Table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, "\n"))
	_ = w.Flush() // a builder takes every write
	return out.String()
}

// FirstWord splits a command's arguments after the first.
func FirstWord(args string) (word, rest string) {
	if i := strings.IndexFunc(args, unicode.IsSpace); i >= 0 {
		return args[:i], strings.TrimSpace(args[i:])
	}
	return args, ""
}
