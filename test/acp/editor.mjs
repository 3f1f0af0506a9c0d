// A small editor on the official client, and a user for it to work for. acp_test.go sets the environment.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import path from "node:path";
import { Readable, Writable } from "node:stream";

const acp = await import(createRequire(path.join(process.env.ACP_CLIENT, "package.json")).resolve("@agentclientprotocol/sdk"));

// Bridle starts as the manual tells Zed to start it.
const manual = fs.readFileSync(new URL("../../docs/reference/editors.md", import.meta.url), "utf8");
const settings = JSON.parse(/```json\n(.*?)```/s.exec(manual)[1]).agent_servers.Bridle;

function toml(value) {
  if (Array.isArray(value)) return `[${value.map(toml).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, inner]) => `${key} = ${toml(inner)}`).join(", ")}}`;
}

/** A scripted reply that makes one call. */
export const use = (tool, args, more) => ({ call: [{ tool, args }], ...more });
/** A scripted reply that fails unless the model was sent each of expect. */
export const done = (...expect) => ({ text: "Done.", expect });
/** A model's script. */
export const script = (replies) => `reply = ${toml(replies)}\n`;

/** A user has a home, with a recipe in it, and a workspace. */
export class User {
  constructor(t, { replies, recipe = "", files = {}, confine = "external" } = {}) {
    this.t = t;
    this.home = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "home")));
    this.cwd = path.join(this.home, "project");
    this.recipe = path.join(this.home, ".config/bridle/harness.toml");
    fs.mkdirSync(this.cwd);
    this.write(this.recipe, `${replies ? "model.script = 'replies.toml'\n" : ""}shell.confine = '${confine}'\n${recipe}\n`);
    if (replies) this.write("../.config/bridle/replies.toml", script(replies));
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  path(name) {
    return path.resolve(this.cwd, name);
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
  }

  /** The file's text, or null if there is no such file. */
  read(name) {
    return fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), "utf8") : null;
  }

  /** Runs bridle as in a terminal, and returns its output. */
  bridle(...args) {
    return execFileSync("bridle", args, { cwd: this.cwd, env: this.env, stdio: "pipe", encoding: "utf8" });
  }

  get env() {
    return { PATH: process.env.PATH, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME, HOME: this.home };
  }

  /** Starts an editor with no session. */
  async launch({ args = [], env = {}, can = {} } = {}) {
    const child = spawn(settings.command, [...settings.args, ...args], {
      cwd: "/",
      env: { ...this.env, ...settings.env, ...env },
    });
    const editor = new Editor(child, this.cwd);
    this.t.after(() => editor.quit());
    editor.agent = await editor.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: can });
    return editor;
  }

  /** Starts an editor with a new session. */
  async start({ mcpServers = [], ...options } = {}) {
    const editor = await this.launch(options);
    await editor.open(mcpServers);
    return editor;
  }
}

class Editor extends EventEmitter {
  updates = [];
  /** The permission requests and forms so far. */
  asked = [];
  /** The answers to give them, in order: the start of an option's name, or a response. With none left, they stay open. */
  answers = [];
  stdout = "";
  stderr = "";
  #methods = new Map();

  constructor(child, cwd) {
    super();
    Object.assign(this, { child, cwd, exited: once(child, "close") });
    child.stderr.on("data", (data) => (this.stderr += data));
    const input = Readable.toWeb(child.stdout.setEncoding("utf8"));
    const heard = new TransformStream({
      transform: (text, next) => {
        this.stdout += text;
        next.enqueue(Buffer.from(text));
      },
    });
    const output = Writable.toWeb(child.stdin).getWriter();
    const said = new WritableStream({
      write: (bytes) => {
        const { id, method } = JSON.parse(Buffer.from(bytes));
        if (method) this.#methods.set(id, method);
        return output.write(bytes);
      },
    });
    this.connection = acp
      .client({ name: "test" })
      .onNotification("session/update", ({ params }) => this.#note(this.updates, params.update))
      .onRequest("session/request_permission", ({ params }) => this.#answer(params))
      .onRequest("elicitation/create", ({ params }) => this.#answer(params))
      .connect(acp.ndJsonStream(said, input.pipeThrough(heard)));
  }

  #note(list, item) {
    list.push(item);
    this.emit("news");
  }

  #answer(request) {
    this.#note(this.asked, request);
    const answer = this.answers.shift() ?? new Promise(() => {});
    if (typeof answer !== "string") return answer;
    return { outcome: { outcome: "selected", optionId: request.options.find((o) => o.name.startsWith(answer)).optionId } };
  }

  async request(method, params) {
    const response = await this.connection.agent.request(method, { ...(this.sessionId && { sessionId: this.sessionId }), ...params });
    await new Promise(setImmediate); // The client may still be handling the updates that came before.
    return response;
  }

  async open(mcpServers = []) {
    this.sessionId = undefined;
    return Object.assign(this, await this.request("session/new", { cwd: this.cwd, mcpServers }));
  }

  async load(sessionId) {
    this.sessionId = sessionId;
    return Object.assign(this, await this.request("session/load", { cwd: this.cwd, mcpServers: [] }));
  }

  /** Sends a prompt, and returns its stop reason. */
  async say(...blocks) {
    const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
    return (await this.request("session/prompt", { prompt })).stopReason;
  }

  cancel() {
    return this.connection.agent.notify("session/cancel", { sessionId: this.sessionId });
  }

  async until(holds) {
    while (!holds()) await once(this, "news");
  }

  of(kind) {
    return this.updates.filter((update) => update.sessionUpdate === kind);
  }

  /** All that the agent has said. */
  get text() {
    return this.of("agent_message_chunk").map((chunk) => chunk.content.text).join("");
  }

  /** The calls as they now stand. */
  get calls() {
    const calls = new Map();
    for (const update of this.updates.filter((u) => u.sessionUpdate.startsWith("tool_call"))) {
      assert.equal(calls.has(update.toolCallId), update.sessionUpdate === "tool_call_update", "a call is announced once, and first");
      calls.set(update.toolCallId, { ...calls.get(update.toolCallId), ...update });
    }
    return [...calls.values()];
  }

  /** Closes Bridle's input, and checks that it leaves quietly, having printed nothing but the protocol. */
  async quit(status = 0) {
    if (this.left) return;
    this.left = true;
    this.child.stdin.end();
    assert.deepEqual(await this.exited, [status, null], this.stderr);
    for (const line of this.stdout.split("\n").slice(0, -1)) {
      const { jsonrpc, id, method, params, result } = JSON.parse(line);
      assert.equal(jsonrpc, "2.0");
      const kind = result ? "Response" : id === undefined ? "Notification" : "Request";
      const entry = { method: method ?? this.#methods.get(id), kind, value: result ?? params };
      if (entry.value) fs.appendFileSync(process.env.ACP_TRANSCRIPT, JSON.stringify(entry) + "\n");
    }
  }
}

/** The text under a call. */
export const words = (call) => call.content.map((part) => part.content?.text ?? "").join("\n");
/** The diffs under a call. */
export const diffs = (call) => (call.content ?? []).filter((part) => part.type === "diff").map((d) => [d.path, d.oldText ?? null, d.newText]);
