//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

const (
	claude = "claude-code"
	codex  = "codex"
	secret = "s3cr3tPa55word"
	dsn    = "postgres://app:" + secret + "@db/app"
)

// governed is a user whose other agents obey a policy.
func governed(t *testing.T, policy string) user {
	u := newUser(t)
	u.write("policy.toml", policy)
	return u
}

func (u user) hookEvent(name, fields string) string {
	return fmt.Sprintf(`{"hook_event_name":%q,"session_id":"one","cwd":%q,%s}`, name, u.dir, fields)
}

func (u user) before(tool, input string) string {
	return u.hookEvent("PreToolUse", fmt.Sprintf(`"tool_name":%q,"tool_input":%s`, tool, input))
}

// judged gives an event to the hook. It must exit with status and say each of
// want, or say nothing if there is none.
func (u user) judged(flags, event string, status int, want ...string) string {
	u.Helper()
	var stdout, stderr bytes.Buffer
	cmd := u.command("bridle", strings.Fields("hook --policy policy.toml --as "+flags)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(event), &stdout, &stderr
	_ = cmd.Run() // the status says how it went
	said := stdout.String() + stderr.String()
	if cmd.ProcessState.ExitCode() != status || (status == 2) != (stderr.Len() > 0) || want == nil && said != "" || strings.Contains(said, `"allow"`) {
		u.Errorf("%s\ngot status %d, want %d\nstdout: %s\nstderr: %s", event, cmd.ProcessState.ExitCode(), status, &stdout, &stderr)
	}
	for _, text := range want {
		if !strings.Contains(said, text) {
			u.Errorf("%s\nthe answer lacks %s:\n%s", event, text, said)
		}
	}
	return said
}

func command(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"command":` + string(quoted) + `}`
}

func TestRulesBindOtherAgentsTools(t *testing.T) {
	u := governed(t, `policy.max_preset = "read-only"
[permissions]
deny = ["read(.env)", "write(vendor/**)", "http(*.example.net)", "mcp__db__*", "WebSearch", "shell(rm *)"]
ask = ["shell(git push *)"]`)
	u.write("harness.toml", `permissions.deny = ["shell(make clean)"]`)
	for _, c := range [][3]string{
		{"Bash", command("ls && rm x"), "shell(rm *)"},
		{"Bash", command("cat .env"), "read(.env)"},
		{"Bash", command("make clean"), "harness.toml:1"},
		{"Bash", `{"command":7}`, "bad arguments"},
		{"Read", `{"file_path":"` + u.dir + `/a/../.env"}`, "read(.env)"},
		{"Grep", `{"pattern":"x","path":".env","-i":true}`, "read(.env)"},
		{"Write", `{"file_path":"vendor/a","content":""}`, "write(vendor/**)"},
		{"Write", `{"file_path":"policy.toml","content":""}`, "the policy's files"},
		{"Edit", `{"file_path":"vendor/a","old_string":"","new_string":"b"}`, "write(vendor/**)"},
		{"MultiEdit", `{"file_path":"vendor/a","edits":[{"old_string":"a","new_string":"b"}]}`, "write(vendor/**)"},
		{"NotebookEdit", `{"notebook_path":"vendor/a.ipynb","edit_mode":"delete"}`, "write(vendor/**)"},
		{"WebFetch", `{"url":"https://a.example.net/","prompt":"p"}`, "http(*.example.net)"},
		{"mcp__db__query", `{}`, "mcp__db__*"},
		{"WebSearch", `{"query":"q"}`, "rule WebSearch"},
	} {
		u.judged(claude, u.before(c[0], c[1]), 2, c[2])
	}
	// No preset applies.
	u.judged(claude, u.before("Write", `{"file_path":"/elsewhere/a","content":"b"}`), 0)
	u.judged(claude, u.before("mcp__docs__find", `{}`), 0)
	u.judged(claude, u.before("Write", `{"file_path":".claude/settings.json","content":""}`), 0, `"ask"`)
	u.judged(claude, u.before("Bash", command("git push")), 0, `"permissionDecision":"ask"`, "policy.toml:4")
	if log := u.sh(0, "bridle log last", "session one of claude-code", "no preset", "left to Claude Code"); strings.Contains(log, "nobody") {
		t.Errorf("the log says that nobody was asked:\n%s", log)
	}
	u.sh(0, "bridle sessions", "claude-")
	u.write("own.toml", "model.script = 'replies.toml'\ncontext.instructions = false")
	u.write("replies.toml", "[[reply]]\ntext = 'Hi.'")
	u.sh(1, "bridle run --recipe own.toml --resume last hi", "a record of claude-code")
	u.sh(1, "bridle sessions fork last", "a record of claude-code")
	u.write("candidate.toml", `permissions.deny = ["write(/elsewhere/**)"]`)
	u.sh(0, "bridle policy backtest --policy candidate.toml", "write(/elsewhere/**)")
	u.sh(0, "bridle run --recipe own.toml hi")
	u.judged(claude, u.before("Bash", command("ls")), 0)
	u.write("replies.toml", "[[reply]]\ntext = 'Hi.'\n[[reply]]\ntext = 'Hi.'")
	u.sh(0, "bridle run --recipe own.toml --resume last again")

	u.judged(codex, u.before("Bash", command("git push")), 2, "cannot ask in Codex")
	patch := func(body string) string { return "*** Begin Patch\n*** Add File: ok\n+x\n" + body + "\n*** End Patch" }
	for _, body := range []string{
		"*** Add File: vendor/a\n+x", "  *** Delete File: vendor/a", "*** Update File: vendor/a\n@@\n-x\n+y",
		"*** Update File: a\n*** Move to: vendor/a\n@@\n x", "*** Update File: vendor/a\n*** Move to: a\n@@\n-x\n+y",
	} {
		u.judged(codex, u.before("apply_patch", command(patch(body))), 2, "write(vendor/**)")
	}
	u.judged(codex, u.before("apply_patch", command(patch("*** Update File: .env\n*** Move to: a\n@@\n x"))), 2, "read(.env)")
	u.judged(codex, u.before("apply_patch", command("nonsense")), 2, "names no file")
	plain := patch("*** Update File: a\n@@\n-$x\n+\\n")
	u.judged(codex, u.before("apply_patch", command(plain)), 0)
	for script, want := range map[string]string{
		"cd vendor && apply_patch <<'EOF'\n" + plain + "\nEOF":     "write(vendor/**)",
		"cd gone; apply_patch '" + plain + "'":                     "cannot be known",
		"ls; cd vendor && applypatch '" + plain + "'":              "write(vendor/**)",
		"(cd vendor && apply_patch <<'EOF'\n" + plain + "\nEOF\n)": "cannot be known",
		"cd $d && apply_patch <<'EOF'\n" + plain + "\nEOF":         "cannot be known",
		"cat p | apply_patch":                                      "cannot be known",
		"bash -lc 'apply_patch < p'":                               "cannot be known",
		"nice apply_patch < p":                                     "cannot be known",
	} {
		u.judged(codex, u.before("Bash", command(script)), 2, want)
	}
	u.judged(codex, u.before("Bash", command("apply_patch <<'EOF'\n"+plain+"\nEOF")), 0)
	u.judged(codex, u.before("Bash", command("grep -r apply_patch .")), 0)
	u.sh(0, "bridle replay last --verify")
}

const scripted = "[[guest]]\nsource = 'hook.js'\ngrants = { rewrite = true, state = true }\n"

func TestRewritesReachOtherAgentsOrBlock(t *testing.T) {
	u := governed(t, scripted)
	u.write("hook.js", `function pre_tool_use(e) { return {action: "rewrite", args: JSON.parse(JSON.stringify(e.args).replace("foo", "bar"))} }`)
	u.judged(claude, u.before("Bash", `{"command":"foo","description":"d","timeout":12345678901234567890}`), 0,
		`{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"command":"bar","description":"d","timeout":12345678901234567890}}}`)
	u.judged(claude, u.before("MultiEdit", `{"file_path":"a","edits":[{"old_string":"a","new_string":"b"},{"old_string":"c","new_string":"foo"}]}`), 0,
		`{"edits":[{"new_string":"b","old_string":"a"},{"new_string":"bar","old_string":"c"}],"file_path":"a"}`)
	u.judged(claude, u.before("Task", `{"foo":1}`), 0, `"updatedInput":{"bar":1}`)
	u.judged(claude, u.before("MultiEdit", `{"file_path":"foo","edits":[{"old_string":"a","new_string":"b"}]}`), 2, `change of "path"`)
	u.judged(codex, u.before("Bash", command("foo")), 2, "cannot take a rewritten call", `{"command":"bar"}`)
}

func TestSecretsStayOutOfOtherAgentsAndTheJournal(t *testing.T) {
	u := governed(t, "[[guest]]\nsource = 'builtin:secrets'\ngrants = { rewrite = true }")
	after := func(tool, input, response string) string {
		return u.hookEvent("PostToolUse", fmt.Sprintf(`"tool_name":%q,"tool_input":%s,"tool_response":%s`, tool, input, response))
	}
	read := after("Read", `{"file_path":"/a"}`, `{"type":"text","file":{"filePath":"/a","content":"`+dsn+`","numLines":1}}`)
	said := u.judged(claude, u.hookEvent("UserPromptSubmit", `"prompt":"use `+dsn+`"`), 2, "cannot take a rewritten prompt") +
		u.judged(claude, u.hookEvent("UserPromptSubmit", `"prompt":"connect"`), 0) +
		u.judged(claude, after("Bash", command("env"), `{"stdout":"fine","stderr":"`+dsn+`","interrupted":false}`), 0,
			`"updatedToolOutput":{"interrupted":false,"stderr":"postgres://app:`, `"stdout":"fine"`) +
		u.judged(claude, read, 0, `"content":"postgres://app:`, `"filePath":"/a","numLines":1},"type":"text"`) +
		u.judged(claude+" --oops", read, 2, `"content":"Blocked, because`) +
		u.judged(claude, u.hookEvent("PostToolUseFailure", `"tool_name":"Bash","tool_input":{"command":"x"},"error":"`+dsn+`"`), 2, "cannot replace") +
		u.judged(claude, after("Bash", command("ls"), `{"stdout":"a"}`), 0) +
		u.sh(0, "bridle log last --json", `"text":"connect"`, "postgres://app:") +
		u.judged(codex, after("Bash", command("env"), `"`+dsn+`"`), 2, "postgres://app:") +
		u.sh(0, "bridle log last --json", "postgres://app:")
	if strings.Contains(said, secret) {
		t.Errorf("the secret got out:\n%s", said)
	}
}

