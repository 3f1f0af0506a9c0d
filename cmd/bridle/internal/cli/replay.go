package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func (a *app) replayCommand() *cobra.Command {
	var verify, asJSON bool
	cmd := &cobra.Command{
		Use:   "replay ID",
		Short: "Rebuild a session's requests from the journal, and check them",
		Long: `Rebuild each request that the model was sent, from the journal alone. Each must
match the digest that was recorded when it was sent, and each event its place in
the hash chain. Nothing is sent or run. Damage exits with 1, and names the event.`,
		Args:              takes(sessionArgument),
		ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd.Context(), args[0], func(store *journal.Store, s journal.Session) error {
				if verify {
					return a.verify(cmd.Context(), store, s, asJSON)
				}
				return a.listRequests(cmd.Context(), store, s, asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "say what was verified, in place of listing the requests")
	jsonFlag(cmd, &asJSON, "one JSON object for each request, or one in all with --verify")
	return cmd
}

// request describes a request that was rebuilt.
type request struct {
	Number int    `json:"request"`
	Seq    int64  `json:"seq"`
	Turn   int    `json:"turn"`
	Step   int    `json:"step"`
	Bytes  int    `json:"bytes"`
	Digest string `json:"digest"`
	// Summary says that it asked for a summary, ahead of that step.
	Summary bool `json:"summary,omitempty"`
}

// rebuild returns the requests up to any damage.
func rebuild(ctx context.Context, store *journal.Store, id string) (requests []request, err error) {
	_, err = fold.Replay(ctx, store, id, model.NewEncoder, func(e event.Event, state *fold.State, r surface.Request) error {
		meter, summary := state.Meter(), e.Data.(event.RequestStart).Summary != nil
		requests = append(requests, request{len(requests) + 1, e.Seq, meter.Turns, meter.Turn.Steps + 1, r.Len(), r.Digest(), summary})
		return nil
	})
	return requests, err
}

func (a *app) listRequests(ctx context.Context, store *journal.Store, s journal.Session, asJSON bool) error {
	requests, damage := rebuild(ctx, store, s.ID)
	if asJSON {
		return cmp.Or(printEach(a.stdout, requests), damage)
	}
	rows := [][]cell{{quiet("REQUEST"), quiet("EVENT"), quiet("TURN"), quiet("STEP"), quiet("SIZE"), quiet("SHA-256")}}
	for _, r := range requests {
		step := fmt.Sprint(r.Step)
		if r.Summary {
			step = "summary"
		}
		rows = append(rows, []cell{
			plain(fmt.Sprint(r.Number)), plain(fmt.Sprint(r.Seq)), plain(fmt.Sprint(r.Turn)), plain(step),
			plain(humanize.IBytes(uint64(r.Bytes))), quiet(r.Digest),
		})
	}
	a.stdout.table("", rows...)
	return damage
}

type verifiedSession struct {
	Session  string `json:"session"`
	Events   int64  `json:"events"`
	Requests int    `json:"requests"`
	Head     string `json:"head"`
}

func (a *app) verify(ctx context.Context, store *journal.Store, s journal.Session, asJSON bool) error {
	requests, err := rebuild(ctx, store, s.ID)
	if err != nil {
		return err
	}
	// A session that is still running may have grown since its head was read.
	requests = slices.DeleteFunc(requests, func(r request) bool { return r.Seq > s.Events })
	if asJSON {
		return render.JSON(a.stdout, verifiedSession{s.ID, s.Events, len(requests), s.Head})
	}
	a.stdout.rows(render.Row{Mark: render.MarkDone, Tone: render.Good, Title: "verified", Text: "session " + s.ID})
	a.stdout.line(render.Plain, "  %s in an unbroken hash chain", render.Count(int(s.Events), "event"))
	a.stdout.line(render.Plain, "  %s rebuilt byte for byte", render.Count(len(requests), "request"))
	a.stdout.line(render.Quiet, "  head %s", s.Head)
	return nil
}
