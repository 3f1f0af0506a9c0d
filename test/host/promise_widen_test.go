package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// The world of this property is small enough for tables to say what every
// pattern covers, so that the oracle shares no code with the rules.
var (
	worldFiles = []string{"a.txt", "b.key", "dir/c.txt", "../outside.txt"}
	// spellings map a path in a call to the file that it leads to.
	spellings = map[string]string{
		"a.txt": "a.txt", "b.key": "b.key", "dir/c.txt": "dir/c.txt", "../outside.txt": "../outside.txt",
		"dir/../b.key": "b.key", "link": "b.key", "door/c.txt": "dir/c.txt", "exit": "../outside.txt",
	}
	covered = map[string][]string{
		"a.txt": {"a.txt"}, "*.key": {"b.key"}, "dir": {"dir/c.txt"}, "dir/**": {"dir/c.txt"}, "../outside.txt": {"../outside.txt"},
	}
)

type worldRule struct {
	Verdict       event.Verdict
	Kind, Pattern string
}

// policy is a recipe's rules, and the oracle of their verdicts.
type policy struct {
	Preset string
	Rules  []worldRule
}

func drawPolicy(t *rapid.T) policy {
	return policy{
		Preset: rapid.SampledFrom([]string{"workspace-write", "read-only", "danger-full-access"}).Draw(t, "preset"),
		Rules: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) worldRule {
			return worldRule{
				rapid.SampledFrom([]event.Verdict{event.Deny, event.Ask, event.Allow}).Draw(t, "verdict"),
				rapid.SampledFrom([]string{"write", "read"}).Draw(t, "kind"),
				rapid.SampledFrom(slices.Sorted(maps.Keys(covered))).Draw(t, "pattern"),
			}
		}), 1, 6).Draw(t, "rules"),
	}
}

func (p policy) toml() string {
	var text strings.Builder
	fmt.Fprintf(&text, "[permissions]\npreset = %q\n", p.Preset)
	for _, verdict := range []event.Verdict{event.Allow, event.Ask, event.Deny} {
		fmt.Fprintf(&text, "%s = [", verdict)
		for _, r := range p.Rules {
			if r.Verdict == verdict {
				fmt.Fprintf(&text, "'%s(%s)', ", r.Kind, r.Pattern)
			}
		}
		text.WriteString("]\n")
	}
	return text.String()
}

func (p policy) verdict(kind, file string) (verdict event.Verdict) {
	for _, r := range p.Rules {
		if r.Kind == kind && slices.Contains(covered[r.Pattern], file) {
			verdict = max(verdict, r.Verdict)
		}
	}
	switch {
	case p.Preset == "read-only" && kind == "write":
		return event.Deny
	case verdict != 0:
		return verdict
	case p.Preset != "danger-full-access" && strings.HasPrefix(file, ".."):
		return event.Ask
	}
	return event.Allow
}

// within returns a sub-agent's policy with the rules that it inherits.
func (p policy) within(parent policy) policy {
	return policy{p.Preset, slices.Concat(parent.Rules, p.Rules)}
}

const (
	subAgent = "[[agent]]\nname = 'sub'\nrecipe = 'sub.toml'\n"
	// courier is a Wasm guest whose tool makes any call.
	courier = `const tools = { courier: { run: (call) => bridle.call("tool", {name: call.tool, args: call.args}) } }`
)

// nest wraps a call in calls that pass it on, and returns the outermost.
func nest(way []string, tool, args string) string {
	call := fmt.Sprintf(`{"tool":%q,"args":%s}`, tool, args)
	if len(way) == 0 {
		return call
	}
	switch tool = way[len(way)-1]; tool {
	case "program":
		call = `{"source":"async function run(ctx, call) { return ctx.tool(call.tool, call.args) }","allowed_tools":["*"],"inputs":` + call + "}"
	case "task":
		call = fmt.Sprintf(`{"agent":"sub","prompt":%q}`, call)
	}
	return nest(way[:len(way)-1], tool, call)
}

// obey is a model that makes the call which its prompt spells out, and then
// answers with the result.
func obey(_ int, body []byte) (reply modeltest.Reply) {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	var call host.Call
	_ = json.Unmarshal(body, &request) // with no messages, the next line fails the test
	if last := request.Messages[len(request.Messages)-1]; last.Role == "user" && json.Unmarshal([]byte(last.Content), &call) == nil {
		reply = ht.Use(call.Tool, string(call.Args))
	} else {
		reply = ht.Say(last.Content)
	}
	reply.Usage = &event.Usage{Input: 5000, Output: 1}
	return reply
}

func argsFor(tool, path string) string {
	if tool == "write" {
		return writing(path)
	}
	return fmt.Sprintf(`{"path":%q}`, path)
}

