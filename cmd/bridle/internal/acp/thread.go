package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/workspace"
)

// thread turns the events of a session and its sub-agents, live or replayed,
// into the editor's updates. It is safe for concurrent use.
type thread struct {
	conn *sdk.AgentSideConnection
	// notices says that the editor has a place for remarks outside the conversation.
	notices bool

	mu        sync.Mutex
	id        string
	workspace workspace.Workspace
	// live is nil until the editor knows of the session. Till then, remarks are held.
	live *host.Session
	held []render.Row
	mode sdk.SessionModeId

	// stories has an entry for the session, and for each sub-agent that is at work.
	stories map[string]*sessionStory
	calls   map[sdk.ToolCallId]*call
	changes map[sdk.ToolCallId]host.FileChange

	// message is the ID of the message that is being sent, if any.
	message *sdk.MessageId
	// needsBreak says that an editor may add the next message to the text of the last.
	needsBreak bool
	safe       render.Stream
	// streamed says that some of the model's reply has been sent.
	streamed bool
	// finish is the finish reason of the latest reply.
	finish string
}

// sessionStory is what is known of one session.
type sessionStory struct {
	render.Story
	// agent and depth are set for a sub-agent.
	agent string
	depth int
}

func newThread(conn *sdk.AgentSideConnection, w workspace.Workspace, notices bool) *thread {
	return &thread{
		conn: conn, workspace: w, notices: notices,
		stories: map[string]*sessionStory{}, calls: map[sdk.ToolCallId]*call{}, changes: map[sdk.ToolCallId]host.FileChange{},
	}
}

// replay shows a stored session's messages and calls.
func (t *thread) replay(ctx context.Context, h *host.Host, id string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id = id
	return t.showStored(ctx, h, id)
}

