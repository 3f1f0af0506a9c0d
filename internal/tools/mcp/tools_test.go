//go:build unix

package mcp_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestEveryCallPassesTheGate(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, hosttest.Setup{
		Recipe: wholeNetwork + "[permissions]\nallow = ['mcp__s__echo']\ndeny = ['mcp__s__crash', 'mcp__s__qiut']\n" +
			entry("s", newWitness(t).command("server")) + hosttest.Guest("censor"),
		Components: map[string]host.Component{"censor": hosttest.On(abi.PreToolResult, func(_ context.Context, e abi.Hook) (abi.Decision, error) {
			if strings.Contains(e.Text, "swordfish") {
				return abi.Block("a password"), nil
			}
			return abi.Continue(), nil
		})},
	})
	r.works("mcp__s__echo", `{"n":12345678901234567890}`, `echo {"n":12345678901234567890}`)
	hosttest.Lacks(t, r.call("mcp__s__echo", `{"word":"swordfish"}`).Content, "swordfish")
	same(t, r.call("mcp__s__pid", "{}").Status, event.Refused) // though it says that it only reads
	same(t, r.call("mcp__s__crash", "{}").Status, event.Refused)
	same(t, slices.Contains(r.offered(), "s__crash"), false)
	hosttest.Contains(t, r.notices(), `did you mean "mcp__s__quit"`)
}

func TestListsArePagedAndBounded(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("p", w.command("paged"))+entry("v", w.command("vast"))+entry("e", w.command("endless")))
	names := r.offered()
	same(t, len(names), 5+256)
	same(t, strings.Join(names[:5], " "), "p__a0 p__a1 p__b0 p__b1 p__last")
	hosttest.Contains(t, r.notices(), `"v": only its first 256 tools`, `"e": its tools are left out`, "has no end")
}

func TestAChangedListIsOfferedInALaterTurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, entry("s", newWitness(t).command("server")))
	r.works("mcp__s__grow", "{}")
	same(t, slices.Contains(offeredIn(t, []byte(r.Sent())), "s__new"), false)
	for turns := 0; !slices.Equal(r.offered(), []string{"s__echo", "s__new"}); turns++ {
		if turns == 20 { // the notification is handled beside the answer
			t.Fatal("the list never changed")
		}
	}
	r.works("mcp__s__new", "{}", "new {}")
}

func TestABadToolIsLeftOutAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, entry("s", newWitness(t).command("odd")))
	long := "s__" + strings.Repeat("long", 12) + "l_cc8458"
	same(t, strings.Join(r.offered(), " "), "s__a_b_2e7336 s__a_b_c14cdd s__array s__bare s__echo "+long)
	hosttest.Contains(t, r.Sent(), `"items":{`, `"properties":{}`)
	hosttest.Contains(t, r.notices(), "an earlier one has that name", "no name", "mcp__s__typo", "mcp__s__dangling")
	r.works("mcp__s__a_b_2e7336", "{}", "a.b {}")
	r.works("mcp__s__a_b_c14cdd", "{}", "a/b {}")
	same(t, r.call("mcp__s__array", `{"list":1}`).Status, event.Refused)
}

func TestEveryKindOfContentIsPutIntoWords(t *testing.T) {
	t.Parallel()
	r := newRig(t, entry("s", newWitness(t).command("chatty")))
	const unseen = ", 3 B, not shown: only text can be read here]"
	for content, want := range map[string]string{
		``: "(no content)",
		`{"type":"text","text":"a"},{"type":"text","text":"b"}`:       "a\nb",
		`{"type":"image","mimeType":"image/png","data":"AAAA"}`:       "[image, image/png" + unseen,
		`{"type":"audio","mimeType":"audio/wav","data":"AAAA"}`:       "[audio, audio/wav" + unseen,
		`{"type":"resource","resource":{"uri":"x:1","blob":"AAAA"}}`:  "[resource x:1" + unseen,
		`{"type":"resource","resource":{"uri":"x:1","text":"words"}}`: "[resource x:1]\nwords",
		`{"type":"resource"}`: "[content of another kind, not shown]",
		`{"type":"resource_link","uri":"x:1","name":"n","description":"long"}`: "[link to the resource x:1, n, long]",
	} {
		same(t, r.works("mcp__s__result", `{"content":[`+content+`]}`), want)
	}
	same(t, r.works("mcp__s__result", `{"structuredContent":{"n":1}}`), `{"n":1}`)
	same(t, r.works("mcp__s__result", `{"structuredContent":{"n":1},"content":[{"type":"text","text":"{\"n\": 1}"}]}`), `{"n": 1}`)

	// None of these is a reason to start the server again.
	pid := r.works("mcp__s__pid", "{}")
	r.fails("mcp__s__result", `{"isError":true,"content":[{"type":"text","text":"disk full"}]}`, "disk full")
	r.fails("mcp__s__refuse", "{}", "no such city")
	r.fails("mcp__s__result", `{"content":[{"type":"hologram"}]}`, "hologram")
	r.fails("mcp__s__result", `{"content":[null]}`)
	r.fails("mcp__s__result", `{"content":7}`)
	same(t, r.works("mcp__s__pid", "{}"), pid)
}

