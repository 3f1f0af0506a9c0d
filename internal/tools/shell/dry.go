package shell

import (
	"strings"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

// Dry makes a shell tool that can be judged and never run. It does not probe
// this machine: a command that is to be confined counts as confined.
func Dry() *gate.Tool {
	return gate.MustTool(spec, gate.Traits{}, func(rules *rule.Set, args arguments) (gate.Plan, error) {
		effects, err := cmdline.Effects(strings.ReplaceAll(args.Command, "\r\n", "\n"), rules, cmdline.Intended(rules, args.Unconfined))
		return gate.Plan{Effects: effects}, err
	})
}
