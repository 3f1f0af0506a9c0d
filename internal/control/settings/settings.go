// Package settings has the commands by which a person switches the model, and
// records feedback.
package settings

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/loop/feature"
)

// MaxFeedback bounds a remark, in bytes.
const MaxFeedback = 64 << 10

// Feature has /feedback and /model.
func Feature(p feature.Parts) feature.Feature {
	feedback := func(_ context.Context, text string) (feature.Reply, error) {
		if text == "" {
			return feature.Reply{}, errors.New("type /feedback and your remark")
		}
		return feature.Reply{Text: "Recorded in the journal. The model will not see it."}, RecordFeedback(p, text)
	}
	model := func(ctx context.Context, name string) (feature.Reply, error) {
		switch h := p.Model.CurrentHeader(); {
		case name != "":
			return feature.Reply{Text: "The model is now " + name + ". The recipe's window and price still apply."}, SetModel(ctx, p, name)
		case h.Scripted:
			return feature.Reply{Text: "The model is scripted, by " + p.Model.Script.Name + "."}, nil
		default:
			return feature.Reply{Text: "The model is " + h.Model + ", at " + h.Endpoint + "."}, p.Model.Ready()
		}
	}
	return feature.Feature{Commands: []feature.Command{
		{Name: "feedback", Usage: "TEXT", Description: "Record a remark that the model never sees", Safe: true, Run: feedback},
		{Name: "model", Usage: "[NAME]", Description: "Show the model, or switch to another", Run: model},
	}}
}

// RecordFeedback journals a person's remark.
func RecordFeedback(p feature.Parts, text string) error {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > MaxFeedback {
		return fmt.Errorf("feedback needs some text, and at most %d KiB", MaxFeedback>>10)
	}
	return p.Log.Sync(event.FeedbackRecord{Text: text})
}

// SetModel switches to another model on the same server.
func SetModel(ctx context.Context, p feature.Parts, name string) error {
	switch {
	case p.Model.Script != nil:
		return errors.New("the model is scripted, so there is no other to switch to")
	case len(strings.Fields(name)) != 1:
		return fmt.Errorf("%q is not the name of a model", name)
	}
	name = strings.TrimSpace(name)
	return p.Change(ctx, feature.Control("model", name), event.ModelSwitch{Model: name})
}
