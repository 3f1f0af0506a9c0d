package event

func init() {
	register[SessionStart]()
	register[SessionResume]()
	register[SessionFork]()
	register[SessionCheckpoint]()
	register[TurnStart]()
	register[TurnEnd]()
	register[InputQueued]()
	register[UserMessage]()
	register[ContextMessage]()
	register[RequestHeader]()
	register[RequestStart]()
	register[RequestRetry]()
	register[RequestLoss]()
	register[AssistantMessage]()
	register[ToolCall]()
	register[GateDecision]()
	register[ToolResult]()
	register[HookDecision]()
	register[GuestState]()
	register[Notice]()
	register[SkillLoad]()
	register[KnowledgeBind]()
	register[AgentStart]()
	register[AgentSpend]()
	register[PermissionPreset]()
	register[PermissionRule]()
	register[PlanMode]()
	register[GoalSet]()
	register[GoalEnd]()
	register[ModelSwitch]()
	register[FeedbackRecord]()
	register[SurfaceReplace]()
	register[SurfaceWindow]()
	register[SummaryReply]()
	register[WorkspaceChange]()
	register[TurnUndo]()
	register[TurnRedo]()
}

// Type is "session/start".
func (SessionStart) Type() string { return "session/start" }

// Type is "session/resume".
func (SessionResume) Type() string { return "session/resume" }

// Type is "session/fork".
func (SessionFork) Type() string { return "session/fork" }

// Type is "session/checkpoint".
func (SessionCheckpoint) Type() string { return "session/checkpoint" }

// Type is "turn/start".
func (TurnStart) Type() string { return "turn/start" }

// Type is "turn/end".
func (TurnEnd) Type() string { return "turn/end" }

// Type is "input/queued".
func (InputQueued) Type() string { return "input/queued" }

// Type is "user/message".
func (UserMessage) Type() string { return "user/message" }

// Type is "context/message".
func (ContextMessage) Type() string { return "context/message" }

// Type is "request/header".
func (RequestHeader) Type() string { return "request/header" }

// Type is "request/start".
func (RequestStart) Type() string { return "request/start" }

// Type is "request/retry".
func (RequestRetry) Type() string { return "request/retry" }

// Type is "request/loss".
func (RequestLoss) Type() string { return "request/loss" }

// Type is "assistant/message".
func (AssistantMessage) Type() string { return "assistant/message" }

// Type is "tool/call".
func (ToolCall) Type() string { return "tool/call" }

// Type is "gate/decision".
func (GateDecision) Type() string { return "gate/decision" }

// Type is "tool/result".
func (ToolResult) Type() string { return "tool/result" }

// Type is "hook/decision".
func (HookDecision) Type() string { return "hook/decision" }

// Type is "guest/state".
func (GuestState) Type() string { return "guest/state" }

// Type is "notice".
func (Notice) Type() string { return "notice" }

// Type is "surface/replace".
func (SurfaceReplace) Type() string { return "surface/replace" }

// Type is "surface/window".
func (SurfaceWindow) Type() string { return "surface/window" }

// Type is "summary/reply".
func (SummaryReply) Type() string { return "summary/reply" }

// Type is "skill/load".
func (SkillLoad) Type() string { return "skill/load" }

// Type is "knowledge/bind".
func (KnowledgeBind) Type() string { return "knowledge/bind" }

// Type is "agent/start".
func (AgentStart) Type() string { return "agent/start" }

// Type is "agent/spend".
func (AgentSpend) Type() string { return "agent/spend" }

// Type is "permission/preset".
func (PermissionPreset) Type() string { return "permission/preset" }

// Type is "permission/rule".
func (PermissionRule) Type() string { return "permission/rule" }

// Type is "plan/mode".
func (PlanMode) Type() string { return "plan/mode" }

// Type is "goal/set".
func (GoalSet) Type() string { return "goal/set" }

// Type is "goal/end".
func (GoalEnd) Type() string { return "goal/end" }

// Type is "model/switch".
func (ModelSwitch) Type() string { return "model/switch" }

// Type is "feedback/record".
func (FeedbackRecord) Type() string { return "feedback/record" }

// Type is "workspace/change".
func (WorkspaceChange) Type() string { return "workspace/change" }

// Type is "turn/undo".
func (TurnUndo) Type() string { return "turn/undo" }

// Type is "turn/redo".
func (TurnRedo) Type() string { return "turn/redo" }
