package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/internal/recipe/knowledgefile"
)

func TestCheckFindsEveryChangeToAPackage(t *testing.T) {
	data := knowledgefile.Encode("a", "1", []knowledgefile.Document{{Path: "deploy.md", Text: []byte("Ship on Tuesdays.")}})
	p, err := knowledgefile.Parse(data, digest(data))
	if err != nil {
		t.Fatal(err)
	}
	fsys := fstest.MapFS{
		"same": {Data: data}, "short": {Data: data[:len(data)-1]}, "empty": {}, "pipe": {Mode: fs.ModeNamedPipe},
		"long": {Data: fmt.Appendf(nil, "%s\n", data)}, "other": {Data: bytes.Replace(data, []byte("Tues"), []byte("Thur"), 1)},
	}
	check := func(name string) error { return Knowledge{Package: p, file: location{fsys: fsys, path: name}}.Check() }
	for name, want := range map[string]error{
		"same": nil, "gone": fs.ErrNotExist,
		"short": errPackageChanged, "empty": errPackageChanged, "long": errPackageChanged, "other": errPackageChanged,
	} {
		if err := check(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	if err := check("pipe"); !strings.Contains(fmt.Sprint(err), "not a regular file") {
		t.Errorf("a pipe: got %v", err)
	}
}
