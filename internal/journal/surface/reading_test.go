package surface

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
)

func TestReading(t *testing.T) {
	type past = []event.Data
	words := func(n int) event.Data { return event.UserMessage{Text: strings.Repeat(" words", n)} }
	read := func(n int) event.Data {
		return event.AssistantMessage{Text: "ok", Usage: event.Usage{Input: n, Output: 1}}
	}
	thought := event.AssistantMessage{Reasoning: strings.Repeat(" hm", 3000), Usage: event.Usage{Input: 1000, Output: 3000}}
	for name, test := range map[string]struct {
		past  past
		usage event.Usage
		want  Reading
	}{
		"all of it":                     {past{words(5000)}, event.Usage{Input: 5010}, Reading{}},
		"a round number by chance":      {past{words(4200)}, event.Usage{Input: 4096}, Reading{}},
		"a more sparing tokenizer":      {past{words(50_000)}, event.Usage{Input: 38_000}, Reading{}},
		"another script":                {past{event.UserMessage{Text: strings.Repeat("नमस्ते दुनिया ", 1500)}}, event.Usage{Input: 4500}, Reading{}},
		"old reasoning is dropped":      {past{words(1000), thought, words(500), read(4500), words(500)}, event.Usage{Input: 2020}, Reading{}},
		"what is cached is not counted": {past{words(9000)}, event.Usage{Input: 2000, Cached: 2000}, Reading{}},
		"no window is that small":       {past{words(9000)}, event.Usage{Input: 10}, Reading{Short: true}},

		"cut to the window":        {past{words(5000)}, event.Usage{Input: 4095}, Reading{true, 4095}},
		"cut to an odd size":       {past{words(50_000)}, event.Usage{Input: 3000}, Reading{true, 3000}},
		"cut by a little":          {past{words(4000), read(4050), words(300)}, event.Usage{Input: 4096}, Reading{true, 4096}},
		"old messages are dropped": {past{words(3800), read(3850), words(500)}, event.Usage{Input: 3700}, Reading{true, 3850}},
		"cut once more":            {past{words(4000), event.SurfaceWindow{Tokens: 4096, Cut: true}}, event.Usage{Input: 4096}, Reading{true, 4096}},
	} {
		s := Surface{NewEncoder: RealEncoder}
		s.Apply(event.Event{Data: event.RequestHeader{Encoding: Encoding, Endpoint: "http://model.test"}})
		for _, data := range test.past {
			s.Apply(event.Event{Data: data})
		}
		request, err := s.Request()
		if err != nil {
			t.Fatal(err)
		}
		s.Apply(event.Event{Data: event.RequestStart{Bytes: request.Len()}})
		if got := s.Reading(test.usage, nil); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
