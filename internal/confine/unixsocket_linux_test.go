package confine

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestASocketWhoseOwnerHasMovedIsSearchedFor(t *testing.T) {
	root := t.TempDir()
	bind := func(name string) string {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		listener, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		return path
	}
	l := &layout{requests: map[string]access{"/": absent, root + "/shown": readable}}
	finder := &socketFinder{patience: time.Minute}
	bind("absent/a")
	bind("shown/other")
	var sockets []relativeSocket
	var want []string
	for _, name := range []string{"a", "b"} { // the second is made after the first search
		sockets, want = append(sockets, relativeSocket{"x/" + name, "none" + name}), append(want, bind("shown/x/"+name))
		if got, err := finder.search(t.Context(), sockets, l); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	if _, err := new(socketFinder).search(t.Context(), sockets, l); err == nil || !strings.Contains(err.Error(), `"x/a"`) {
		t.Errorf("with no time to search: %v", err)
	}
}
