package surface

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host/event"
)

// The model of the past is a deep copy before each prompt and each undo.
func TestUndoAndRedoGiveBackTheVerySurface(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Surface
		var seq int64
		apply := func(data event.Data) {
			seq++
			s.Apply(event.Event{Seq: seq, Data: data})
		}
		expect := func(want []Entry) {
			if len(want)+len(s.Entries()) > 0 && !reflect.DeepEqual(s.Entries(), want) {
				t.Fatalf("the surface is\n%v, want\n%v", s.Entries(), want)
			}
		}
		var marks [][]Entry
		var undos []undone
		t.Repeat(map[string]func(*rapid.T){
			"prompt": func(*rapid.T) {
				marks, undos = append(marks, slices.Clone(s.Entries())), nil
				apply(event.UserMessage{Text: fmt.Sprint(seq)})
			},
			"result": func(*rapid.T) { apply(event.ToolResult{Content: fmt.Sprint(seq)}) },
			"replace": func(t *rapid.T) {
				if len(s.Entries()) == 0 {
					t.Skip()
				}
				hidden := rapid.SampledFrom(s.Entries()).Draw(t, "entry").Seq
				cause := rapid.SampledFrom([]event.Cause{event.Pruned, event.Compacted}).Draw(t, "cause")
				apply(event.SurfaceReplace{Generation: s.Generation(), Cause: cause, Hides: []int64{hidden}, Contents: []string{"short"}, Summary: "sum"})
			},
			"undo": func(t *rapid.T) {
				if len(marks) == 0 {
					t.Skip()
				}
				kept := rapid.IntRange(max(len(marks)-s.Undoable(), 0), len(marks)-1).Draw(t, "kept")
				undos = append(undos, undone{slices.Clone(s.Entries()), slices.Clone(marks[kept:])})
				apply(event.TurnUndo{Turns: make([]int, len(marks)-kept)})
				expect(marks[kept])
				marks = marks[:kept]
			},
			"redo": func(t *rapid.T) {
				if len(undos) == 0 {
					t.Skip()
				}
				last := undos[len(undos)-1]
				marks, undos = append(marks, last.marks...), undos[:len(undos)-1]
				apply(event.TurnRedo{})
				expect(last.entries)
			},
		})
	})
}
