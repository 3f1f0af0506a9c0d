package sessioncmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func (a commands) replayCommand() *cobra.Command {
	var verify bool
	cmd := &cobra.Command{
		Use:   "replay ID",
		Short: "Rebuild a session's requests from the journal, and check them",
		Long: `Rebuild each request that the model was sent, from the journal alone. Each must
match the digest that was recorded when it was sent, and each event its place in
the hash chain. Nothing is sent or run. Damage exits with 1, and names the event.`,
	}
	a.onSession(cmd, func(ctx context.Context, store *journal.Store, s journal.Session) error {
		if verify {
			return a.verify(ctx, store, s)
		}
		return a.listRequests(ctx, store, s)
	})
	cmd.Flags().BoolVar(&verify, "verify", false, "say what was verified, in place of listing the requests")
	a.JSONFlag(cmd, "one JSON object for each request, or one in all with --verify")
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

func (a commands) listRequests(ctx context.Context, store *journal.Store, s journal.Session) error {
	requests, damage := rebuild(ctx, store, s.ID)
	err := app.PrintList(a.App, requests, "", render.Headings("REQUEST", "EVENT", "TURN", "STEP", "SIZE", "SHA-256"), func(r request) []render.Cell {
		step := fmt.Sprint(r.Step)
		if r.Summary {
			step = "summary"
		}
		return []render.Cell{
			render.Plain.Of(fmt.Sprint(r.Number)), render.Plain.Of(fmt.Sprint(r.Seq)), render.Plain.Of(fmt.Sprint(r.Turn)), render.Plain.Of(step),
			render.Plain.Of(humanize.IBytes(uint64(r.Bytes))), render.Quiet.Of(r.Digest),
		}
	})
	return cmp.Or(err, damage)
}

type verifiedSession struct {
	Session  string `json:"session"`
	Events   int64  `json:"events"`
	Requests int    `json:"requests"`
	Head     string `json:"head"`
}

func (a commands) verify(ctx context.Context, store *journal.Store, s journal.Session) error {
	requests, err := rebuild(ctx, store, s.ID)
	if err != nil {
		return err
	}
	// A session that is still running may have grown since its head was read.
	requests = slices.DeleteFunc(requests, func(r request) bool { return r.Seq > s.Events })
	if a.JSON {
		return render.JSON(a.Stdout, verifiedSession{s.ID, s.Events, len(requests), s.Head})
	}
	a.Stdout.Rows(render.Row{Mark: render.MarkDone, Tone: render.Good, Title: "verified", Text: "session " + s.ID})
	a.Stdout.Line(render.Plain, "  %s in an unbroken hash chain", render.Count(int(s.Events), "event"))
	a.Stdout.Line(render.Plain, "  %s rebuilt byte for byte", render.Count(len(requests), "request"))
	a.Stdout.Line(render.Quiet, "  head %s", s.Head)
	return nil
}