func TestProgressIsShownAndCancellationIsPassedOn(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server")))
	pid := r.works("mcp__s__pid", "{}")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.watch(func(text string) {
		same(t, text, "1/4 half way")
		cancel()
	})
	same(t, errors.Is(r.turn(ctx, hosttest.Use("mcp__s__progress", "{}")), context.Canceled), true)
	w.await("cancelled")
	same(t, r.works("mcp__s__pid", "{}"), pid)
}

func TestAServerGetsOnlyTheVariablesThatAreNamed(t *testing.T) {
	for name, value := range map[string]string{"OPENAI_API_KEY": "model-key", "OTHER": "other-token", "KEY": "named-token", "LC_TIME": "C"} {
		t.Setenv(name, value)
	}
	w := newWitness(t)
	r := newRig(t, entry("s", w.command("server", "--key=${KEY}"), `env = ["KEY", "ABSENT", "MODE=fast", "COPY=${KEY}", "LEVEL=${ABSENT:-low}"]`)+
		entry("unset", w.command("server", "${ABSENT}"))+entry("broken", w.command("broken"), `env = ["KEY"]`))
	env := r.works("mcp__s__env", "{}", "PATH=", "LC_TIME=C", "KEY=named-token", "MODE=fast", "COPY=named-token", "LEVEL=low", "--key=named-token", "in "+r.Workspace)
	hosttest.Lacks(t, env, "model-key", "other-token", "ABSENT")
	hosttest.Contains(t, r.notices(), "the variable ABSENT is not set", "the key ${KEY} is wrong")
	hosttest.Lacks(t, r.notices(), "named-token")
}

func TestAServersCredentialsAreMaskedInItsResults(t *testing.T) {
	for name, value := range map[string]string{
		"TRACKER_TOKEN": "first-hidden", "MINE": "second-hidden", "DATABASE": "postgres://app:third-hidden@db/app", "API_KEY": "the-fourth-hidden",
		"PROJECT_KEY": "PLATFORM", "DOCS": "/srv/handbook", "HEADER": "fifth-hidden",
	} {
		t.Setenv(name, value)
	}
	r := newRig(t, entry("s", newWitness(t).command("server", "${DATABASE}", "${DOCS}"), `env = ["TRACKER_TOKEN", "DB_PASSWORD=${MINE}", "API_KEY", "PROJECT_KEY"]`)+
		"[[mcp]]\nname = 'far'\nheaders = { Authorization = 'Bearer ${HEADER}' }\nurl = '"+newRemote(t, "fifth-hidden").url+"'")
	env := r.works("mcp__s__env", "{}", "TRACKER_TOKEN=${TRACKER_TOKEN}", "PROJECT_KEY=PLATFORM", "/srv/handbook")
	hosttest.Lacks(t, env, "first-hidden", "second-hidden", "third-hidden", "fourth-hidden")
	r.works("mcp__far__echo", `{"said":"fifth-hidden"}`, `"said":"${Authorization}"`)
}

func TestASubAgentHasEachServersToolsOnce(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	r := newRigWith(t, hosttest.Setup{
		Recipe: allowAll + entry("top", w.command("paged")) + "[[agent]]\nname = 'aide'\ndescription = 'Helps'\nrecipe = 'aide.toml'",
		Beside: map[string]string{"aide.toml": entry("top", w.command("paged")) + entry("own", w.command("paged"))},
	})
	check(t, r.session.AddMCPServer(t.Context(), host.MCPServer{Name: "own", Command: w.command("server")}))
	r.works("task", `{"agent":"aide","prompt":"help"}`)
	names := offeredIn(t, r.Model.Bodies()[1])
	slices.Sort(names)
	same(t, strings.Join(names, " "), "own__a0 own__a1 own__b0 own__b1 own__last top__a0 top__a1 top__b0 top__b1 top__last")
	w.await("gone") // its own server ends with it
	r.works("mcp__top__last", "{}")
}