func (t *thread) showStored(ctx context.Context, h *host.Host, id string) error {
	var undone render.Undone
	err := h.Events(ctx, id, 0, func(e event.Event) error {
		undone.Add(e)
		return nil
	})
	if err != nil {
		return err
	}
	return h.Events(ctx, id, 0, func(e event.Event) error {
		instead, hidden := undone.Hides(e)
		if instead != "" {
			t.sendAside(instead)
		}
		if hidden {
			return nil
		}
		t.show(e)
		if d, ok := e.Data.(event.AgentStart); ok {
			// A sub-agent that died at its start has no journal.
			if err := t.showStored(ctx, h, d.Session); !errors.Is(err, host.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// start tells the editor where the session stands, and goes live.
func (t *thread) start(s *host.Session, commands []sdk.AvailableCommand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id, t.live, t.mode = s.ID(), s, modeOf(s.Status())
	clear(t.stories) // so that one-time notes, which the replay has consumed, appear again
	t.send(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
	t.showUsage()
	t.remark(t.held...)
}

// event takes a new event. While the session opens, it keeps only the remarks,
// since a replay shows the rest.
func (t *thread) event(e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live == nil {
		switch e.Data.(type) {
		case event.ToolResult, event.WorkspaceChange:
		default:
			t.remark(remarks(new(render.Story).Tell(e))...)
		}
		return
	}
	t.remark(t.show(e)...)
	switch e.Data.(type) {
	case event.AssistantMessage, event.TurnUndo, event.TurnRedo:
		t.showUsage()
	case event.PermissionPreset, event.PlanMode:
		if mode := modeOf(t.live.Status()); mode != t.mode {
			t.mode = mode
			t.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: mode}})
		}
	}
}

// show sends what an event adds to the conversation, and returns the remarks on it.
func (t *thread) show(e event.Event) []render.Row {
	if d, ok := e.Data.(event.WorkspaceChange); ok {
		t.changed(e.Session, d)
		return nil
	}
	rows := t.sessionStory(e.Session).Tell(e)
	switch d := e.Data.(type) {
	case event.ToolCall:
		c := t.call(e.Session, d)
		c.Parent = d.Parent // a question that came first did not say
		if !d.Unmetered && !c.shown {
			t.update(c)
		}
	case event.GateDecision:
		c := t.call(e.Session, event.ToolCall{ID: d.ID, Tool: d.Tool})
		if c.IsConnection() {
			return t.connected(e.Session, c, rows)
		}
		t.decided(c, d, verdicts(rows))
	case event.ToolResult:
		c := t.call(e.Session, event.ToolCall{ID: d.ID, Tool: d.Tool, Caller: d.Caller})
		if c.IsConnection() {
			t.returned(e.Session, c, d, nil)
			return t.connected(e.Session, c, rows)
		}
		t.returned(e.Session, c, d, rows)
	case event.HookDecision:
		c := t.calls[t.callID(e.Session, d.Subject)]
		if c != nil && c.IsConnection() {
			return t.connected(e.Session, c, rows)
		}
		if c != nil {
			c.verdicts = append(c.verdicts, verdicts(rows)...)
			return nil
		}
		return rows
	case event.AgentStart:
		t.stories[d.Session] = &sessionStory{agent: d.Agent, depth: t.sessionStory(e.Session).depth + 1}
	default:
		if e.Session == t.id {
			t.showMessage(d)
		} else if _, ended := d.(event.TurnEnd); ended {
			delete(t.stories, e.Session)
		}
		return remarks(rows)
	}
	return nil
}

// showMessage shows what the user and the model say, and why a turn stopped short.
func (t *thread) showMessage(data event.Data) {
	switch d := data.(type) {
	case event.SessionStart:
		if w, err := workspace.At(d.Workspace, d.Dir); err == nil {
			t.workspace = w
		}
	case event.UserMessage:
		if t.live == nil {
			t.needsBreak = false
			t.send(sdk.SessionUpdate{UserMessageChunk: &sdk.SessionUpdateUserMessageChunk{
				MessageId: newMessageID(), Content: sdk.TextBlock(render.Text(d.Text)),
			}})
		}
	case event.AssistantMessage:
		t.finish = d.FinishReason
		if !t.streamed {
			t.speak(render.Text(d.Text))
		}
		t.endMessage()
		t.streamed = false
	case event.RequestRetry, event.SurfaceWindow:
		// The protocol cannot take text back.
		if t.streamed {
			t.sendAside("the reply broke off here, and starts again")
		}
		t.streamed = false
	case event.TurnEnd:
		t.streamed = false
		// In a live turn, a failure is the prompt's error, and a block has had its remark.
		told := t.live != nil && (d.Reason == event.Failed || d.Reason == event.Blocked)
		t.endMessage()
		if d.Detail != "" && d.Reason != event.Cancelled && !told {
			t.sendAside(fmt.Sprintf("the turn ended (%s): %s", d.Reason, d.Detail))
		}
	}
}

func (t *thread) sessionStory(session string) *sessionStory {
	if t.stories[session] == nil {
		t.stories[session] = new(sessionStory)
	}
	return t.stories[session]
}

func (t *thread) showUsage() {
	status := t.live.Status()
	usage := &sdk.SessionUsageUpdate{Used: int64(status.Context), Size: int64(status.Window)}
	if cost := status.Usage.CostUSD; cost > 0 {
		usage.Cost = &sdk.Cost{Amount: cost, Currency: "USD"}
	}
	t.send(sdk.SessionUpdate{UsageUpdate: usage})
}

// send has a context of its own, since a cancelled turn still has calls to close.
func (t *thread) send(update sdk.SessionUpdate) {
	// If the editor is gone, its input has ended too, and Serve is closing the session.
	_ = t.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: sdk.SessionId(t.id), Update: update})
}

func newMessageID() *sdk.MessageId { return new(sdk.MessageId(rand.Text())) }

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
func fence(text string) string { return fenceAs("", text) }

func fenceAs(language, text string) string {
	length := 3
	for _, run := range backticks().FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	mark := strings.Repeat("`", length)
	return mark + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + mark
}

func paragraph(markdown string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(markdown)) }
