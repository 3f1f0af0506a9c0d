package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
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
	return h.Events(ctx, id, 0, func(e event.Event) error {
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
		if _, ofCall := e.Data.(event.ToolResult); !ofCall {
			t.remark(remarks(new(render.Story).Tell(e))...)
		}
		return
	}
	t.remark(t.show(e)...)
	switch e.Data.(type) {
	case event.AssistantMessage:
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
	rows := t.sessionStory(e.Session).Tell(e)
	switch d := e.Data.(type) {
	case event.ToolCall:
		if c := t.call(e.Session, d); !d.Unmetered && !c.shown {
			t.update(c)
		}
	case event.GateDecision:
		t.decided(t.call(e.Session, event.ToolCall{ID: d.ID, Tool: d.Tool}), d, verdicts(rows))
	case event.ToolResult:
		t.returned(t.call(e.Session, event.ToolCall{ID: d.ID, Tool: d.Tool, Caller: d.Caller}), d, verdicts(rows))
	case event.HookDecision:
		if c := t.calls[t.callID(e.Session, d.Subject)]; c != nil {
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
