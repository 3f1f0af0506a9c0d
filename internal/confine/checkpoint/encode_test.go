package checkpoint

import (
	"slices"
	"testing"
)

func FuzzStoredLists(f *testing.F) {
	file := Version{Held: copied, Mode: 0o644, Size: 1, ID: idOf([]byte("a")), Modified: 2, Changed: 3, Inode: 4, Settled: true}
	f.Add(appendItem(nil, "d/a\xff", storedChange{Before: file, Hidden: true}))
	f.Add(appendItem(nil, "a", file))
	f.Add(encodeChanges([]Change{{Path: "a", After: file}}))
	f.Fuzz(func(t *testing.T, list []byte) {
		_, _ = decodeChanges(list)
		_ = decodeItems(list, func(string, Version) {})
		all, err := decodeChanges(compress(list))
		if err != nil {
			return
		}
		Items(all)
		again, err := decodeChanges(encodeChanges(all))
		if err != nil || !slices.Equal(again, all) {
			t.Fatalf("%v came back as %v, %v", all, again, err)
		}
	})
}
