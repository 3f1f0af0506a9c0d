package event

import (
	"reflect"
	"testing"

	"github.com/bridle/bridle/internal/testkit/frozen"
)

func TestFrozenEvents(t *testing.T) {
	lines := frozen.Keys("(every event)", reflect.TypeFor[envelope[Data]](), "json")
	for name, decode := range decoders {
		data, err := decode([]byte("{}"))
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, name), frozen.Keys(name, reflect.TypeOf(data), "json")...)
	}
	frozen.Check(t, "events.txt", lines)
}
