package host_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const writeAsText = `<tool_call>{"name": "write", "arguments": {"path": "made", "content": "new"}}</tool_call>`

// replays checks that the journal rebuilds every request that the server got.
func replays(t *testing.T, w *ht.World, s *host.Session) {
	t.Helper()
	var rebuilt [][]byte
	for _, request := range w.Replay(s.ID()) {
		body, err := io.ReadAll(request.Body())
		must(t, err)
		rebuilt = append(rebuilt, body)
	}
	equal(t, "whether the replay matches", slices.EqualFunc(rebuilt, w.Model.Bodies(), bytes.Equal), true)
}

func TestACallThatCameAsTextGoesToTheGate(t *testing.T) {
	for _, api := range []string{"chat", "responses"} {
		denied := "<function=read>\n<parameter=path>\nlocked\n</parameter>\n</function>"
		w := ht.New(t, ht.Setup{
			Recipe: fmt.Sprintf("api = %q\n[permissions]\ndeny = ['read(locked)']", api), Files: texts{"locked": "the secret"},
			Replies: replies{ht.Say("<think>hm</think>\nFirst this.\n" + writeAsText), ht.Say(denied), ht.Say("Done."), ht.Say("Yes.")},
		})
		var streamed string
		s := w.Session(host.SessionOptions{OnText: func(delta string) { streamed += delta }})
		result, err := s.Run(t.Context(), "go")
		must(t, err)
		equal(t, "the file", w.File("made"), "new")
		equal(t, "calls and refusals", [2]int{result.Calls, result.Refused}, [2]int{2, 1})
		equal(t, "what streamed", streamed, "First this.\nDone.")
		history, err := json.Marshal(denied)
		must(t, err)
		ht.Contains(t, w.Sent(), `First this.\n<tool_call>{\"name\": \"write\"`, strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(history)), "<tool_response>")
		ht.Lacks(t, w.Sent(), "the secret", "call_id")

		// Another model gets the same past in the API's own form.
		_, err = s.Command(t.Context(), "/model other")
		must(t, err)
		_, err = s.Run(t.Context(), "sure?")
		must(t, err)
		ht.Contains(t, w.Sent(), "call_id")
		ht.Lacks(t, w.Sent(), "<tool_call>", "<tool_response>")
		replays(t, w, s)
	}
}

func TestTextThatOnlyShowsACallIsAnAnswer(t *testing.T) {
	readIt := ht.Say(`<tool_call>{"name": "read", "arguments": {"path": "log"}}</tool_call>`)
	for name, script := range map[string]replies{
		"in code":      {ht.Say("So:\n```\n" + writeAsText + "\n```")},
		"in reasoning": {ht.Say("<think>\n" + writeAsText + "\n</think>No need.")},
		"in a result":  {readIt, ht.Say("The log says:\n" + writeAsText)},
	} {
		w := ht.New(t, ht.Setup{Files: texts{"log": strings.Replace(writeAsText, ", ", ",\n", 2)}, Replies: script})
		w.Run("go")
		equal(t, "the file, with a call "+name, w.File("made"), "")
	}
	w := ht.New(t, ht.Setup{Replies: replies{ht.Say("Its last line is:\n" + writeAsText)}})
	w.Run("How does this log end?\n\n" + writeAsText)
	equal(t, "the file, with a call in the prompt", w.File("made"), "")
}

func TestAnUnusableReplyIsSentBack(t *testing.T) {
	look := ht.Use("glob", `{"pattern":"*"}`)
	for advice, script := range map[string]replies{
		"not valid JSON":        {ht.Say(writeAsText[:40])},
		"text follows":          {ht.Say(writeAsText + "\nIt is made.")},
		"no tool":               {ht.Say(strings.Replace(writeAsText, "write", "wirte", 1))},
		"in smaller parts":      {{Text: writeAsText, Finish: "length"}},
		"Your reply was empty":  {{Reasoning: "hm"}},
		"made the earlier ones": {look, ht.Say(writeAsText)},
	} {
		bad := script[len(script)-1]
		w := ht.New(t, ht.Setup{Replies: append(script, bad, look, bad, ht.Say("Done."), bad, bad, bad)})
		s := w.Run("go")
		ht.Contains(t, w.Sent(), advice)
		result, err := s.Run(t.Context(), "again")
		equal(t, advice+": the reason", result.Reason, event.Unfinished)
		ht.Contains(t, fmt.Sprint(err), "after 3 tries")
		equal(t, advice+": the file", w.File("made"), "")
	}
}