func TestHooksKeepStateAcrossProcesses(t *testing.T) {
	const workers, each = 4, 9 // enough events to pass a checkpoint
	u := governed(t, scripted)
	u.write("hook.js", `
function pre_tool_use(e) {
  const n = (bridle.call("state.get", {key: "n"}) || 0) + 1;
  bridle.call("state.put", {key: "n", value: n});
  if (e.args.command == "count") return {action: "block", reason: "call " + n + " of turn " + e.turn};
}
function pre_tool_result(e) { return {action: "block", reason: "after " + e.effects[0].argv} }
function pre_turn_end() { return {action: "block", reason: "not yet"} }`)
	u.judged(claude, u.hookEvent("UserPromptSubmit", `"prompt":"go"`), 0)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for range each {
				u.judged(claude, u.before("Bash", command("ls")), 0)
			}
		})
	}
	running.Wait()
	u.judged(claude, u.before("Bash", command("count")), 2, fmt.Sprintf("call %d of turn 1", workers*each+1))

	call := `"tool_name":"Bash","tool_use_id":"t1","tool_input":{"command":"pwd"}`
	u.judged(claude, u.hookEvent("PreToolUse", call), 0)
	u.judged(claude, u.hookEvent("PostToolUse", call+`,"tool_response":{"stdout":"/a/b","stderr":"c"}`), 0, `"stderr":"","stdout":"The call ran`, "after pwd")
	for range 3 {
		u.judged(claude, u.hookEvent("Stop", `"stop_hook_active":true`), 2, "not yet")
	}
	u.judged(claude, u.hookEvent("Stop", `"stop_hook_active":true`), 0, "Unfinished")
	u.sh(0, "bridle replay last --verify && bridle log last --json", "session/checkpoint")
	u.judged(codex, u.before("Bash", command("count")), 2, "call 1 ")
}

