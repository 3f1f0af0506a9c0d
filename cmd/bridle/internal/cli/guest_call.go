package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
)

const messageExample = `{"kind":"hook","event":"pre_prompt","text":"hello"}`

func (a *app) guestCallCommand() *cobra.Command {
	var f guestFlags
	var stubs []string
	cmd := &cobra.Command{
		Use:   "call REF [MESSAGE]",
		Short: "Send a guest one message, and print its reply",
		Long: `Send a guest one message in JSON, from the argument or from standard input, and
print its reply. Its log and its requests to the host go to standard error.

The host is a stub, so nothing is really read, fetched or run. State starts empty,
and any other request is refused unless --stub answers it. A stub is the value to
give, or a whole reply such as {"error":"gone","code":"not_found"}. Several stubs
for one op answer in order, and the last one repeats.`,
		Example: `  bridle guest call builtin:secrets '` + messageExample + `'
  bridle guest call notes '{"kind":"context","query":"hi"}' --stub 'read="Use make."'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && !render.IsTerminal(a.stdin) {
				return nil
			}
			return takes(refArgument, "a message, such as '"+messageExample+"'")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := f.resolve(args[0])
			if err != nil {
				return err
			}
			host, err := newStubHost(stubs, a.stderr)
			if err != nil {
				return err
			}
			text := strings.Join(args[1:], "")
			if len(args) == 1 || text == "-" {
				if text, err = a.readInput(cmd.Context()); err != nil {
					return err
				}
			}
			return a.callGuest(cmd.Context(), spec, text, guest.Stub{Answer: host.serve, Log: host.show})
		},
	}
	f.addTo(cmd)
	cmd.Flags().StringArrayVar(&stubs, "stub", nil, "answer the guest's requests with `OP=JSON`")
	return cmd
}

func (a *app) callGuest(ctx context.Context, spec recipe.Guest, text string, stub guest.Stub) error {
	message, err := guest.ParseMessage(text)
	if err != nil {
		return exit.Usagef("%w; an example is '%s'", err, messageExample)
	}
	return a.withGuest(ctx, spec, stub.Log, func(g *guest.Guest) error {
		if err := g.Takes(message); err != nil {
			return exit.With(exit.Usage, err)
		}
		reply, err := g.Try(ctx, message, stub)
		if json.Valid(reply) {
			_ = render.JSON(a.stdout, json.RawMessage(reply)) // the stream keeps the failure
		} else if len(reply) > 0 {
			a.stdout.text(string(reply))
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the guest failed: %w", err)
		}
		return err
	})
}
