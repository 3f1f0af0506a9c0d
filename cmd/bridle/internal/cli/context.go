package cli

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/model"
)

func (a *app) contextCommand() *cobra.Command {
	var asJSON, byStep bool
	cmd := &cobra.Command{
		Use:   "context ID",
		Short: "Show what fills a session's context window",
		Long: `Show what the model would be sent next, by source, and what the session has used.
A ~ marks Bridle's estimate, where the server gave no count.`,
		Args:              takes(sessionArgument),
		ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd.Context(), args[0], func(store *journal.Store, s journal.Session) error {
				w, err := measureWindow(cmd.Context(), store, s.ID)
				switch {
				case err != nil:
					return err
				case asJSON:
					return render.JSON(a.stdout, w)
				case w.Window == 0:
					a.stderr.note("session %s has sent the model nothing yet", s.ID)
				case byStep:
					a.showSteps(w.Usage)
				default:
					a.showWindow(w)
				}
				return nil
			})
		},
	}
	jsonFlag(cmd, &asJSON, "one JSON object, with the window and the steps")
	cmd.Flags().BoolVar(&byStep, "steps", false, "list what every step and turn used, in place of the window")
	return cmd
}

// window is what fills a session's context window.
type window struct {
	Session string `json:"session"`
	Window  int    `json:"window"`
	// Tokens rests on the server's count unless it is Estimated. The sources
	// are always Bridle's estimates.
	Tokens    int          `json:"tokens"`
	Estimated bool         `json:"estimated"`
	Sources   []fold.Share `json:"sources"`
	Usage     fold.Ledger  `json:"usage"`
}

func measureWindow(ctx context.Context, store *journal.Store, id string) (w window, err error) {
	state := fold.New(model.NewEncoder)
	ledger := fold.Ledger{Steps: []fold.StepUsage{}, Turns: []fold.TurnUsage{}}
	err = store.Read(ctx, id, func(e event.Event) error {
		state.Apply(e)
		ledger.Apply(e)
		return nil
	})
	if err != nil {
		return w, err
	}
	m := state.Measure()
	return window{Session: id, Window: m.Window, Tokens: m.Size, Estimated: !m.Reported, Sources: state.Shares(), Usage: ledger}, nil
}

func (a *app) showWindow(w window) {
	const longestName = 40
	a.stdout.line(render.Strong, "session %s · %s of %s (%d%%)",
		w.Session, amount(w.Tokens, w.Estimated), render.Count(w.Window, "token"), 100*w.Tokens/w.Window)
	fmt.Fprintln(a.stdout, a.stdout.Paint(render.Active, bar(w.Tokens, w.Window, 60, "░"))+"\n")

	rows := [][]cell{{quiet("SOURCE"), quiet("TOKENS"), quiet(""), quiet("ITEMS")}}
	for _, s := range w.Sources {
		items := fmt.Sprint(s.Items)
		if s.Shortened > 0 {
			items += fmt.Sprintf(" (%d shortened)", s.Shortened)
		}
		rows = append(rows, []cell{
			plain(render.Clip(s.Source, longestName)), plain(amount(s.Tokens, true)),
			{render.Active, bar(s.Tokens, w.Sources[0].Tokens, 24, "")},
			quiet(items),
		})
	}
	a.stdout.table("", rows...)

	fmt.Fprintln(a.stdout)
	a.stdout.table("", usageHeading(),
		used("the latest step", w.Usage.Step), used("the latest turn", w.Usage.Turn), used("the session", w.Usage.Session))
}

// showSteps lists the steps in order, and each turn's total after its steps.
func (a *app) showSteps(ledger fold.Ledger) {
	rows, turns := [][]cell{append(usageHeading(), quiet("REQUEST"))}, ledger.Turns
	totalsThrough := func(turn int) {
		for ; len(turns) > 0 && turns[0].Turn <= turn; turns = turns[1:] {
			rows = append(rows, used(fmt.Sprint("turn ", turns[0].Turn), turns[0].Usage))
		}
	}
	for _, s := range ledger.Steps {
		name := fmt.Sprint("  step ", s.Step)
		if s.Summary {
			name = "  summary"
		}
		if totalsThrough(s.Turn - 1); s.AfterTurn {
			totalsThrough(s.Turn)
			name = "summary"
		}
		rows = append(rows, append(used(name, s.Usage), quiet(fmt.Sprint(s.Request))))
	}
	totalsThrough(math.MaxInt)
	a.stdout.table("", append(rows, used("the session", ledger.Session))...)
}

func usageHeading() []cell {
	return []cell{quiet("USED BY"), quiet("IN"), quiet("CACHED"), quiet("OUT"), quiet("COST")}
}

func used(name string, u event.Usage) []cell {
	cost := "-"
	if u.CostUSD > 0 {
		cost = fmt.Sprintf("$%.4f", u.CostUSD)
	}
	return []cell{plain(name), plain(amount(u.Input, u.Estimated)), plain(amount(u.Cached, false)), plain(amount(u.Output, u.Estimated)), plain(cost)}
}

func amount(tokens int, estimated bool) string {
	if estimated {
		return "~" + humanize.Comma(int64(tokens))
	}
	return humanize.Comma(int64(tokens))
}

// bar draws a part of a whole. Any part at all gets a block.
func bar(part, whole, width int, rest string) string {
	filled := min((part*width+whole-1)/max(whole, 1), width)
	return strings.Repeat("█", filled) + strings.Repeat(rest, width-filled)
}