func TestEveryFailureOfTheHookBlocks(t *testing.T) {
	u, home := governed(t, ""), t.TempDir()
	u.env = append(u.env, "BRIDLE_HOME="+home)
	ht.ShareCompiled(t, home)
	ls := u.before("Bash", command("ls"))
	u.judged(claude, ls, 0)
	for _, input := range []string{"", "[]", "null", ls + ls, ls[:len(ls)-1], u.before("Bash", "null"), u.hookEvent("Pre", `"a":1`), strings.Replace(ls, u.dir, u.dir+"/gone", 1)} {
		u.judged(claude, input, 2, "could not judge")
	}
	for _, flags := range []string{"pi", claude + " --oops", claude + " extra", claude + " -C gone", claude + " --policy gone.toml"} {
		u.judged(flags, ls, 2, "could not judge")
		u.judged(flags, u.hookEvent("Stop", `"stop_hook_active":false`), 2, "could not judge")
		u.judged(flags, u.hookEvent("Stop", `"stop_hook_active":true`), 0, "systemMessage")
	}

	u.judged("pi", u.before("Task", `{"hook_event_name":"Stop","stop_hook_active":true}`), 2, "could not judge")

	id := regexp.MustCompile(`claude-\w+`).FindString(u.sh(0, "bridle sessions"))
	held := flock.New(filepath.Join(home, "journal", "locks", id+".lock"))
	u.check(held.Lock())
	defer held.Close()
	u.judged(claude+" --timeout 100ms", ls, 2, "no answer within 100ms")

	cmd := u.command("bridle", "hook", "--as", claude)
	stdin, err := cmd.StdinPipe()
	u.check(err)
	u.check(cmd.Start())
	_, err = stdin.Write([]byte(ls + strings.Repeat(" ", 1<<20))) // returns once the command is reading
	u.check(err)
	u.check(stdin.Close())
	u.check(cmd.Process.Signal(syscall.SIGTERM))
	u.exits(cmd, 2)

	u.check(os.WriteFile(filepath.Join(home, "journal", "journal.db"), bytes.Repeat([]byte("junk"), 4096), 0o600))
	for _, part := range []string{"-wal", "-shm"} {
		u.check(os.RemoveAll(filepath.Join(home, "journal", "journal.db"+part)))
	}
	u.judged(codex, ls, 2, "the journal is damaged")
}

