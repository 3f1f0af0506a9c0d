// Package memorycmd is "bridle memory".
package memorycmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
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
	*app.App
	named    event.Owner
	evidence string
	all      bool
}

// Command returns "bridle memory".
func Command(a *app.App) *cobra.Command {
	m := &memoryApp{App: a}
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
	add := sub("add TEXT", "Add a candidate, and print its ID", app.Takes(textArgument), m.add)
	list := sub("list", "List the candidates and the active memories", app.Takes(), m.list)
	activate := sub("activate ID", "Let a candidate be recalled", app.Takes(memoryArgument), m.activate)
	supersede := sub("supersede ID TEXT", "Put a new, active memory in another's place", app.Takes(memoryArgument, textArgument), m.supersede)
	sub("forget ID", "Erase a memory, with its earlier wordings", app.Takes(memoryArgument), m.forget)
	audit := sub("audit [ID]", "Show every change, and which session was given which memory", app.TakesUpTo(1), m.audit)

	list.Flags().BoolVar(&m.all, "all", false, "list the superseded ones too")
	for _, c := range []*cobra.Command{activate, supersede} {
		c.Flags().StringVar(&m.evidence, "evidence", "reviewed with bridle memory", "`TEXT` for the audit: how you know that it is true")
	}
	for _, c := range []*cobra.Command{add, list, supersede, audit} {
		a.JSONFlag(c, "one JSON object for each row")
	}
	return cmd
}

// with calls use with the memory that a session would have here. It loads no guest.
func (m *memoryApp) with(ctx context.Context, use func(memory.Memory) error) error {
	if err := memory.OutsideAgent(); err != nil {
		return exit.AsUsage(err)
	}
	s, err := m.FindSite()
	if err != nil {
		return err
	}
	r, err := m.LoadRules(s)
	if err != nil {
		return err
	}
	m.Stderr.Warn(r.Warnings...)
	if r.Memory.Off || r.Context.Isolated {
		m.Stderr.Warn("sessions of this recipe recall none of this memory: it or a policy sets memory.enabled = false, or it sets context.isolated = true")
	}
	err = m.withDatabase(ctx, s, func(db memory.Database) error {
		return use(memory.Memory{Database: db, Owner: r.Memory.For(m.named, s.Root)})
	})
	switch {
	case errors.Is(err, memory.ErrNotFound):
		return exit.Usagef(`%w here; "bridle memory list" shows what there is`, err)
	case errors.Is(err, memory.ErrState), errors.Is(err, memory.ErrInvalid):
		return exit.AsUsage(err)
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
		m.Stderr.Note("that is already remembered")
	} else {
		m.Stderr.Note(`it is a candidate; "bridle memory activate %s" lets it be recalled`, r.ID)
	}
	return err
}

func (m *memoryApp) activate(ctx context.Context, own memory.Memory, args []string) error {
	err := own.Activate(ctx, person, args[0], m.evidence)
	if err == nil {
		m.Stderr.Note("%s is active", args[0])
	}
	return err
}

func (m *memoryApp) supersede(ctx context.Context, own memory.Memory, args []string) error {
	r, err := own.Supersede(ctx, person, args[0], args[1], m.evidence)
	if err != nil {
		return err
	}
	err = m.show(r)
	m.Stderr.Note("it is active in the place of %s", args[0])
	return err
}

func (m *memoryApp) forget(ctx context.Context, own memory.Memory, args []string) error {
	err := own.Forget(ctx, person, args[0])
	if err == nil {
		m.Stderr.Note(`forgotten; the journals of the sessions in "bridle memory audit %s" keep its text`, args[0])
	}
	return err
}

func (m *memoryApp) show(r memory.Record) error {
	if m.JSON {
		return render.JSON(m.Stdout, r)
	}
	m.Stdout.Line(render.Plain, "%s", r.ID)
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

func (m *memoryApp) list(ctx context.Context, own memory.Memory, _ []string) error {
	records, err := own.List(ctx)
	if err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(r memory.Record) bool { return r.State == memory.Superseded && !m.all })
	tones := map[string]render.Tone{memory.Candidate: render.Warn, memory.Active: render.Plain, memory.Superseded: render.Quiet}
	return app.PrintList(m.App, records, nothingRemembered(own.Owner), render.Headings("ID", "STATE", "BY", "ADDED", "TEXT"), func(r memory.Record) []render.Cell {
		return []render.Cell{render.Active.Of(r.ID), tones[r.State].Of(r.State), render.Plain.Of(r.By), render.Plain.Of(humanize.Time(r.Created)), render.Plain.Of(oneLine(r.Text))}
	})
}

func (m *memoryApp) audit(ctx context.Context, own memory.Memory, args []string) error {
	entries, err := own.Audit(ctx)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		entries = slices.DeleteFunc(entries, func(e memory.Entry) bool { return e.ID != args[0] })
		if len(entries) == 0 {
			return fmt.Errorf("%w %.40q", memory.ErrNotFound, args[0])
		}
	}
	return app.PrintList(m.App, entries, nothingRemembered(own.Owner), render.Headings("TIME", "ID", "ACTION", "BY", "SESSION", "EVIDENCE"), func(e memory.Entry) []render.Cell {
		return []render.Cell{
			render.Plain.Of(e.Time.Local().Format(time.DateTime)), render.Active.Of(e.ID), render.Plain.Of(e.Action), render.Plain.Of(e.By), render.Plain.Of(e.Session), render.Plain.Of(oneLine(e.Evidence)),
		}
	})
}

func nothingRemembered(of event.Owner) string {
	return "nothing is remembered for " + app.DescribeOwner(of) + `; "bridle memory add TEXT" adds a candidate`
}

// oneLine cuts nothing, since a person must see all that they activate.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// withDatabase calls use with the memory in the database, or else the user's own.
func (m *memoryApp) withDatabase(ctx context.Context, s app.Site, use func(memory.Database) error) error {
	if m.Database.DB == nil {
		file := memory.In(s.Own.Journal)
		defer file.Close()
		return use(file)
	}
	db, err := memory.OpenPostgres(ctx, m.Database.DB)
	if err != nil {
		return err
	}
	return use(db)
}
