//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bridle/bridle/cmd/bridle/internal/cli"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/foreigncmd"
)

func pages(t *testing.T, pattern string) string {
	var text strings.Builder
	names, _ := filepath.Glob("../../docs/reference/" + pattern)
	for _, name := range names {
		page, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(page)
	}
	return text.String()
}

func eachCommand(visit func(*cobra.Command)) {
	for next := []*cobra.Command{cli.Root(new(app.App), new(foreigncmd.Hook))}; len(next) > 0; next = append(next[1:], next[0].Commands()...) {
		if path := next[0].CommandPath(); path != "bridle help" && !strings.HasPrefix(path, "bridle completion") { // cobra's own
			visit(next[0])
		}
	}
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	index, manual := pages(t, "cli.md"), pages(t, "*.md")
	eachCommand(func(cmd *cobra.Command) {
		if !strings.Contains(index, cmd.CommandPath()) {
			t.Errorf("docs/reference/cli.md does not mention %s", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(manual, "--"+f.Name) {
				t.Errorf("the manual does not mention --%s of %s", f.Name, cmd.CommandPath())
			}
		})
	})
}

// A flag takes the same kind of value on every command that has it.
func TestFlagsAgree(t *testing.T) {
	kinds := map[string]string{}
	eachCommand(func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, _ := pflag.UnquoteUsage(f)
			kind := f.Shorthand + " " + value
			// These two name a thing of the command's own: push signs with a key's
			// file, and pack gives a package its version.
			if other, seen := kinds[f.Name]; seen && other != kind && f.Name != "key" && f.Name != "version" {
				t.Errorf("--%s of %s takes %q, and elsewhere %q", f.Name, cmd.CommandPath(), kind, other)
			}
			kinds[f.Name] = kind
		})
	})
}
