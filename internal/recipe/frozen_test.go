package recipe

import (
	"reflect"
	"testing"

	"github.com/bridle/bridle/internal/testkit/frozen"
)

func TestFrozenKeys(t *testing.T) {
	frozen.Check(t, "recipe-keys.txt", frozen.Keys("", reflect.TypeFor[document](), "toml"))
}
