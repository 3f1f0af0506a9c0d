package tui

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/host"
)

// ask is the session's [host.Asker].
func (l *link) ask(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	d := &dialog{look: active, preface: r.Plan}
	for i, q := range r.Questions {
		p := page{title: "A question", options: q.Options, multi: q.MultiSelect, other: "Answer in your own words", echo: q.Question}
		if r.Plan != "" {
			p.title, p.other = "The plan is above.", "Say what to change"
		} else if len(r.Questions) > 1 {
			p.title = fmt.Sprintf("Question %d of %d", i+1, len(r.Questions))
		}
		if r.Agent != "" {
			p.title += ", from the agent " + r.Agent
		}
		p.body = func(c canvas, mark span) []string { return c.text(gutter(mark), strong, q.Question) }
		d.pages = append(d.pages, p)
	}
	choices, err := l.showDialog(ctx, d)
	var answers []host.Answer
	for i, c := range choices {
		answers = append(answers, host.Answer{ID: r.Questions[i].ID, Selected: d.pages[i].selected(c), Text: c.text})
	}
	return answers, err
}
