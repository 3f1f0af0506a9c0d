package guestcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/text/clip"
)

const messageExample = `{"kind":"hook","event":"pre_prompt","text":"hello"}`

func (a commands) guestCallCommand() *cobra.Command {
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
			if len(args) == 1 && !render.IsTerminal(a.Stdin) {
				return nil
			}
			return app.Takes(refArgument, "a message, such as '"+messageExample+"'")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := f.resolve(args[0])
			if err != nil {
				return err
			}
			host, err := newStubHost(stubs, a.Stderr)
			if err != nil {
				return err
			}
			text := strings.Join(args[1:], "")
			if len(args) == 1 || text == "-" {
				text, err = a.ReadInput(cmd.Context())
				if err != nil {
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

func (a commands) callGuest(ctx context.Context, spec recipe.Guest, text string, stub guest.Stub) error {
	message, err := guest.ParseMessage(text)
	if err != nil {
		return exit.Usagef("%w; an example is '%s'", err, messageExample)
	}
	return a.withGuest(ctx, spec, stub.Log, func(g *guest.Guest) error {
		if err := g.Takes(message); err != nil {
			return exit.AsUsage(err)
		}
		reply, err := g.Try(ctx, message, stub)
		if json.Valid(reply) {
			_ = render.JSON(a.Stdout, json.RawMessage(reply)) // the stream keeps the failure
		} else if len(reply) > 0 {
			a.Stdout.Text(string(reply))
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the guest failed: %w", err)
		}
		return err
	})
}

var stubbedOps = []abi.Op{
	abi.OpStateGet, abi.OpStatePut, abi.OpClock, abi.OpEnv, abi.OpRead, abi.OpList, abi.OpHTTP, abi.OpTool,
	abi.OpGitStatus, abi.OpTmuxLocation, abi.OpSessionRead, abi.OpMemoryPropose,
}

// stubHost answers a guest's requests for "guest call", and shows them.
type stubHost struct {
	replies map[abi.Op][]abi.Response
	state   map[string]json.RawMessage
	log     *render.Printer
}

func newStubHost(stubs []string, log *render.Printer) (*stubHost, error) {
	h := &stubHost{replies: map[abi.Op][]abi.Response{}, state: map[string]json.RawMessage{}, log: log}
	for _, stub := range stubs {
		name, value, _ := strings.Cut(stub, "=")
		op := abi.Op(name)
		if !slices.Contains(stubbedOps, op) {
			return nil, exit.Usagef("--stub takes OP=JSON, where OP is one of %s; not %q", render.List(stubbedOps), name)
		} else if !json.Valid([]byte(value)) {
			return nil, exit.Usagef(`--stub %s needs a value in JSON; quote a text twice, as in: --stub '%[1]s="some text"'`, name)
		}
		var reply abi.Response
		if json.Unmarshal([]byte(value), &reply) != nil || reply.OK == nil && reply.Error == "" {
			reply = abi.Response{OK: json.RawMessage(value)}
		}
		h.replies[op] = append(h.replies[op], reply)
	}
	return h, nil
}

func (h *stubHost) show(line string) { h.log.Note("log: %s", line) }

func (h *stubHost) serve(request abi.Request) abi.Response {
	const longest = 400
	response := h.answer(request)
	// The raw JSON in both has been checked.
	asked, _ := json.Marshal(request)
	answered, _ := json.Marshal(response)
	h.log.Rows(
		render.Row{Mark: render.MarkCall, Tone: render.Active, Text: clip.Chars(string(asked), longest)},
		render.Row{Mark: render.MarkVerdict, Tone: render.Quiet, Text: clip.Chars(string(answered), longest)},
	)
	return response
}

func (h *stubHost) answer(r abi.Request) abi.Response {
	switch replies := h.replies[r.Op]; {
	case len(replies) > 0:
		h.replies[r.Op] = replies[min(1, len(replies)-1):]
		return replies[0]
	case r.Op == abi.OpStateGet && h.state[r.Key] != nil:
		return abi.Response{OK: h.state[r.Key]}
	case r.Op == abi.OpStatePut:
		h.state[r.Key] = r.Value
	case r.Op != abi.OpStateGet:
		return abi.Response{Code: abi.Refused, Error: fmt.Sprintf("nothing answers this; add --stub '%s=JSON'", r.Op)}
	}
	return abi.Response{OK: json.RawMessage("null")}
}
