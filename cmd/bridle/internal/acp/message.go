package acp

import (
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/model"
)

// prompted notes that the editor has shown a message of the user's.
func (t *thread) prompted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.needsBreak, t.finish = false, ""
}

// stopReason says why a turn is unfinished, as far as the protocol can.
func (t *thread) stopReason() sdk.StopReason {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch t.finish {
	case model.CutOff:
		return sdk.StopReasonMaxTokens
	case model.Filtered:
		return sdk.StopReasonRefusal
	}
	return sdk.StopReasonEndTurn
}

// text streams a piece of the model's reply.
func (t *thread) text(delta string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streamed = true
	t.speak(t.safe.Next(delta))
}

// tell sends Markdown as a message of its own.
func (t *thread) tell(markdown string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.speak(markdown)
	t.endMessage()
}

func (t *thread) warn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remark(render.Row{Tone: render.Warn, Text: text})
}

// remark shows what the user should know and the model did not say.
func (t *thread) remark(rows ...render.Row) {
	for _, row := range rows {
		switch {
		case t.live == nil:
			t.held = append(t.held, row)
		case t.notices:
			notice := &sdk.SessionUpdateNotice{Severity: sdk.NoticeSeverityWarning, Title: render.Line(row.Text)}
			if row.Tone == render.Quiet {
				notice.Severity = sdk.NoticeSeverityInfo
			}
			t.send(sdk.SessionUpdate{Notice: notice})
		default:
			t.sendAside(row.Text)
		}
	}
}

// sendAside puts a line of Bridle's own in the conversation.
func (t *thread) sendAside(text string) {
	t.endMessage()
	t.speak("> **Bridle:** " + literal(text))
	t.endMessage()
}

// speak adds to the message that is being sent, or begins one.
func (t *thread) speak(markdown string) {
	if markdown == "" {
		return
	}
	if t.message == nil {
		t.message = newMessageID()
		if t.needsBreak {
			markdown = "\n\n" + markdown
		}
	}
	t.needsBreak = true
	t.send(sdk.SessionUpdate{AgentMessageChunk: &sdk.SessionUpdateAgentMessageChunk{MessageId: t.message, Content: sdk.TextBlock(markdown)}})
}

func (t *thread) endMessage() {
	t.speak(t.safe.End())
	t.message = nil
}

// verdicts picks out what a story says under a call.
func verdicts(rows []render.Row) (texts []string) {
	for _, row := range rows {
		if row.Mark == render.MarkVerdict {
			texts = append(texts, row.Text)
		}
	}
	return texts
}

// remarks picks out what a story says beside its calls.
func remarks(rows []render.Row) []render.Row {
	return slices.DeleteFunc(rows, func(row render.Row) bool { return row.Mark != render.MarkWarning && row.Mark != render.MarkInfo })
}

// An editor shows text as Markdown, in which what a tool, a file or a guest
// wrote could hide words, fetch an image or pass for words of Bridle's.

var markup = lazy.Regexp("[\\\\`*_\\[\\]<>&~#]")

// literal returns Markdown that shows text as it is, on one line.
func literal(text string) string { return markup().ReplaceAllString(render.Line(text), `\$0`) }

// fenced returns Markdown that shows text as it is, in a block.
func fenced(text string) string { return fence(render.Text(text)) }

var backticks = lazy.Regexp("`{3,}")

// fence puts text in a block that it cannot close.
func fence(text string) string {
	length := 3
	for _, run := range backticks().FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	mark := strings.Repeat("`", length)
	return mark + "\n" + strings.TrimSuffix(text, "\n") + "\n" + mark
}

func paragraph(markdown string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(markdown)) }
