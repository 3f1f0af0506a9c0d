package servecmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

func (a commands) tokenCommand() *cobra.Command {
	sub := func(use, short string, args cobra.PositionalArgs, run func(context.Context, *store.Store, []string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: args, ValidArgsFunction: cobra.NoFileCompletions,
			RunE: func(cmd *cobra.Command, args []string) error {
				tables, err := a.OpenServerStore(cmd.Context())
				if err != nil {
					return err
				}
				return errors.Join(run(cmd.Context(), tables, args), tables.Close())
			},
		}
	}
	list := sub("list", "List the tokens", app.Takes(), a.listTokens)
	a.JSONFlag(list, "one JSON object for each token")
	cmd := &cobra.Command{Use: "token", Short: "Make and revoke tenants' tokens for the server"}
	cmd.AddCommand(
		sub("new TENANT PRINCIPAL", "Print a new token, of which only a hash is kept", app.Takes("the tenant, such as acme", "the principal, such as dev-1"), a.newToken),
		list,
		sub("revoke ID", "End a token, also on a running server", app.Takes(`the token's ID, as "bridle token list" shows it`), a.revokeToken),
	)
	return cmd
}

func (a commands) newToken(ctx context.Context, tables *store.Store, args []string) error {
	if err := cmp.Or(catalog.CheckName("tenant", args[0]), catalog.CheckName("principal", args[1])); err != nil {
		return exit.AsUsage(err)
	}
	token, secret, err := tables.NewToken(ctx, store.Owner{Tenant: args[0], Principal: args[1]})
	if err != nil {
		return err
	}
	a.Stdout.Line(render.Plain, "%s", secret)
	a.Stderr.Note("this is token %s, and it cannot be shown again", token.ID)
	a.Stderr.Note(`%s works in a folder of its own in the server's "homes", unless --config names its workspaces`, token.Tenant)
	return nil
}

func (a commands) listTokens(ctx context.Context, tables *store.Store, _ []string) error {
	tokens, err := tables.Tokens(ctx)
	if err != nil {
		return err
	}
	const none = `no tokens yet; "bridle token new TENANT PRINCIPAL" makes one`
	return app.PrintList(a.App, tokens, none, render.Headings("ID", "TENANT", "PRINCIPAL", "MADE"), func(t store.Token) []render.Cell {
		return []render.Cell{render.Active.Of(t.ID), render.Plain.Of(t.Tenant), render.Plain.Of(t.Principal), render.Plain.Of(humanize.Time(t.Created))}
	})
}

func (a commands) revokeToken(ctx context.Context, tables *store.Store, args []string) error {
	err := tables.Revoke(ctx, args[0])
	if errors.Is(err, store.ErrNotFound) {
		return exit.Usagef(`no token has that ID; "bridle token list" shows them`) // the argument may be a secret
	} else if err == nil {
		a.Stderr.Note("revoked; the turns that it started go on, and its principal keeps the sessions")
	}
	return err
}
