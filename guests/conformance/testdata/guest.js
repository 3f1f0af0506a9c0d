/// <reference path="../../sdk/js/bridle.d.ts" />
// The conformance guest in JavaScript.

const { greeting = "hello ", ...others } = bridle.config;
for (const key of Object.keys(others)) throw new Error(`config: unknown key "${key}"`);

const refresh = "change";
const sections = [{ name: "style", text: "Be brief." }];
const needs = { rewrite: true, read: ["*.md"] };

/** @type {bridle.HookFunction} */
function pre_prompt(event) {
  return { action: "rewrite", text: greeting + (event.text ?? "") };
}

/** @type {bridle.HookFunction<bridle.ToolHook>} */
async function pre_tool_use(e) {
  switch (e.tool) {
    case "ask":
      return { action: "ask", reason: "sure?" };
    case "block": {
      const [shell, write] = e.effects ?? [];
      if (shell.kind !== "shell" || write.kind !== "write") return;
      const words = `${shell.argv.join("+")} ${shell.argv[shell.unknown?.[0] ?? 0]}`;
      return { action: "block", reason: `${e.caller} ${e.call_id} ${e.cwd} ${e.turn}.${e.step} ${e.recheck} ${words} ${write.path}` };
    }
    case "exits": {
      const exits = (e.effects ?? []).flatMap((effect) => {
        if (effect.kind === "port") return [`port ${effect.url}`];
        return effect.kind === "http" && effect.process ? [`process ${effect.url}`] : [];
      });
      return { action: "ask", reason: exits.join(", ") };
    }
    case "flags":
      return { action: "ask", reason: `${e.observed ?? false} ${e.checkpointed ?? false} ${e.confined ?? false}` };
    case "rewrite":
      return { action: "rewrite", args: { was: e.args } };
    case "fail":
      throw new Error("out of order");
    case "crash":
      throw "on fire";
  }
}

/** @type {bridle.Provider} */
function context({ query, folder, touched = [] }) {
  return touched.map((name) => ({ id: `${folder}/${name}`, text: query, relevance: 0.5 }));
}

/** @type {Record<string, () => string>} */
const requests = {
  log() {
    console.log("noted");
    return "logged";
  },
  "state.get": () => String(bridle.call("state.get", { key: "n" }) ?? 0),
  "state.put"() {
    bridle.call("state.put", { key: "n", value: 7 });
    bridle.call("state.put", { key: "old", value: null });
    return "stored";
  },
  clock() {
    const { time, unix_ms } = bridle.call("clock");
    return `${time} ${unix_ms}`;
  },
  "git.status"() {
    const { branch, ahead, changes } = bridle.call("git.status");
    return `${branch} ${ahead} ${changes[0].status} ${changes[0].path}`;
  },
  "tmux.location"() {
    const at = bridle.call("tmux.location");
    return `${at.session} ${at.window} ${at.window_name} ${at.pane}`;
  },
  "session.read"() {
    const { id, omitted, messages } = bridle.call("session.read", { id: "ab" });
    return `${id} ${omitted} ${messages[0].role} ${messages[0].text}`;
  },
  "memory.propose": () => bridle.call("memory.propose", { text: "use tabs" }),
  env: () => bridle.call("env", { name: "NAME" }),
  read: () => bridle.call("read", { path: "a.md" }),
  list: () => bridle.call("list", { path: "." }).map(({ name, dir = false }) => `${name}:${dir} `).join(""),
  http() {
    const r = bridle.call("http", { method: "POST", url: "https://example.com/", headers: { a: "b" }, body: "ping" });
    return `${r.status} ${r.headers.c} ${r.body} ${r.truncated}`;
  },
  tool() {
    const { content, is_error } = bridle.call("tool", { name: "grep", args: { pattern: "x" } });
    return `${content} ${is_error}`;
  },
};

let calls = 0;

/** @type {Record<string, bridle.Tool<{op: string}>>} */
const tools = {
  count: { run: () => String(++calls) },
  ask: {
    description: "Ask the host.",
    input_schema: { type: "object" },
    run({ op }) {
      try {
        return requests[op]();
      } catch (thrown) {
        const { code, message } = /** @type {bridle.HostError} */ (thrown);
        return code ? code.replace("_", " ") : { content: message, is_error: true };
      }
    },
  },
};
