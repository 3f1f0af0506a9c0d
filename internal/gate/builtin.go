package gate

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate/schema"
)

// BuiltIn makes one of Bridle's own tools. Its schema comes from the struct
// Args, as [schema.For] describes:
//
//	type readArgs struct {
//		Path  string `json:"path" minLength:"1"`
//		Limit int    `json:"limit,omitempty" minimum:"0" description:"Number of lines"`
//	}
//
// The schema is derived at its first use, once for each type, so a tool is
// cheap to make. That use panics if Args or its tags are wrong.
func BuiltIn[Args any](name, description string, traits Traits, plan Planner[Args]) *Tool {
	derive, _ := derivations.LoadOrStore(reflect.TypeFor[Args](), sync.OnceValue(func() *schema.Schema {
		derived, err := schema.For[Args]()
		if err != nil {
			panic(fmt.Errorf("tool %q: %w", name, err))
		}
		return derived
	}))
	return newTool(abi.ToolSpec{Name: name, Description: description}, traits, derive.(func() *schema.Schema), plan)
}

// derivations maps a type of arguments to the function that returns its schema.
var derivations sync.Map
