//! What a hook is told, and what it answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A moment at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Can rewrite or block the user's text.
    PrePrompt,
    /// Can rewrite a call's arguments, ask about the call or block it.
    PreToolUse,
    /// Can block a call before a person is asked about it.
    PermissionRequest,
    /// Can rewrite or withhold a result. It cannot undo the call.
    PreToolResult,
    /// Can rewrite or withhold any other text on its way to the model.
    PreContext,
    /// Can block a compaction, or rewrite the transcript into its summary.
    PreCompact,
    /// Can block, which sends the model back to work with the reason.
    PreTurnEnd,
    /// Can block the start of plan mode.
    PrePlan,
    /// Can block a person's change to the session: `source` says of what, and `text` to what.
    PreRunControl,
    /// Can block a new memory: `source` says who wrote the `text`.
    PreMemoryWrite,
    /// Observes the start of a session.
    SessionStart,
    /// Observes the end of a session.
    SessionEnd,
    /// Observes a request to the model.
    GenerateStart,
    /// Observes the model's reply.
    GenerateEnd,
    /// Observes a call that has run.
    PostToolUse,
    /// Observes a compaction.
    PostCompact,
    /// Observes the answer to a plan.
    PostPlan,
    /// Observes a memory that the model is given: `source` is its ID.
    MemoryRecall,
    /// Observes the end of a turn.
    TurnEnd,
}

/// One event. Fields that do not apply to it are empty.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Hook {
    /// Which event this is.
    pub event: Event,
    /// The session's working folder.
    #[serde(default)]
    pub cwd: String,
    /// Names the sub-agent whose session it is, if it is one.
    #[serde(default)]
    pub agent: String,
    /// Counts from 1.
    #[serde(default)]
    pub turn: u32,
    /// Counts from 1 in each turn.
    #[serde(default)]
    pub step: u32,
    /// The same in every event about one call.
    #[serde(default)]
    pub call_id: String,
    /// Who made the call, unless the model did.
    #[serde(default)]
    pub caller: String,
    /// The tool's name.
    #[serde(default)]
    pub tool: String,
    /// The arguments, valid under the tool's schema.
    #[serde(default)]
    pub args: Value,
    /// What the rules judged, so that no hook parses shell or paths.
    #[serde(default)]
    pub effects: Vec<Effect>,
    /// The hook has seen this call with other arguments. To rewrite them again blocks it.
    #[serde(default)]
    pub recheck: bool,
    /// The call has run, and `effects` are writes that it did not announce. What the hook
    /// blocks is put back. It may be asked again about some of them, each time from its state
    /// before the call. It cannot rewrite.
    #[serde(default)]
    pub observed: bool,
    /// The call's changes to the workspace can be undone.
    #[serde(default)]
    pub checkpointed: bool,
    /// The call's commands run in the OS sandbox.
    #[serde(default)]
    pub confined: bool,
    /// The call failed.
    #[serde(default)]
    pub is_error: bool,
    /// The prompt, result, context or answer.
    #[serde(default)]
    pub text: String,
    /// Where the text of [`Event::PreContext`] comes from, or what [`Event::PreRunControl`] changes.
    #[serde(default)]
    pub source: String,
    /// Why a person is asked, a turn ended or a session is compacted, or what became of a plan.
    #[serde(default)]
    pub reason: String,
}

impl Hook {
    /// Returns an event with empty fields, for a test to fill in.
    pub fn new(event: Event) -> Self {
        serde_json::from_value(serde_json::json!({ "event": event }))
            .expect("every other field has a default")
    }
}

/// One thing that a call would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Effect {
    /// Says which of the other fields are set.
    pub kind: EffectKind,
    /// Relative to the workspace, or absolute if it lies outside.
    pub path: String,
    /// One simple command, with its quoting removed.
    pub argv: Vec<String>,
    /// Indexes of the words in `argv` that cannot be known before the command runs.
    pub unknown: Vec<usize>,
    /// The HTTP method.
    pub method: String,
    /// The URL requested, or the address of a forwarded port.
    pub url: String,
    /// A command or an MCP server makes the request. The method `CONNECT` stands for a whole connection.
    pub process: bool,
}

/// A kind of effect. Each is also the name of a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectKind {
    /// Reads `path`.
    Read,
    /// Writes `path`.
    Write,
    /// Runs `argv`.
    Shell,
    /// Runs `argv` outside the OS sandbox. Comes with a `Shell` effect.
    Unconfined,
    /// Requests `url`.
    Http,
    /// Forwards the port of a job, which `url` names, to the machine's loopback.
    Port,
    /// A kind that is newer than this crate.
    #[default]
    #[serde(other)]
    Other,
}

/// What a hook wants done. There is no "allow".
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Raises no objection.
    Continue,
    /// Has a person approve the call.
    Ask {
        /// Shown to that person.
        reason: String,
    },
    /// Stops the action, or withholds the text.
    Block {
        /// Read by the model and by people. Say what might work instead.
        reason: String,
    },
    /// Replaces a call's arguments, given the rewrite grant. Must be idempotent.
    #[serde(rename = "rewrite")]
    RewriteArgs {
        /// All of the arguments.
        args: Value,
    },
    /// Replaces the event's text, given the rewrite grant.
    #[serde(rename = "rewrite")]
    RewriteText {
        /// The new text.
        text: String,
    },
}

impl Decision {
    /// Returns [`Decision::Ask`].
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::Ask {
            reason: reason.into(),
        }
    }

    /// Returns [`Decision::Block`].
    pub fn block(reason: impl Into<String>) -> Self {
        Self::Block {
            reason: reason.into(),
        }
    }
}
