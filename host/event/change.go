package event

// WorkspaceChange says what changed in the workspace during a call, whichever program
// changed it, and what the rules and the hooks made of that. It comes just before the
// call's [ToolResult]. One that is Unclear belongs to no call.
type WorkspaceChange struct {
	// ID and Tool are the call's. If the change is unclear, they are those of the call
	// that was running at a crash or that started a job, or else empty.
	ID   string `json:"id,omitempty"`
	Tool string `json:"tool,omitempty"`
	// Unclear says that the person may have made the change: it was seen only beside a
	// job or an MCP server, or after a crash. It is never put back without a yes.
	Unclear bool `json:"unclear,omitempty"`
	// Files leave out git's own, unless a rule objected to them. Those that drew an
	// objection come first. More counts the ones beyond the 5,000 that are listed.
	Files []ChangedFile `json:"files"`
	More  int           `json:"more,omitempty"`
	// Findings are the objections: one for each rule, and each hook's reason.
	Findings []Finding `json:"findings,omitempty"`
	// Approval is set if the approvers were asked.
	Approval *Approval `json:"approval,omitempty"`
	// Reversed says why all that the call did was put back, if it was.
	Reversed string `json:"reversed,omitempty"`
	// Left is what should have been put back, and could not be.
	Left []LeftFile `json:"left,omitempty"`
	// Kept is a folder with the files that putting back replaced. In a tenant's session it is only the folder's name.
	Kept string `json:"kept,omitempty"`
}

// ChangedFile is one file, link or empty folder that changed.
type ChangedFile struct {
	// Path is relative to the workspace, with forward slashes. A byte that is not
	// UTF-8, or is a control character, is spelt \xNN.
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
	// From is the earlier path of a file that was renamed.
	From string `json:"from,omitempty"`
	// Diff is a unified diff with its header. In an event it has met the pre_context
	// hooks. It is empty for a file that is Hidden or Uncovered, for a change by write or
	// edit, whose arguments show it, and once an event's diffs have reached 32 KiB.
	Diff string `json:"diff,omitempty"`
	// Hidden says that the model may not read the file.
	Hidden bool `json:"hidden,omitempty"`
	// Uncovered says that no checkpoint holds the earlier content.
	Uncovered bool `json:"uncovered,omitempty"`

	// Unclear says that the person, or another session, may have made the change.
	Unclear bool `json:"unclear,omitempty"`

	// The rest is set only in a [WorkspaceChange].

	// Announced says that the call named the file among its effects, which were judged
	// before it ran. Any other change is judged as an observed write.
	Announced bool `json:"announced,omitempty"`
	// Harmless says that the built-in asks did not apply, as to a new repository's
	// configuration that runs no program.
	Harmless bool `json:"harmless,omitempty"`
	// Verdict is the gravest objection to the change, if there was one.
	Verdict Verdict `json:"verdict,omitempty"`
	// PutBack says that the file is as it was before the change.
	PutBack bool `json:"put_back,omitempty"`
	// Discarded says that the change destroyed work of the person's that no commit holds.
	Discarded bool `json:"discarded,omitempty"`
}

// ChangeKind is what happened to a file.
type ChangeKind string

// The kinds of change. Modified is also a change of mode alone.
const (
	Created  ChangeKind = "created"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
	Renamed  ChangeKind = "renamed"
)

// LeftFile is a file, a folder or a branch that was not restored.
type LeftFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// TurnUndo says that a person has taken back the latest turns. The model sees what it
// saw before their prompts. The journal keeps all, and no budget is refunded.
type TurnUndo struct {
	// Turns are their numbers, oldest first. There are none if only files were taken back.
	Turns []int `json:"turns,omitempty"`
	Restoration
}

// TurnRedo says that a person has brought back what the latest [TurnUndo] took.
type TurnRedo struct {
	Turns []int `json:"turns,omitempty"`
	Restoration
}

// Restoration is what an undo or a redo did to the workspace.
type Restoration struct {
	// Checkpoint is its number among the workspace's checkpoints, or 0 if no file changed.
	Checkpoint int64 `json:"checkpoint,omitempty"`
	// Files say what it did to each, with no diffs. More counts those beyond 5,000.
	Files []ChangedFile `json:"files,omitempty"`
	More  int           `json:"more,omitempty"`
	// Git says what it did to repositories, as in "moved main back to 1a2b3c4".
	Git []string `json:"git,omitempty"`
	// Left is what it could not restore, such as a file whose later edits do not merge.
	Left []LeftFile `json:"left,omitempty"`
	// Unclear names the files with changes that it left because the person may have made them.
	Unclear []string `json:"unclear,omitempty"`
	// Kept is a folder with the files that it replaced. In a tenant's session it is only the folder's name.
	Kept string `json:"kept,omitempty"`
}