func TestTheManualsPolicyInOtherAgents(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/other-agents.md")
	if err != nil {
		t.Fatal(err)
	}
	u := governed(t, string(regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(manual)[1]))
	u.sh(0, string(regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(manual)[1]),
		"policy.model_endpoints", "budget.steps", "policy.max_preset", "deny read(.env)", "guest secrets: pre_context", "cannot ask in Codex")
	if out := u.sh(0, "bridle check --as claude-code --policy policy.toml --json"); strings.Contains(out, "git push") {
		t.Errorf("Claude Code can ask:\n%s", out)
	}
	u.sh(2, "bridle check --as pi", "claude-code or codex")

	// The settings work from any folder.
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	u.check(json.Unmarshal([]byte(u.sh(0, "bridle hook --as codex --policy policy.toml --deny 'shell(rm *)' --print-settings 2>/dev/null")), &settings))
	for text, want := range map[string]string{"cat .env": "read(.env)", "rm x": "shell(rm *)"} {
		u.write("event.json", u.before("Bash", command(text)))
		u.sh(2, "(cd / && "+settings.Hooks["PreToolUse"][0].Hooks[0].Command+") < event.json", want)
	}
}

func TestTheDefaultGuardsComeWithARecipe(t *testing.T) {
	u := governed(t, "")
	reset := u.before("Bash", command("git reset --hard"))
	u.judged(claude, reset, 0)
	u.write("harness.toml", "")
	u.judged(claude, reset, 0, "shell-guard")
}
