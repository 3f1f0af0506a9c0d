package catalog

import (
	"reflect"
	"testing"

	"github.com/bridle/bridle/internal/testkit/frozen"
)

func TestFrozenKeys(t *testing.T) {
	frozen.Check(t, "server-keys.txt", frozen.Keys("", reflect.TypeFor[Config](), "toml"))
}
