// Types for a Bridle guest in JavaScript. Put this file beside the script, and
// start the script with:
//
//   /// <reference path="bridle.d.ts" />
//
// Check it with: tsc --checkJs --noEmit --strict --target es2022 --lib es2022 guest.js

declare namespace bridle {
  /** The guest's config table in the recipe. */
  const config: Readonly<Record<string, unknown>>;

  /** Makes one request to the host, and throws a {@link HostError} if it fails. All but "log" need a grant. */
  function call(op: "log", fields: { text: string }): null;
  function call(op: "state.get", fields: { key: string }): unknown;
  function call(op: "state.put", fields: { key: string; value: unknown }): null;
  function call(op: "clock"): Clock;
  function call(op: "env", fields: { name: string }): string;
  function call(op: "read", fields: { path: string }): string;
  function call(op: "list", fields: { path: string }): DirEntry[];
  function call(op: "http", fields: HTTPRequest): HTTPResponse;
  function call(op: "tool", fields: { name: string; args: object }): ToolResult;
  function call(op: "git.status"): GitStatus;
  function call(op: "tmux.location"): TmuxLocation;
  /** The user's latest message must name the id, as `@session:ID`. */
  function call(op: "session.read", fields: { id: string }): SessionSnapshot;
  /** Offers a text for a person to review, and returns its record's ID. */
  function call(op: "memory.propose", fields: { text: string }): string;

  interface HostError extends Error {
    code?: ErrorCode;
  }

  type ErrorCode = "not_found" | "refused";

  interface Clock {
    /** In RFC 3339 form, in the host's time zone. */
    time: string;
    unix_ms: number;
  }

  interface DirEntry {
    name: string;
    dir?: boolean;
  }

  interface HTTPRequest {
    method: string;
    url: string;
    headers?: Record<string, string>;
    body?: string;
  }

  interface HTTPResponse {
    status: number;
    /** Where the redirects led, if there were any. */
    url?: string;
    /** Names are in lower case. */
    headers: Record<string, string>;
    body: string;
    /** The body was longer than the host accepts. */
    truncated?: boolean;
  }

  interface GitStatus {
    /** Absent when HEAD is detached. */
    branch?: string;
    /** Absent before the first commit. */
    commit?: string;
    upstream?: string;
    ahead?: number;
    behind?: number;
    changes: GitChange[];
    /** There are more changes than the host lists. */
    truncated?: boolean;
  }

  /** One line of git status --short. */
  interface GitChange {
    status: string;
    path: string;
  }

  interface TmuxLocation {
    session: string;
    window: number;
    window_name: string;
    pane: number;
  }

  /** The end of what another session's model sees. */
  interface SessionSnapshot {
    id: string;
    messages: SessionMessage[];
    /** How many earlier messages did not fit. */
    omitted?: number;
  }

  interface SessionMessage {
    role: "user" | "assistant" | "tool" | "context";
    text: string;
  }

  /** A function with one of these names is a hook. Those from session_start on only observe. */
  type Event =
    | "pre_prompt" | "pre_tool_use" | "permission_request" | "pre_tool_result" | "pre_context"
    | "pre_compact" | "pre_turn_end" | "pre_plan" | "pre_run_control" | "pre_memory_write"
    | "session_start" | "session_end" | "generate_start" | "generate_end"
    | "post_tool_use" | "post_compact" | "post_plan" | "memory_recall" | "turn_end";

  /** What a hook is told. The host leaves out fields that are empty or do not apply. */
  interface Hook {
    event: Event;
    cwd?: string;
    /** Names the sub-agent whose session it is, if it is one. */
    agent?: string;
    turn?: number;
    step?: number;
    /** The prompt, result, context or answer. */
    text?: string;
    /** Where the text of pre_context comes from, what pre_run_control changes, who writes a memory, or which is recalled. */
    source?: string;
    /** Why a person is asked, a turn ended or a session is compacted, or what became of a plan. */
    reason?: string;
  }

  /** What a hook is told of an event about a tool call. */
  interface ToolHook extends Hook {
    call_id: string;
    /** Who made the call, unless the model did. */
    caller?: string;
    tool: string;
    args: Record<string, unknown>;
    /** What the rules judged, so that no hook parses shell or paths. */
    effects?: Effect[];
    /** The hook has seen this call with other arguments. To rewrite them again blocks it. */
    recheck?: boolean;
    /**
     * The call has run, and `effects` are writes that it did not announce. What the hook blocks is put back.
     * It may be asked again about some of them, each time from its state before the call. It cannot rewrite.
     */
    observed?: boolean;
    /** The call's changes to the workspace can be undone. */
    checkpointed?: boolean;
    /** The call's commands run in the OS sandbox. */
    confined?: boolean;
    is_error?: boolean;
  }

  type Effect =
    | { kind: "read" | "write"; path: string }
    | { kind: "shell" | "unconfined"; argv: string[]; /** Indexes of the words that the shell will expand. */ unknown?: number[] }
    | { kind: "http"; method: string; url: string; /** A command or an MCP server connects. CONNECT stands for a whole connection. */ process?: boolean }
    | { kind: "port"; url: string };

  /** There is no "allow". A rewrite needs the rewrite grant. */
  type Decision =
    | { action: "continue" }
    | { action: "ask" | "block"; reason: string }
    | { action: "rewrite"; args: object }
    | { action: "rewrite"; text: string };

  type Awaitable<T> = T | Promise<T>;

  /** A function named after its event. To return nothing continues. */
  type HookFunction<H extends Hook = Hook> = (hook: H) => Awaitable<Decision | void>;

  interface ContextRequest {
    /** The user's latest message. */
    query: string;
    /** The working folder, relative to the workspace. */
    folder?: string;
    /** The folders in which calls have read or written a file. */
    touched?: string[];
    turn?: number;
    step?: number;
  }

  interface Item {
    /** An item with an id and no text withdraws what the model has seen under that id. */
    id?: string;
    text: string;
    /** Between 0 and 1. */
    relevance: number;
  }

  /** Asks the provider again when its files, the touched folders or the model's view change, or before every step. */
  type Refresh = "change" | "step";

  /** The function named context. */
  type Provider = (request: ContextRequest) => Awaitable<Item[] | { items: Item[] } | void>;

  interface ToolResult {
    content: string;
    is_error?: boolean;
  }

  /** An entry of the object named tools. */
  interface Tool<Args extends object = object> {
    description?: string;
    /** The JSON Schema that the host checks the arguments against. */
    input_schema?: object;
    /** Returns a string, a {@link ToolResult}, or a value to show as JSON. What it throws is an error result. */
    run(args: Args): unknown;
  }

  /** A named part of the system text. */
  interface Section {
    name: string;
    text: string;
  }

  interface Grants {
    rewrite?: boolean;
    state?: boolean;
    clock?: boolean;
    prompt?: boolean;
    git?: boolean;
    tmux?: boolean;
    sessions?: boolean;
    memory?: boolean;
    read?: string[];
    http?: string[];
    tools?: string[];
    env?: string[];
  }

  /** The top-level names that mean something, beside those of hooks. */
  interface Script {
    context?: Provider;
    refresh?: Refresh;
    tools?: Record<string, Tool>;
    /** These join the system text, given the prompt grant. */
    sections?: Section[];
    /** Grants nothing. It lets the host explain a missing grant. */
    needs?: Grants;
  }
}

/** Writes to the guest's log. */
interface Console {
  log(...values: unknown[]): void;
  debug(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
}
declare var console: Console;
