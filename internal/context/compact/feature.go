package compact

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
)

// Feature keeps each request within the window, and has read_spill, /compact and /context.
func Feature(p feature.Parts, strategies Strategies) feature.Feature {
	k := &Keeper{Parts: p, Strategies: strategies}
	return feature.Feature{
		Tools: []*gate.Tool{k.Tool()},
		Commands: []feature.Command{
			{Name: "compact", Description: "Summarise the conversation so far", Waits: true, Safe: true, Run: k.compactCommand},
			{Name: "context", Description: "Show what fills the context window", Safe: true, Run: k.contextCommand},
		},
		ForTurn: func(context.Context) feature.Feature {
			t := &turn{Keeper: k}
			return feature.Feature{BeforeRequest: t.beforeRequest, AfterError: t.afterError}
		},
	}
}

func (k *Keeper) compactCommand(ctx context.Context, args string) (feature.Reply, error) {
	if args != "" {
		return feature.Reply{}, errors.New("/compact takes no arguments")
	}
	return feature.Reply{Text: "The conversation is compacted. The journal keeps the originals."}, k.Compact(ctx)
}

func (k *Keeper) contextCommand(context.Context, string) (feature.Reply, error) {
	const barWidth = 20
	if k.State.Window() == 0 {
		return feature.Reply{Text: "The model has been sent nothing yet."}, nil
	}
	m, shares := k.State.Measure(), k.State.Shares()
	var rows []string
	for _, share := range shares {
		bar := strings.Repeat("█", (share.Tokens*barWidth+shares[0].Tokens-1)/shares[0].Tokens)
		rows = append(rows, fmt.Sprintf("%.40s\t~%s\t%s", share.Source, humanize.Comma(int64(share.Tokens)), bar))
	}
	return feature.Reply{Text: fmt.Sprintf("%s of %s tokens (%d%%)\n%s",
		humanize.Comma(int64(m.Size)), humanize.Comma(int64(m.Window)), 100*m.Size/m.Window, feature.Table(rows))}, nil
}
