package model

import (
	"reflect"
	"testing"

	"github.com/bridle/bridle/internal/testkit/frozen"
)

func TestFrozenKeys(t *testing.T) {
	frozen.Check(t, "script-keys.txt", frozen.Keys("", reflect.TypeFor[scriptFile](), "toml"))
}