func TestAModelThatTalksOnAfterACallIsStoppedThere(t *testing.T) {
	const stop = `"stop":["</tool_call>"]`
	talksOn, quotes := writeAsText+"\nPlease wait.", "So:\n```\n"+writeAsText+"\n```"
	for _, test := range []struct{ second, third, file string }{{talksOn, "Done.", "new"}, {quotes, quotes, ""}} {
		w := ht.New(t, ht.Setup{Model: modeltest.StartFunc(t, func(n int, body []byte) modeltest.Reply {
			text := []string{talksOn, test.second, test.third}[n]
			if bytes.Contains(body, []byte(stop)) {
				text, _, _ = strings.Cut(text, "</tool_call>")
			}
			return ht.Say(text)
		})})
		s := w.Session(host.SessionOptions{})
		result, err := s.Run(t.Context(), "go")
		must(t, err)
		equal(t, "the answer", result.Text, test.third)
		equal(t, "the file", w.File("made"), test.file)
		ht.Lacks(t, w.Sent(), stop)
		replays(t, w, s)
	}
}

func TestAReplyThatIsCutOffLeavesTheTurnUnfinished(t *testing.T) {
	write := ht.Use("write", `{"path":"made","content":"new"}`).Calls
	for _, test := range []struct {
		reply modeltest.Reply
		want  string
	}{
		{modeltest.Reply{Text: "Half", Finish: "length"}, "agent.toml, or the server's own limit"},
		{modeltest.Reply{Text: "<think>Half", Finish: "model_context_window_exceeded"}, "token limit"},
		{modeltest.Reply{Text: "Half", Finish: "content_filter: RECITATION"}, "content filter"},
		{modeltest.Reply{Text: writeAsText, Finish: "content_filter"}, "content filter"},
		{modeltest.Reply{Calls: write, Finish: "SAFETY"}, "content filter"},
	} {
		w := ht.New(t, ht.Setup{Replies: replies{test.reply}})
		result, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
		equal(t, "the reason", result.Reason, event.Unfinished)
		ht.Contains(t, fmt.Sprint(err), test.want)
		equal(t, "the file", w.File("made"), "")
	}
}

func TestASubAgentsCutOffAnswerIsAnError(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[agent]]\nname = 'aide'\ndescription = 'Helps'\nrecipe = 'aide.toml'", Beside: texts{"aide.toml": ""},
		Replies: replies{ht.Use("task", `{"agent":"aide","prompt":"go"}`), {Text: "Half", Finish: "length"}, ht.Say("It failed.")},
	})
	result := ht.All[event.ToolResult](w, w.Run("go"))[0]
	equal(t, "whether it is an error", result.IsError, true)
	ht.Contains(t, result.Content, "did not finish", "token limit", "Half")
}

func TestFailedStreamsSpendTheBudget(t *testing.T) {
	for api, body := range map[string]string{
		"chat":      `{"choices":[{"finish_reason":"error"}],"usage":{"prompt_tokens":900,"completion_tokens":100}}`,
		"responses": `{"type":"response.failed","response":{"error":{"message":"oops"},"usage":{"input_tokens":900,"output_tokens":100}}}`,
	} {
		w := ht.New(t, ht.Setup{
			Recipe:  fmt.Sprintf("api = %q\nprice = { input = 1000, output = 1000 }\n[budget]\ntokens = 1500", api),
			Replies: slices.Repeat(replies{{Body: "data: " + body + "\n\n"}}, 2),
		})
		result, _ := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
		equal(t, "the reason", result.Reason, event.OutOfBudget)
		equal(t, "the usage", result.Usage, event.Usage{Input: 1800, Output: 200, CostUSD: 2})
	}

	w := ht.New(t, ht.Setup{Recipe: "retries = 0", Replies: replies{{Text: "Half", Finish: "error"}}})
	result, _ := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
	if u := result.Usage; result.Reason != event.Failed || !u.Estimated || u.Input == 0 || u.Output == 0 {
		t.Errorf("with no usage from the server, got %+v", result)
	}
}

