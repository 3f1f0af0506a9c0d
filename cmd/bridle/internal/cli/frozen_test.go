package cli

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/cases"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/report"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/knowledge"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/testkit/frozen"
)

// printed is what each command prints with --json.
var printed = map[string]reflect.Type{
	"bundle verify":     reflect.TypeFor[verifiedBundle](),
	"check":             reflect.TypeFor[checkReport](),
	"check --as":        reflect.TypeFor[gapsReport](),
	"context":           reflect.TypeFor[window](),
	"doctor":            reflect.TypeFor[doctorReport](),
	"guest inspect":     reflect.TypeFor[inspection](),
	"knowledge inspect": reflect.TypeFor[packageReport](),
	"knowledge pack":    reflect.TypeFor[packageReport](),
	"knowledge search":  reflect.TypeFor[knowledge.Passage](),
	"log":               reflect.TypeFor[event.Event](),
	"memory add":        reflect.TypeFor[memory.Record](),
	"memory audit":      reflect.TypeFor[memory.Entry](),
	"memory list":       reflect.TypeFor[memory.Record](),
	"memory supersede":  reflect.TypeFor[memory.Record](),
	"policy backtest":   reflect.TypeFor[backtest.Result](),
	"policy explain":    reflect.TypeFor[explanation](),
	"policy report":     reflect.TypeFor[report.Report](),
	"policy test":       reflect.TypeFor[cases.Report](),
	"replay":            reflect.TypeFor[request](),
	"replay --verify":   reflect.TypeFor[verifiedSession](),
	"run":               reflect.TypeFor[event.Event](),
	"sessions":          reflect.TypeFor[journal.Session](),
	"token list":        reflect.TypeFor[store.Token](),
	"tools":             reflect.TypeFor[host.ToolInfo](),
}

func TestFrozenCommands(t *testing.T) {
	var lines []string
	for meaning, status := range map[string]exit.Status{
		"done": exit.Done, "failed": exit.Failed, "wrong usage": exit.Usage, "blocked": exit.Blocked,
		"out of budget": exit.OutOfBudget, "unfinished": exit.Unfinished, "cancelled": exit.Cancelled,
	} {
		lines = append(lines, fmt.Sprintf("(exit status) %d %s", status, meaning))
	}
	eachCommand(func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+" is also "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := path + " --" + f.Name
			if f.NoOptDefVal == "" {
				flag += " VALUE"
			}
			if _, repeats := f.Value.(pflag.SliceValue); repeats {
				flag += "…"
			}
			if cmd.PersistentFlags().Lookup(f.Name) != nil {
				flag += " (subcommands too)"
			}
			if lines = append(lines, flag); f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
			}
		})
	})
	frozen.Check(t, "commands.txt", lines)
}

func TestFrozenJSON(t *testing.T) {
	eachCommand(func(cmd *cobra.Command) {
		if name := strings.TrimPrefix(cmd.CommandPath(), "bridle "); cmd.Flag("json") != nil && printed[name] == nil {
			t.Errorf("printed does not say what %q prints with --json", name)
		}
	})
	var lines []string
	for name, shape := range printed {
		lines = append(lines, frozen.Keys(name+":", shape, "json")...)
	}
	frozen.Check(t, "command-json.txt", lines)
}
