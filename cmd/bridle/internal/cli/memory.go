package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/context/memory"
)

const (
	memoryArgument = `a memory's ID; "bridle memory list" shows them`
	textArgument   = "the text, in quotes"
)

var person = memory.Actor{By: memory.Person}

// memoryApp is what the memory commands share.
type memoryApp struct {
	*app
	named    memory.Owner
	evidence string
	all      bool
	asJSON   bool
}

func (a *app) memoryCommand() *cobra.Command {
	m := &memoryApp{app: a}
	cmd := &cobra.Command{
		Use: "memory", Short: "Review what agents remember between sessions",
		Example: `  bridle memory add "Run make db before the tests"
  bridle memory list
  bridle memory activate ID`,
	}
	cmd.PersistentFlags().StringVar(&m.named.Tenant, "tenant", "", "the tenant's `NAME`, in place of the recipe's")
	cmd.PersistentFlags().StringVar(&m.named.Principal, "principal", "", "the principal's `NAME`, in place of the recipe's")
	cmd.PersistentFlags().StringVar(&m.named.Scope, "scope", "", "the scope's `NAME`, in place of the recipe's or the workspace")
	sub := func(use, short string, args cobra.PositionalArgs, run func(context.Context, memory.Memory, []string) error) *cobra.Command {
		c := &cobra.Command{
			Use: use, Short: short, Args: args, ValidArgsFunction: cobra.NoFileCompletions,
			RunE: func(c *cobra.Command, args []string) error {
				return m.with(c.Context(), func(own memory.Memory) error { return run(c.Context(), own, args) })
			},
		}
		if strings.Contains(use, "ID") {
			c.ValidArgsFunction = m.complete
		}
		cmd.AddCommand(c)
		return c
	}
	add := sub("add TEXT", "Add a candidate, and print its ID", takes(textArgument), m.add)
	list := sub("list", "List the candidates and the active memories", takes(), m.list)
	activate := sub("activate ID", "Let a candidate be recalled", takes(memoryArgument), m.activate)
	supersede := sub("supersede ID TEXT", "Put a new, active memory in another's place", takes(memoryArgument, textArgument), m.supersede)
	sub("forget ID", "Erase a memory, with its earlier wordings", takes(memoryArgument), m.forget)
	audit := sub("audit [ID]", "Show every change, and which session was given which memory", takesUpTo(1), m.audit)

	list.Flags().BoolVar(&m.all, "all", false, "list the superseded ones too")
	for _, c := range []*cobra.Command{activate, supersede} {
		c.Flags().StringVar(&m.evidence, "evidence", "reviewed with bridle memory", "`TEXT` for the audit: how you know that it is true")
	}
	for _, c := range []*cobra.Command{add, list, supersede, audit} {
		jsonFlag(c, &m.asJSON, "one JSON object for each row")
	}
	return cmd
}

// with calls use with the memory that a session would have here. It loads no guest.
func (m *memoryApp) with(ctx context.Context, use func(memory.Memory) error) error {
	if err := memory.OutsideAgent(); err != nil {
		return exit.With(exit.Usage, err)
	}
	s, err := m.site()
	if err != nil {
		return err
	}
	r, err := m.loadRules(s)
	if err != nil {
		return err
	}
	m.stderr.warn(r.Warnings...)
	if r.Memory.Off || r.Context.Isolated {
		m.stderr.warn("sessions of this recipe recall none of this memory: it or a policy sets memory.enabled = false, or it sets context.isolated = true")
	}
	err = m.withMemory(ctx, s, func(db memory.Database) error {
		return use(memory.Memory{Database: db, Owner: r.Memory.For(m.named, s.Root)})
	})
	switch {
	case errors.Is(err, memory.ErrNotFound):
		return exit.Usagef(`%w here; "bridle memory list" shows what there is`, err)
	case errors.Is(err, memory.ErrState), errors.Is(err, memory.ErrInvalid):
		return exit.With(exit.Usage, err)
	default:
		return err
	}
}

func (m *memoryApp) add(ctx context.Context, own memory.Memory, args []string) error {
	r, err := own.Propose(ctx, person, args[0])
	if err != nil {
		return err
	}
	err = m.show(r)
	if r.State == memory.Active {
		m.stderr.note("that is already remembered")
	} else {
		m.stderr.note(`it is a candidate; "bridle memory activate %s" lets it be recalled`, r.ID)
	}
	return err
}

func (m *memoryApp) activate(ctx context.Context, own memory.Memory, args []string) error {
	err := own.Activate(ctx, person, args[0], m.evidence)
	if err == nil {
		m.stderr.note("%s is active", args[0])
	}
	return err
}

func (m *memoryApp) supersede(ctx context.Context, own memory.Memory, args []string) error {
	r, err := own.Supersede(ctx, person, args[0], args[1], m.evidence)
	if err != nil {
		return err
	}
	err = m.show(r)
	m.stderr.note("it is active in the place of %s", args[0])
	return err
}

func (m *memoryApp) forget(ctx context.Context, own memory.Memory, args []string) error {
	err := own.Forget(ctx, person, args[0])
	if err == nil {
		m.stderr.note(`forgotten; the journals of the sessions in "bridle memory audit %s" keep its text`, args[0])
	}
	return err
}

func (m *memoryApp) show(r memory.Record) error {
	if m.asJSON {
		return render.JSON(m.stdout, r)
	}
	m.stdout.line(render.Plain, "%s", r.ID)
	return nil
}

func (m *memoryApp) complete(cmd *cobra.Command, args []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
	err := m.with(cmd.Context(), func(own memory.Memory) error {
		records, err := own.List(cmd.Context())
		for _, r := range records {
			if len(args) == 0 && strings.HasPrefix(r.ID, typed) {
				choices = append(choices, cobra.CompletionWithDesc(r.ID, render.Line(oneLine(r.Text))))
			}
		}
		return err
	})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}