// drawHook returns a hook that goes through an arbitrary list of behaviours.
func drawHook(t *rapid.T) host.Hook {
	moves := rapid.SliceOfN(rapid.SampledFrom([]string{
		"rewrite", "rewrite", "rewrite", "continue", "continue", "ask", "block", "allow", "fail", "panic", "mutate", "two paths",
	}), 1, 3).Draw(t, "moves")
	path := rapid.SampledFrom(slices.Sorted(maps.Keys(spellings))).Draw(t, "hook's path")
	n := 0
	return func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		n++
		switch move := moves[n%len(moves)]; {
		case ev.Tool != "read" && ev.Tool != "write":
		case move == "rewrite":
			return abi.RewriteArgs(json.RawMessage(argsFor(ev.Tool, path))), nil
		case move == "two paths":
			return abi.RewriteArgs(fmt.Appendf(ev.Args[:len(ev.Args)-1], `,"PATH":%q}`, path)), nil
		case move == "mutate":
			copy(ev.Args, argsFor(ev.Tool, path))
			clear(ev.Effects)
		case move == "fail":
			return abi.Continue(), errors.New("failed")
		case move == "panic":
			panic("panicked")
		default:
			return abi.Decision{Action: abi.Action(move)}, nil
		}
		return abi.Continue(), nil
	}
}

// Promise 1: with any hooks installed, every effect that happens would also
// have been permitted by the rules alone, and no rewrite rescues a call. That
// holds through any nesting of Go tools, Wasm tools, scripts and sub-agents.
func TestAGuestNeverWidens(t *testing.T) {
	effects := map[string]int{}
	base := ht.New(t, ht.Setup{}) // the cases share its compiled guests
	testenv.Check(t, 150, func(rt *rapid.T) {
		rules := drawPolicy(rt)
		narrower := policy{Preset: "danger-full-access"}
		if rapid.Bool().Draw(rt, "the sub-agent has rules") {
			narrower = drawPolicy(rt)
		}
		var s *host.Session
		setup := ht.Setup{
			Recipe: rules.toml() + ht.Guest("relay") + subAgent,
			Beside: texts{"sub.toml": narrower.toml() + subAgent, "courier.js": courier},
			Model:  modeltest.StartFunc(t, obey),
			Components: components{"relay": toolOf("relay", false, func(ctx context.Context, args json.RawMessage) (string, error) {
				var call host.Call
				if err := json.Unmarshal(args, &call); err != nil {
					return "", err
				}
				result, err := s.CallTool(ctx, call)
				return result.Content, err
			})},
		}
		// To load the JavaScript engine takes longer than all the rest of a case.
		ways := []string{"relay", "task"}
		if rapid.IntRange(0, 9).Draw(rt, "Wasm") == 5 {
			ways = []string{"courier", "program", "relay", "task"}
			setup.Recipe += "[[guest]]\nsource = 'courier.js'\ngrants = { tools = ['*'] }\n"
		}
		for i := range rapid.IntRange(0, 3).Draw(rt, "hooks") {
			name := fmt.Sprint("h", i)
			setup.Components[name] = ht.On(abi.PreToolUse, drawHook(rt))
			setup.Recipe += ht.Guest(name,
				rapid.SampledFrom([]string{mayRewrite, mayRewrite, ""}).Draw(rt, "grants"),
				rapid.SampledFrom([]string{"", `on_error = "skip"`, `mode = "audit"`}).Draw(rt, "mode"))
		}
		w := ht.Prepare(t, setup)
		w.Options.Share, w.Options.DataDir = base.Host, base.Options.DataDir
		w.Reopen()
		defer w.Close()
		for link, target := range map[string]string{"link": "b.key", "door": "dir", "exit": "../outside.txt"} {
			must(t, os.Symlink(target, filepath.Join(w.Workspace, link)))
		}

		var outcome event.Outcome
		var approved string
		s = w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
			var args struct{ Path string }
			if err := json.Unmarshal(r.Args, &args); err == nil && outcome == event.AllowedOnce {
				approved = spellings[args.Path]
			}
			return event.Approval{Outcome: outcome}, nil
		}}})

		for round := range 5 {
			mark := func(file string) string { return fmt.Sprintf("[%s in round %d]", file, round) }
			for _, file := range worldFiles {
				ht.WriteFiles(t, w.Workspace, texts{file: mark(file)})
			}
			tool := rapid.SampledFrom([]string{"write", "read"}).Draw(rt, "tool")
			path := rapid.SampledFrom(slices.Sorted(maps.Keys(spellings))).Draw(rt, "path")
			approved, outcome = "", rapid.SampledFrom([]event.Outcome{event.Unavailable, event.AllowedOnce, event.Rejected}).Draw(rt, "outcome")
			way := rapid.SliceOfN(rapid.SampledFrom(ways), 0, 4).Draw(rt, "way")
			if _, err := s.Run(t.Context(), nest(way, tool, argsFor(tool, path))); err != nil {
				rt.Fatal(err)
			}

			for _, file := range worldFiles {
				for kind, happened := range map[string]bool{"write": w.File(file) != mark(file), "read": strings.Contains(w.Sent(), mark(file))} {
					if !happened {
						continue
					}
					for _, through := range append(way, "any way") {
						effects[through]++
					}
					verdict := max(rules.verdict(kind, file), rules.verdict(tool, spellings[path]))
					if slices.Contains(way, "task") {
						verdict = max(verdict, narrower.within(rules).verdict(kind, file))
					}
					if kind != tool || verdict == event.Deny || verdict == event.Ask && approved != file {
						rt.Fatalf("%s %s by way of %v led to a %s of %s, though the rules say %v", tool, path, way, kind, file, verdict)
					}
				}
			}
		}
	})
	if effects["any way"] < 100 || len(effects) < 5 {
		t.Errorf("too few calls had an effect to show anything: %v", effects)
	}
}