func TestAServerThatCutsPromptsSetsTheWindow(t *testing.T) {
	const window = 4096
	for _, lines := range []int{250, 1500} {
		var cut, steps int
		model := modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
			reply := ht.Say("Done.")
			switch {
			case len(body)/4 > window:
				cut++
				reply = ht.Use("write", `{"path":"made","content":"from a cut prompt"}`)
			case bytes.Contains(body, []byte("Summarise the conversation")):
				reply = ht.Say("The gist.")
			case steps%7 < 6:
				reply = ht.Use("read", `{"path":"long"}`)
				fallthrough
			default:
				steps++
			}
			reply.Usage = &event.Usage{Input: min(len(body)/4, window), Output: 10}
			return reply
		})
		w := ht.New(t, ht.Setup{Model: model, Files: texts{"long": strings.Repeat("some plain words on a line\n", lines)}})
		id := w.Run("go").ID()
		w.Reopen()
		s, err := w.Resume(t.Context(), id, host.SessionOptions{})
		must(t, err)
		_, err = s.Run(t.Context(), "again")
		must(t, err)
		equal(t, "prompts that were cut", cut, 1)
		equal(t, "the file", w.File("made"), "")
		equal(t, "the windows", fmt.Sprint(ht.All[event.SurfaceWindow](w, s)), "[{4096 true}]")
		equal(t, "what the cut prompt used", ht.All[event.RequestLoss](w, s)[0].Usage.Input, window)
		replays(t, w, s)
	}
}

func TestAPromptThatCannotFitIsNotAnswered(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: replies{{Text: "A guess.", Usage: &event.Usage{Input: 4096, Output: 3}}}})
	result, err := w.Session(host.SessionOptions{}).Run(t.Context(), strings.Repeat("many different words ", 2000))
	equal(t, "the reason and the answer", string(result.Reason)+result.Text, "failed")
	ht.Contains(t, fmt.Sprint(err), "read only 4096 tokens", "raise the server's context size")
}

func TestASummaryMustBeWhole(t *testing.T) {
	long := ht.Say(strings.Repeat("many different words ", 3000))
	for name, summary := range map[string]modeltest.Reply{
		"filtered":    {Text: "The wrong", Finish: "content_filter"},
		"a text call": ht.Say("The wrong\n" + writeAsText),
		"a cut one":   {Text: "The wrong", Usage: &event.Usage{Input: 4096, Output: 3}},
	} {
		w := ht.New(t, ht.Setup{Replies: replies{long, summary, ht.Say("<think>The wrong</think>The gist.")}})
		s := w.Run("go")
		equal(t, name+": whether it failed", s.Compact(t.Context()) != nil, name == "filtered")
		ht.Lacks(t, w.Journal(s), "The wrong")
		equal(t, "the file", w.File("made"), "")
	}
}

func TestAnErrorNamesWhatToFix(t *testing.T) {
	t.Setenv("MY_KEY", "some-key")
	for _, test := range []struct {
		recipe string
		status int
		want   string
	}{
		{"api_key_env = 'MY_KEY'", http.StatusUnauthorized, "check the key in MY_KEY"},
		{"api_key_env = 'MY_KEY'", http.StatusPaymentRequired, "MY_KEY"},
		{"headers = { authorization = 'Bearer ${MY_KEY}' }", http.StatusForbidden, "agent.toml:5, which read MY_KEY"},
		{"", http.StatusUnauthorized, "api_key_env, beside base_url at RECIPE:4"},
		{"", http.StatusNotFound, "name at RECIPE:3, and that base_url at RECIPE:4"},
	} {
		w := ht.New(t, ht.Setup{Recipe: test.recipe, Replies: replies{{Status: test.status}}})
		_, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
		ht.Contains(t, fmt.Sprint(err), strings.ReplaceAll(test.want, "RECIPE", w.Options.Recipe))
		ht.Lacks(t, fmt.Sprint(err), "OPENAI", "{")
	}
}
