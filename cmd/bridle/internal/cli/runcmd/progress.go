package runcmd

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// progress shows a turn as it runs. On a terminal the model's text streams to
// standard output. Elsewhere only its answer goes there, once the turn is over.
type progress struct {
	stdout, stderr *render.Printer
	json           bool

	mu    sync.Mutex
	story render.Story
	// held is a reply that is the answer, unless the turn goes on.
	held       string
	unanswered unanswered

	safe render.Stream
	// speaking says that streamed text has left a line open.
	speaking bool
	// space is white space that is streamed only if more text follows it.
	space string
}

func (p *progress) live() bool { return p.stdout.Terminal && !p.json }

func (p *progress) text(delta string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live() {
		p.stream(p.safe.Next(delta))
	}
}

// stream streams safe text. It shares the screen with the rows, so it is
// indented out of their first column.
func (p *progress) stream(text string) {
	text = p.space + text
	words := strings.TrimRightFunc(text, unicode.IsSpace)
	p.space = text[len(words):]
	if words == "" {
		return
	}
	const indent = render.MarkSpeech + " "
	if !p.speaking {
		words, p.speaking = indent+strings.TrimLeft(words, "\n"), true
	}
	fmt.Fprint(p.stdout, strings.ReplaceAll(words, "\n", "\n"+indent))
}

// endLine ends the streamed line.
func (p *progress) endLine() {
	p.stream(p.safe.End())
	if p.speaking {
		fmt.Fprintln(p.stdout)
	}
	p.speaking, p.space = false, ""
}

func (p *progress) show(rows ...render.Row) {
	if len(rows) > 0 {
		p.endLine()
		p.stderr.Rows(rows...)
	}
}

// showHeld shows a reply that has turned out not to be the answer.
func (p *progress) showHeld() {
	p.show(render.Rows(render.MarkSpeech, render.Plain, p.held)...)
	p.held = ""
}

func (p *progress) event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unanswered.count(e)
	if p.json {
		_ = render.JSON(p.stdout, e) // the stream keeps the failure
		return
	}
	switch d := e.Data.(type) {
	case event.RequestStart:
		p.showHeld()
	case event.HookDecision:
		if d.Event == abi.PreTurnEnd && slices.ContainsFunc(d.Findings, func(f event.Finding) bool { return f.Verdict == event.Deny && !f.Audit }) {
			p.showHeld()
		}
	}
	p.show(p.story.Tell(e)...)
	if reply, ok := e.Data.(event.AssistantMessage); ok {
		p.endLine()
		if !p.live() {
			p.held = reply.Text
		}
		if len(reply.Calls) > 0 {
			p.showHeld()
		}
	}
}

func (p *progress) agentEvent(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unanswered.count(e)
	if !p.json {
		p.show(p.story.Tell(e)...)
	}
}

func (p *progress) log(guest, text string) { p.report("", "guest "+guest+": "+text) }

func (p *progress) report(_, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show(render.Row{Mark: render.MarkInfo, Tone: render.Quiet, Text: text})
}

// answer ends the turn's output.
func (p *progress) answer(r host.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endLine()
	if r.Reason != event.Completed && r.Reason != event.Unfinished {
		p.showHeld()
	} else if !p.live() && !p.json {
		p.stdout.Text(r.Text)
	}
}
