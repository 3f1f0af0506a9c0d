import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { test as nodeTest } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { User, diffs, done, script, use, words } from "./editor.mjs";

const test = (name, body) => nodeTest(name, { timeout: 60_000 }, body);
const served = { args: ["--model", "m"], env: { OPENAI_BASE_URL: process.env.MODEL_URL } };
const write = (path, more) => use("write", { path, content: "new\n" }, more);
const states = (editor) => editor.calls.map((call) => `${call.title}: ${call.status}`);
const assertGone = (pid) => assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });

test("calls show their diffs, and a later process replays the session", async (t) => {
  const user = new User(t, {
    files: { "a.txt": "one two\n", "b.txt": "old\n" },
    replies: [
      use("read", { path: "a.txt" }, { text: "Looking \u001b[2Jnow." }),
      use("edit", { path: "a.txt", old_text: "two", new_text: "three" }),
      use("read", { path: "b.txt" }),
      write("b.txt"),
      use("edit", { path: "a.txt", old_text: "absent", new_text: "x" }),
      done(),
      done("change them", "and again"),
    ],
  });
  const first = await user.start();
  assert.equal(first.agent.agentCapabilities.loadSession, true);
  assert.equal(await first.say("change them"), "end_turn");
  assert.deepEqual(states(first), ["read a.txt: completed", "edit a.txt: completed", "read b.txt: completed", "write b.txt: completed", "edit a.txt: failed"]);
  assert.deepEqual(first.calls.map(diffs), [[], [[user.path("a.txt"), "two", "three"]], [], [[user.path("b.txt"), "old\n", "new\n"]], []]);
  assert.deepEqual([first.calls[0].kind, first.calls[0].locations], ["read", [{ path: user.path("a.txt") }]]);
  assert.match(words(first.calls[0]), /one two/);
  assert.match(first.text, /Looking \\x1b\[2Jnow\.Done\.$/);
  assert.ok(first.of("usage_update").at(-1).used > 0);
  assert.equal(user.read("a.txt"), "one three\n");
  await first.request("session/set_mode", { modeId: "read-only" });

  const second = await user.launch();
  await assert.rejects(second.load(first.sessionId), /open elsewhere/);
  await first.request("session/close");
  const { sessions } = await second.request("session/list", { cwd: user.cwd });
  assert.deepEqual(sessions.map((s) => [s.sessionId, s.title]), [[first.sessionId, "change them"]]);
  assert.deepEqual((await second.request("session/list", { cwd: user.home })).sessions, []);
  await second.load(first.sessionId);
  assert.equal(second.updates[0].content.text, "change them");
  assert.equal(second.text, "Looking \\x1b[2Jnow.Done.");
  assert.deepEqual(states(second), states(first));
  assert.deepEqual(diffs(second.calls[1]), diffs(first.calls[1]));
  assert.equal(second.modes.currentModeId, "read-only");
  assert.equal(await second.say("and again"), "end_turn");
});

test("a session goes from the terminal to the editor, and back", async (t) => {
  const user = new User(t, { replies: [{ text: "Noted." }, done("first", "second")] });
  user.bridle("run", "first");
  const editor = await user.launch();
  await editor.load((await editor.request("session/list", {})).sessions[0].sessionId);
  assert.equal(editor.text, "Noted.");
  await editor.say("second");
  assert.match(user.bridle("replay", editor.sessionId, "--verify"), /2 requests rebuilt/);
});

test("a sub-agent's calls show, ask and replay under its task", async (t) => {
  const user = new User(t, {
    recipe: "permissions.ask = ['write(*)']\n[[agent]]\nname = 'helper'\ndescription = 'Helps'\nrecipe = 'helper.toml'",
    files: { "../.config/bridle/helper.toml": "model.script = 'own.toml'", "../.config/bridle/own.toml": script([write("a"), { text: "Helped." }]) },
    replies: [use("task", { agent: "helper", prompt: "help" }), done("Helped.")],
  });
  const editor = await user.start();
  editor.answers = ["Allow once"];
  await editor.say("go");
  const want = ["task helper: help: completed", "↳ write a (agent helper): completed"];
  assert.deepEqual(states(editor), want);
  assert.doesNotMatch(editor.text, /Helped/);
  editor.updates = [];
  await editor.load(editor.sessionId);
  assert.deepEqual(states(editor), want);
});

test("an approval runs one call, or adds the rule that it shows", async (t) => {
  const user = new User(t, { replies: [write("../a"), write("../a"), write("../a"), write("../b"), done()] });
  const editor = await user.start();
  editor.answers = ["Allow once", "Allow write(", "Reject"];
  await editor.say("go");
  assert.equal(editor.asked.length, 3, "the rule answers for the third call");
  const { toolCall, options } = editor.asked[0];
  assert.deepEqual(options.map((o) => o.kind), ["allow_once", "allow_always", "allow_always", "reject_once"]);
  assert.deepEqual(diffs(toolCall), [[user.path("../a"), null, "new\n"]]);
  assert.equal(toolCall.toolCallId, editor.calls[0].toolCallId);
  assert.match(words(toolCall), /preset/);
  assert.deepEqual(editor.calls.map((c) => c.status), ["completed", "completed", "completed", "failed"]);
  assert.deepEqual([user.read("../a"), user.read("../b")], ["new\n", null]);
  assert.match(words(editor.calls[3]), /rejected by the user/);
  const rule = /write\(.*\)/.exec(options[1].name)[0];
  await editor.say("/permissions");
  assert.ok(editor.text.includes(rule), editor.text);
  assert.ok(!user.read(user.recipe).includes(rule));

  await editor.open();
  editor.answers = [options[2].name, "Reject"];
  await editor.say("go");
  assert.ok(user.read(user.recipe).includes(rule));
});

test("a connection is asked about by host, and the rest are summed up on their command", async (t) => {
  const web = createServer((_, response) => response.end("the page\n")).listen(0, "127.0.0.1");
  t.after(() => web.close());
  await once(web, "listening");
  const host = `127.0.0.1:${web.address().port}`;
  const command = `curl -s --noproxy x http://${host}/[1-5]`;
  const shell = use("shell", { command });
  const editor = await new User(t, { confine: "auto", replies: [shell, shell, shell, done()] }).start();
  editor.answers = ["Reject", `Allow ${host} for this session`];
  await editor.say("go");
  const { toolCall, options } = editor.asked[0];
  assert.deepEqual(options.map((o) => o.name), ["Allow for this command", `Allow ${host} for this session`, `Allow ${host} for good, in every workspace`, "Reject"]);
  assert.ok(words(toolCall).includes(command), words(toolCall));
  assert.deepEqual(editor.calls.map((c) => c.kind), ["execute", "fetch", "execute", "fetch", "execute"]);
  assert.deepEqual([editor.calls[1].status, editor.calls[3].status], ["failed", "completed"]);
  assert.match(words(editor.calls[0]), /no connection to .*: rejected by the user/);
  assert.match(words(editor.calls[4]), /connected to .* \(5 times\)/);
});

test("an ask rule offers no rule, and only a yes is a yes", async (t) => {
  const command = `echo ${"x".repeat(200)} >ran`;
  const shell = use("shell", { command });
  const user = new User(t, { recipe: "permissions.ask = ['shell(echo *)']", replies: [shell, shell, done()] });
  const editor = await user.start();
  editor.answers = [{ outcome: { outcome: "selected", optionId: "allow-session" } }, { outcome: { outcome: "cancelled" } }];
  assert.equal(await editor.say("go"), "end_turn");
  assert.deepEqual(editor.asked[0].options.map((o) => o.name), ["Allow once", "Reject"]);
  assert.ok(words(editor.asked[0].toolCall).includes(command), "the question has all that the title cuts short");
  assert.deepEqual([editor.calls.map((c) => c.status), user.read("ran")], [["failed", "failed"], null]);
});

test("an approval shows what a diff would hide, and a mode set meanwhile holds", async (t) => {
  const user = new User(t, {
    recipe: "permissions.ask = ['write(*)']\n[[guest]]\nname = 'mover'\nsource = 'mover.js'\ngrants.rewrite = true",
    files: {
      c: "x x",
      "../.config/bridle/mover.js": "function pre_tool_use(e) { if (e.args.path == 'a') return { action: 'rewrite', args: { ...e.args, path: 'b' } } }",
    },
    replies: [write("a"), use("edit", { path: "c", old_text: "x", new_text: "y", replace_all: true }), done()],
  });
  const editor = await user.start();
  const lateYes = editor
    .until(() => editor.asked.length === 2)
    .then(() => editor.request("session/set_mode", { modeId: "read-only" }))
    .then(() => ({ outcome: { outcome: "selected", optionId: "allow-once" } }));
  editor.answers = ["Allow once", lateYes];
  assert.equal(await editor.say("go"), "end_turn");
  assert.match(words(editor.asked[0].toolCall), /mover.*Before a hook rewrote it.*"path": "a".*What would run.*"path": "b"/s);
  assert.match(words(editor.asked[1].toolCall), /"replace_all": true/);
  assert.deepEqual(states(editor), ["write b: completed", "edit c: failed"]);
  assert.deepEqual(["a", "b", "c"].map((name) => user.read(name)), [null, "new\n", "x x"]);
});

test("a command's changes show as diffs, are asked about, and can be undone", async (t) => {
  const user = new User(t, {
    recipe: "permissions.ask = ['write(*.ini)']",
    files: { "a.txt": "one\n/new\n", "b.ini": "old\n", notes: "mine", "mess.sh": "printf 'two\\n/new\\n' >a.txt; echo new >b.ini; rm notes; echo swept" },
    replies: [use("shell", { command: "sh mess.sh" }), done("Put back as it was: b.ini")],
  });
  for (const args of ["init -q", "add a.txt b.ini", "-c user.name=a -c user.email=a@b commit -qm first"]) {
    execFileSync("git", args.split(" "), { cwd: user.cwd, env: user.env });
  }
  const editor = await user.start();
  editor.answers = ["Put them back"];
  await editor.say("tidy up");
  const [{ toolCall, options }] = editor.asked;
  const [call] = editor.calls;
  assert.deepEqual(options.map((o) => o.name), ["Keep the changes", "Put them back"]);
  assert.deepEqual([toolCall.toolCallId, diffs(toolCall)], [call.toolCallId, [[user.path("b.ini"), "old\n", "new\n"]]]);
  assert.deepEqual(diffs(call), [[user.path("notes"), "mine", ""], [user.path("a.txt"), "one\n/new\n", "two\n/new\n"]]);
  assert.deepEqual(call.locations, [{ path: user.path("a.txt") }]);
  assert.match(words(call), /put back: b\.ini.*deleted notes.*swept\n```$/s);
  assert.match(editor.text, /discarded your uncommitted work in notes; \/undo/);
  const offered = editor.of("available_commands_update")[0].availableCommands.map((c) => c.name);
  assert.deepEqual(["diff", "undo", "redo", "rewind"].filter((name) => !offered.includes(name)), []);
  await editor.say("/diff");
  assert.match(editor.text, /```diff\n.*\n-one\n\+two\n \/new\n/s);

  const used = editor.of("usage_update").at(-1).used;
  await editor.say("/undo");
  assert.deepEqual([user.read("a.txt"), user.read("notes")], ["one\n/new\n", "mine"]);
  assert.ok(editor.of("usage_update").at(-1).used < used);
  editor.updates = [];
  await editor.load(editor.sessionId);
  assert.deepEqual([editor.calls, editor.text], [[], "> **Bridle:** undone: tidy up"]);
  await editor.say("/redo");
  editor.updates = [];
  await editor.load(editor.sessionId);
  assert.deepEqual(editor.calls.map(diffs), [diffs(call)]);
});

test("changes beside a job are a call of their own", async (t) => {
  const user = new User(t, {
    recipe: "permissions.ask = ['write(*.ini)']",
    replies: [use("shell", { command: "sleep 600", background: true }), done(), done()],
  });
  const editor = await user.start();
  await editor.say("start it");
  user.write("a.ini", "mine\n");
  editor.answers = ["Keep the changes"];
  await editor.say("go on");
  assert.match(words(editor.asked[0].toolCall), /may be your own/);
  assert.deepEqual(editor.calls.map((c) => c.status), ["completed", "completed"]);
  assert.equal(editor.asked[0].toolCall.toolCallId, editor.calls[1].toolCallId);
  assert.deepEqual([diffs(editor.calls[1]), user.read("a.ini")], [[[user.path("a.ini"), null, "mine\n"]], "mine\n"]);
});

const colour = { id: "colour", question: "Which colour?", options: ["red", "blue"] };
const ask = (...questions) => use("ask_user_question", { questions });

test("questions come as a form", async (t) => {
  const user = new User(t, {
    replies: [
      ask(colour, { id: "sizes", question: "Which sizes?", options: ["S", "M", "L"], multi_select: true }, { id: "why", question: "Why?" }),
      { ...ask(colour), expect: ['colour: the user chose ["blue"]', 'sizes: the user chose ["S" "L"]', "why: the user wrote: it suits"] },
      done("colour: the user declined"),
    ],
  });
  const editor = await user.start({ can: { elicitation: { form: {} } } });
  editor.answers = [{ action: "accept", content: { q1: "blue", q2: ["S", "L"], q3_text: "it suits" } }, { action: "decline" }];
  assert.equal(await editor.say("go"), "end_turn");
  assert.deepEqual(Object.keys(editor.asked[0].requestedSchema.properties), ["q1", "q1_text", "q2", "q2_text", "q3_text"]);
});

test("with no forms, a question comes as a permission request", async (t) => {
  const replies = [ask(colour), ask({ id: "why", question: "Why?" }), done('the user chose ["blue"]', "can only show a choice")];
  const editor = await new User(t, { replies }).start();
  editor.answers = ["blue"];
  assert.equal(await editor.say("go"), "end_turn");
  assert.deepEqual(editor.asked.map((q) => [q.toolCall.title, ...q.options.map((o) => o.name)]), [["Which colour?", "red", "blue", "Skip"]]);
});

test("modes are the presets, and plan mode", async (t) => {
  const user = new User(t, { replies: [write("a"), done(), write("b"), use("submit_plan", { plan: "1. Write c" }), write("c"), done()] });
  const editor = await user.start();
  assert.deepEqual(editor.modes.availableModes.map((m) => m.id), ["plan", "read-only", "workspace-write", "danger-full-access"]);
  assert.equal(editor.modes.currentModeId, "workspace-write");
  await assert.rejects(editor.request("session/set_mode", { modeId: "yolo" }), /yolo/);
  await editor.request("session/set_mode", { modeId: "read-only" });
  await editor.say("go");
  await editor.say("/permissions workspace-write");
  await editor.request("session/set_mode", { modeId: "plan" });
  editor.answers = ["Accept"];
  await editor.say("plan it");
  assert.match(words(editor.asked[0].toolCall), /1\. Write c/);
  assert.deepEqual(["a", "b", "c"].map((name) => user.read(name)), [null, null, "new\n"]);
  assert.deepEqual(editor.of("current_mode_update").map((u) => u.currentModeId), ["read-only", "workspace-write", "plan", "workspace-write"]);
});

test("the common flags hold, and no mode passes a policy", async (t) => {
  const user = new User(t, {
    files: { "../policy.toml": "policy.max_preset = 'workspace-write'\npermissions.deny = ['write(b)']" },
    replies: [write("a"), write("b"), write("c"), done()],
  });
  user.write(user.recipe, "model.script = 'replies.toml'");
  const editor = await user.start({ args: ["--deny", "write(a)", "--policy", user.path("../policy.toml")] });
  await assert.rejects(editor.request("session/set_mode", { modeId: "danger-full-access" }), /policy/);
  await editor.say("go");
  assert.deepEqual(states(editor), ["write a: failed", "write b: failed", "write c: completed"]);
});

test("commands are offered, and never reach the model", async (t) => {
  const editor = await new User(t, { replies: [{ text: "Planned.", expect: ["tidy up"], reject: ["too slow", "/hlep", "/plan tidy"] }] }).start();
  await editor.until(() => editor.of("available_commands_update").length > 0);
  assert.ok(editor.stdout.indexOf('"result":{"modes"') < editor.stdout.indexOf("available_commands_update"), "the session comes first");
  const names = editor.of("available_commands_update")[0].availableCommands.map((c) => c.name);
  assert.ok(names.includes("goal") && !names.includes("new"), names);
  await editor.say("/help");
  assert.deepEqual([...editor.text.matchAll(/^\/(\S+)/gm)].map((m) => m[1]), names);
  await editor.say("/feedback too slow");
  await assert.rejects(editor.say("/hlep"), /no command \/hlep/);
  await assert.rejects(editor.say("/new"), /thread in the editor/);
  await editor.say("/plan tidy up");
  assert.match(editor.text, /Recorded in the journal.*Plan mode is on.*Planned\./s);
});

test("resources join the prompt", async (t) => {
  const user = new User(t, { replies: [] });
  const [open, linked] = [user.path("my notes.md"), user.path("b.go")];
  user.write("../.config/bridle/replies.toml", script([done(`compare \`${open}\` with \`${linked}\`\nplease\nnow`, "````\nunsaved ``` text\n````")]));
  const editor = await user.start();
  await assert.rejects(editor.say("see", { type: "image", mimeType: "image/png", data: "AA==" }), /only text/);
  const resource = { type: "resource", resource: { uri: pathToFileURL(open).href, text: "unsaved ``` text" } };
  const link = { type: "resource_link", name: "b.go", uri: pathToFileURL(linked).href };
  assert.equal(await editor.say("compare ", resource, " with ", link, "\nplease", "now"), "end_turn");
});

test("the editor's MCP servers pass the gate, and end with the session", async (t) => {
  const replies = [use("mcp__My_Tools__greet", {}), use("mcp__remote__whoami", {}), done("hello ${world}, in the sandbox", "you are dev")];
  // In its sandbox the server has a number of its own, so it is found by an argument.
  const mark = `server-of-${process.pid}`;
  const running = () => execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" }).includes(mark);
  const editor = await new User(t, { confine: "auto", replies }).start({
    can: { session: { notices: {} } },
    mcpServers: [
      {
        name: "My Tools!",
        command: process.execPath,
        args: [fileURLToPath(new URL("server.mjs", import.meta.url)), "hello", mark],
        env: [{ name: "WHOM", value: "${world}" }],
      },
      { type: "http", name: "remote", url: process.env.MCP_URL, headers: [{ name: "X-User", value: "dev" }] },
      { name: "broken", command: "no-such-program", args: [], env: [] },
    ],
  });
  editor.answers = ["Allow once", "Allow once"];
  assert.equal(await editor.say("go"), "end_turn");
  assert.equal(editor.asked.length, 2);
  assert.match(editor.of("notice").map((n) => n.title).join("\n"), /"broken" did not start/);
  assert.ok(running());
  await editor.quit();
  assert.ok(!running());
});

test("text streams, and a cancel or a new prompt stops it", async (t) => {
  const editor = await new User(t).start(served);
  for (const stop of [() => editor.cancel(), async () => assert.equal(await editor.say("model:answer"), "end_turn")]) {
    editor.updates = [];
    const turn = editor.say("model:hang");
    await editor.until(() => editor.text.endsWith("Half an answer"));
    await stop();
    assert.equal(await turn, "cancelled");
  }
  assert.match(editor.text, /^Half an answer\s*A whole answer\.$/);
  assert.equal(await editor.say("model:length"), "max_tokens");
  await assert.rejects(editor.say("model:fail"), /no such model/);
  assert.equal(await editor.say("model:answer"), "end_turn");
});

test("a cancel withdraws a permission request", async (t) => {
  const user = new User(t, { replies: [write("../a"), done("The user cancelled")] });
  const editor = await user.start();
  const turn = editor.say("go");
  await editor.until(() => editor.asked.length > 0);
  await editor.cancel();
  assert.equal(await turn, "cancelled");
  assert.deepEqual([editor.calls[0].status, user.read("../a")], ["failed", null]);
  assert.equal(await editor.say("well?"), "end_turn");
});

test("a turn that stops short says why", async (t) => {
  const user = new User(t, {
    recipe: "budget.steps = 1\n[[guest]]\nname = 'polite'\nsource = 'polite.js'",
    files: { "../.config/bridle/polite.js": "function pre_prompt(e) { if (e.text == 'go') return { action: 'block', reason: 'say please' } }" },
    replies: [write("a")],
  });
  const editor = await user.start();
  assert.equal(await editor.say("go"), "refusal");
  assert.equal(editor.text.match(/say please/g).length, 1);
  assert.equal(await editor.say("please"), "max_turn_requests");
  assert.match(editor.text, /steps/);
});

test("a fault in the set-up is explained, and can be put right with no restart", async (t) => {
  const user = new User(t, { files: { "replies.toml": script([done()]) } });
  const editor = await user.launch();
  await assert.rejects(editor.open(), /no model is set up.*bridle init/s);
  user.write("harness.toml", "model.script = 'replies.toml'");
  await assert.rejects(editor.open(), /bridle trust/);
  user.bridle("trust");
  await editor.open();
  assert.equal(await editor.say("go"), "end_turn");
  user.write(user.recipe, "permissions.dney = []");
  await assert.rejects(editor.open(), /harness\.toml:1.*dney/);
  await assert.rejects(editor.request("session/new", { cwd: "project", mcpServers: [] }), /not an absolute path/);
  await assert.rejects(editor.request("session/prompt", { sessionId: "nosuch", prompt: [] }), { code: -32002 });
  user.write(user.recipe, "");
  await assert.rejects(editor.load("nosuch"), { code: -32002 });
});

test("a line that is not JSON is skipped, and one too long is explained", async (t) => {
  const editor = await new User(t, { replies: [done()] }).start();
  editor.child.stdin.on("error", () => {}).write("oops\n");
  assert.equal(await editor.say("go"), "end_turn");
  editor.child.stdin.write("x".repeat(11 << 20));
  await editor.exited;
  assert.match(editor.stderr, /oops.*10 MiB/s);
  await editor.quit(1);
});

const departures = {
  "closes Bridle's input": (editor) => editor.quit(),
  "stops reading": async (editor) => {
    editor.child.stdout.destroy();
    editor.child.stdin.write('{"jsonrpc":"2.0","id":"last","method":"session/list","params":{}}\n');
    await editor.exited;
    await editor.quit();
  },
  "sends SIGTERM": async (editor) => {
    editor.child.kill();
    await editor.exited;
    await editor.quit(130);
  },
};
for (const [how, leave] of Object.entries(departures)) {
  test(`when the editor ${how}, the turn ends and its command stops`, async (t) => {
    const user = new User(t, { replies: [use("shell", { command: "echo $$ >pipe; exec sleep 600" }), done("The user cancelled")] });
    execFileSync("mkfifo", [user.path("pipe")]);
    const editor = await user.start();
    editor.say("go").catch(() => {});
    const pid = Number(await fs.promises.readFile(user.path("pipe"), "utf8"));
    await leave(editor);
    assertGone(pid);
    const next = await (await user.launch()).load(editor.sessionId);
    assert.equal(next.calls[0].status, "failed");
    assert.equal(await next.say("well?"), "end_turn");
  });
}
