package cases

import (
	"reflect"
	"testing"

	"github.com/bridle/bridle/internal/testkit/frozen"
)

func TestFrozenKeys(t *testing.T) {
	frozen.Check(t, "case-keys.txt", frozen.Keys("", reflect.TypeFor[document](), "toml"))
}
