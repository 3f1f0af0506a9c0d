package sessioncmd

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
	"github.com/bridle/bridle/internal/text/clip"
)

func (a commands) contextCommand() *cobra.Command {
	var byStep bool
	cmd := &cobra.Command{
		Use:   "context ID",
		Short: "Show what fills a session's context window",
		Long: `Show what the model would be sent next, by source, and what the session has used.
A ~ marks Bridle's estimate, where the server gave no count.`,
	}
	a.onSession(cmd, func(ctx context.Context, store *journal.Store, s journal.Session) error {
		w, err := measureWindow(ctx, store, s.ID)
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(a.Stdout, w)
		case w.Window == 0:
			a.Stderr.Note("session %s has sent the model nothing yet", s.ID)
		case byStep:
			a.showSteps(w.Usage)
		default:
			a.showWindow(w)
		}
		return nil
	})
	a.JSONFlag(cmd, "one JSON object, with the window and the steps")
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

func (a commands) showWindow(w window) {
	const longestName = 40
	a.Stdout.Line(render.Strong, "session %s · %s of %s (%d%%)",
		w.Session, amount(w.Tokens, w.Estimated), render.Count(w.Window, "token"), 100*w.Tokens/w.Window)
	fmt.Fprintln(a.Stdout, a.Stdout.Paint(render.Active, bar(w.Tokens, w.Window, 60, "░"))+"\n")

	rows := render.Table{render.Headings("SOURCE", "TOKENS", "", "ITEMS")}
	for _, s := range w.Sources {
		items := fmt.Sprint(s.Items)
		if s.Shortened > 0 {
			items += fmt.Sprintf(" (%d shortened)", s.Shortened)
		}
		rows = append(rows, []render.Cell{
			render.Plain.Of(clip.Chars(s.Source, longestName)), render.Plain.Of(amount(s.Tokens, true)),
			render.Active.Of(bar(s.Tokens, w.Sources[0].Tokens, 24, "")),
			render.Quiet.Of(items),
		})
	}
	a.Stdout.Table("", rows...)

	fmt.Fprintln(a.Stdout)
	a.Stdout.Table("", usageHeading(),
		used("the latest step", w.Usage.Step), used("the latest turn", w.Usage.Turn), used("the session", w.Usage.Session))
}

// showSteps lists the steps in order, and each turn's total after its steps.
func (a commands) showSteps(ledger fold.Ledger) {
	rows, turns := render.Table{append(usageHeading(), render.Quiet.Of("REQUEST"))}, ledger.Turns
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
		totalsThrough(s.Turn - 1)
		if s.AfterTurn {
			totalsThrough(s.Turn)
			name = "summary"
		}
		rows = append(rows, append(used(name, s.Usage), render.Quiet.Of(fmt.Sprint(s.Request))))
	}
	totalsThrough(math.MaxInt)
	a.Stdout.Table("", append(rows, used("the session", ledger.Session))...)
}

func usageHeading() []render.Cell {
	return render.Headings("USED BY", "IN", "CACHED", "OUT", "COST")
}

func used(name string, u event.Usage) []render.Cell {
	cost := "-"
	if u.CostUSD > 0 {
		cost = fmt.Sprintf("$%.4f", u.CostUSD)
	}
	return []render.Cell{render.Plain.Of(name), render.Plain.Of(amount(u.Input, u.Estimated)), render.Plain.Of(amount(u.Cached, false)), render.Plain.Of(amount(u.Output, u.Estimated)), render.Plain.Of(cost)}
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
