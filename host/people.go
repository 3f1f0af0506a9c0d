package host

import (
	"context"
	"encoding/json"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/control/question"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/tools/files"
)

// Approver decides on a call whose verdict is ask. Only [event.AllowedOnce]
// runs the call. [event.Unavailable], or no outcome, leaves it to the next
// approver. An error refuses it.
type Approver func(context.Context, ApprovalRequest) (event.Approval, error)

// ApprovalRequest is a call that needs approval. All its text is untrusted.
type ApprovalRequest struct {
	Session string
	// Agent names the sub-agent whose session it is, if it is one.
	Agent        string
	CallID, Tool string
	// Caller names who made the call, unless the model did.
	Caller string
	// Args are the final arguments: exactly what would run.
	Args json.RawMessage
	// Original are the arguments as the call was made, if a hook rewrote them.
	Original json.RawMessage
	Effects  []abi.Effect
	// Change is set for a write or an edit.
	Change *FileChange
	// Files, if there are any, say that the call has already run, and has made these changes
	// without announcing them. To allow keeps them, and any other outcome puts them back.
	Files []event.ChangedFile
	// Unclear says that the person may have made those changes, since they were seen only
	// beside a job or an MCP server, or after a crash. Then only [event.Rejected] puts
	// them back, and there may be no call.
	Unclear bool
	// Command, if set, says that the call is a connection, and names the running command, or the
	// MCP server, that waits for it. To allow a whole host once allows it for as long as that runs.
	Command string
	// Findings say which rules and hooks ask, and which hooks rewrote the call.
	Findings []event.Finding
	// Rules, given to [Session.Allow], would let such a call through from now on.
	// There are none if a rule or a hook asks, since no allow rule lifts those.
	Rules []string
	// Escapes says that the call would leave the OS sandbox or the workspace, read
	// credentials, or change what governs the agent or what git runs. Whoever
	// allows it acts with the rights of the process.
	Escapes bool
}

// FileChange is what a call would do to a file, for showing as a diff.
type FileChange struct {
	// Path is absolute.
	Path string
	// Before and After are the whole file for a write, and the passage for an edit.
	Before, After string
}

func (approve Approver) decide(ctx context.Context, s *agent.Session, q gate.Question) (event.Approval, error) {
	request := ApprovalRequest{
		Session: s.ID(), Agent: s.AgentName(), CallID: q.CallID, Tool: q.Tool, Caller: q.Caller,
		Args: q.Args, Original: q.Original, Effects: q.Effects, Findings: q.Findings,
		Command: q.Command, Files: q.Files, Unclear: q.Unclear, Escapes: s.Escapes(q.Effects),
	}
	if !q.Observed {
		request.Change = (*FileChange)(files.Preview(s.Workspace, q.Tool, q.Args))
	}
	if q.OnlyPresetAsks() {
		request.Rules = s.Rules().Suggest(q.Tool, q.Effects)
	}
	return approve(ctx, request)
}

// Asker puts the model's questions to a person, and returns their answers. A
// question that it leaves out is declined. Only the asking call waits for it, so
// it may be called while an approver, or another asker, is waiting.
type Asker func(context.Context, QuestionRequest) ([]Answer, error)

// QuestionRequest is one call's questions.
type QuestionRequest struct {
	Session string
	// Agent names the sub-agent whose session it is, if it is one.
	Agent  string
	CallID string
	// Plan, if set, is the plan in Markdown that the one question is about.
	Plan      string
	Questions []Question
}

// Question can be answered with its options, with free text, or with both.
type Question struct {
	ID          string   `json:"id"`
	Question    string   `json:"question"`
	Options     []string `json:"options,omitempty"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// Answer answers the question with the same ID.
type Answer struct {
	ID string `json:"id"`
	// Selected holds the options that were chosen: at most one, unless the
	// question is MultiSelect.
	Selected []string `json:"selected,omitempty"`
	Text     string   `json:"text,omitempty"`
}

func (ask Asker) ask(ctx context.Context, s *agent.Session, plan string, questions []question.Question) ([]question.Answer, error) {
	answers, err := ask(ctx, QuestionRequest{
		Session: s.ID(), Agent: s.AgentName(), CallID: gate.Current(ctx).ID, Plan: plan,
		Questions: convert(questions, func(q question.Question) Question { return Question(q) }),
	})
	return convert(answers, func(a Answer) question.Answer { return question.Answer(a) }), err
}
