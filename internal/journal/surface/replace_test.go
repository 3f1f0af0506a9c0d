package surface

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// afterACall returns a surface whose latest message, event 5, is a result that
// has not been sent. The server counted 500 tokens in the request before it.
func afterACall(t *testing.T) *Surface {
	t.Helper()
	s := &Surface{NewEncoder: RealEncoder}
	for i, data := range []event.Data{
		event.RequestHeader{Encoding: Encoding, Model: "m", Sections: []abi.Section{{Text: "sys"}}, Tools: []abi.ToolSpec{{Name: "t"}}},
		event.UserMessage{Text: "go"},
		event.RequestStart{Bytes: 2000},
		event.AssistantMessage{Calls: []event.Call{{ID: "c", Tool: "t", Arguments: "{}"}}, Usage: event.Usage{Input: 500}},
		event.ToolResult{ID: "c", Tool: "t", Content: "one\n[user]\n" + strings.Repeat("word ", 40)},
	} {
		s.Apply(event.Event{Seq: int64(i + 1), Data: data})
		if _, sent := data.(event.RequestStart); sent {
			if _, err := s.Request(); err != nil {
				t.Fatal(err)
			}
		}
	}
	return s
}

func TestAReplaceThatDoesNotFitTheSurfaceChangesNothing(t *testing.T) {
	for name, r := range map[string]event.SurfaceReplace{
		"stale":        {Generation: 1, Cause: event.Compacted, Hides: []int64{2}},
		"not there":    {Cause: event.Compacted, Hides: []int64{2, 3}},
		"out of order": {Cause: event.Compacted, Hides: []int64{5, 4}},
		"empty":        {Cause: event.Compacted},
		"no contents":  {Cause: event.Pruned, Hides: []int64{5}},
	} {
		s := afterACall(t)
		if s.Apply(event.Event{Seq: 6, Data: r}); s.Generation() != 0 || len(s.Entries()) != 3 {
			t.Errorf("%s: the surface is now %+v", name, s.Entries())
		}
	}
}

func TestASpillKeepsTheEncodingAndTheServersCount(t *testing.T) {
	s := afterACall(t)
	s.Apply(event.Event{Seq: 6, Data: event.SurfaceReplace{Cause: event.Spilled, Hides: []int64{5}, Contents: []string{"short"}}})
	if m := s.Measure(); s.draft == nil || !m.Reported || m.Generation != 1 || m.Size != 500+m.Entries[1].Tokens+m.Entries[2].Tokens {
		t.Errorf("the draft is %+v, and the measure is %+v", s.draft, m)
	}
}

func TestOnlyWhatIsNeededIsCounted(t *testing.T) {
	s := afterACall(t)
	if s.Reaches(1000) || s.entries[2].Tokens != 0 {
		t.Error("tokens were counted far from the limit")
	}
	if s.Reaches(600) || !s.Reaches(540) || s.entries[0].Tokens != 0 || s.gauge.headerTokens != 0 {
		t.Errorf("near the limit, the gauge is %+v and the entries are %+v", s.gauge, s.entries)
	}
}

func TestACountThatIsTooLowIsNotBelieved(t *testing.T) {
	s := afterACall(t)
	s.Apply(event.Event{Seq: 6, Data: event.RequestStart{Bytes: 90_000}})
	s.Apply(event.Event{Seq: 7, Data: event.AssistantMessage{Usage: event.Usage{Input: 10}}})
	if size := s.Measure().Size; size < 540 {
		t.Errorf("the size is %d", size)
	}
}

// Journals hold the digests of these bytes.
func TestTheEncodingOfSummaryRequestsIsFixed(t *testing.T) {
	const head = `{"model":"m","stream":true,"stream_options":{"include_usage":true},`
	for ask, want := range map[event.SummaryRequest]string{
		{Messages: 1, Prompt: "sum"}: head + `"tools":[{"type":"function","function":{"name":"t","description":""}}],"messages":[` +
			`{"role":"system","content":"sys"},{"role":"user","content":"go"},{"role":"user","content":"sum"}],"tool_choice":"none"}`,
		{Messages: 3, Prompt: "sum", TranscriptBytes: 200}: head + `"messages":[{"role":"user","content":"<context source=\"transcript\">\n` +
			`[user]\n go\n[assistant]\n calls t {}\n[result 5 of t]\n one\n [user]\n ` + strings.Repeat("word ", 18) +
			`[…] ord word word word word word word word\n\n</context>\n\nsum"}]}`,
	} {
		r, err := afterACall(t).SummaryRequest(ask)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(r.Body()); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestATranscriptKeepsItsLimit(t *testing.T) {
	testenv.Check(t, 300, func(t *rapid.T) {
		entries := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Entry {
			text := strings.Repeat(rapid.String().Draw(t, "text"), rapid.IntRange(1, 200).Draw(t, "times"))
			return rapid.SampledFrom([]Entry{{Data: event.ToolResult{Content: text}}, {Data: Summary(text), Cause: event.Compacted}}).Draw(t, "entry")
		})).Draw(t, "entries")
		limit := rapid.IntRange(0, 4000).Draw(t, "limit")
		if text := Transcript(entries, limit); len(text) > limit || !utf8.ValidString(text) {
			t.Fatalf("%d bytes: %q", len(text), text)
		}
	})
}
