// Package instructions provides a project's AGENTS.md and CLAUDE.md files.
package instructions

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

// names are tried in this order in each folder.
var names = []string{"AGENTS.md", "CLAUDE.md"}

type provider struct {
	MaxBytes int `json:"max_bytes"`
}

// New returns the guest. Its config key is max_bytes.
func New(config sdk.Config) (sdk.Guest, error) {
	p := provider{MaxBytes: 64 << 10}
	if err := config.Decode(&p); err != nil {
		return sdk.Guest{}, err
	}
	if p.MaxBytes < 1 {
		return sdk.Guest{}, errors.New(`config: "max_bytes" must be at least 1`)
	}
	return sdk.Guest{Context: p.provide, Refresh: abi.OnChange, Needs: abi.Grants{Read: []string{"*.md"}}}, nil
}

// provide returns general instructions before specific ones. Each file that does
// not count gets an item without text, which withdraws it if it once did.
func (p provider) provide(host sdk.Host, request abi.ContextRequest) ([]abi.Item, error) {
	var items, gone []abi.Item
	for _, folder := range foldersTo(append([]string{request.Folder}, request.Touched...)) {
		item := load(host, folder)
		if item.Text != "" && !slices.ContainsFunc(items, func(seen abi.Item) bool { return seen.Text == item.Text }) {
			items = append(items, item)
		} else {
			item.ID = ""
		}
		for _, name := range names {
			if file := path.Join(folder, name); file != item.ID {
				gone = append(gone, abi.Item{ID: file})
			}
		}
	}
	p.fit(host, items, request.Folder)
	return append(items, gone...), nil
}

// fit cuts items to max_bytes, which it spends on those nearest to folder first.
func (p provider) fit(host sdk.Host, items []abi.Item, folder string) {
	nearest := make([]*abi.Item, len(items))
	for i := range items {
		nearest[i] = &items[i]
	}
	slices.SortStableFunc(nearest, func(a, b *abi.Item) int {
		return cmp.Compare(distance(folder, path.Dir(a.ID)), distance(folder, path.Dir(b.ID)))
	})
	room := p.MaxBytes
	for _, item := range nearest {
		size := len(item.Text)
		if size > room {
			kept := head(item.Text, room)
			host.Log("%s was cut to %d of its %d bytes: max_bytes is %d", item.ID, len(kept), size, p.MaxBytes)
			item.Text = strings.TrimSpace(fmt.Sprintf("%s\n\n[Cut to fit: %d of %d bytes are shown. Read %s for the rest.]", kept, len(kept), size, item.ID))
		}
		room = max(room-size, 0)
	}
}

// load returns the first of a folder's instruction files that has any text, if one has.
func load(host sdk.Host, folder string) abi.Item {
	for _, name := range names {
		file := path.Join(folder, name)
		text, err := host.Read(file)
		if err != nil && sdk.Code(err) != abi.NotFound {
			host.Log("%s was skipped: %v", file, err)
		}
		// Hooks would not know a secret whose characters have NULs between them.
		if strings.Contains(text, "\x00") {
			host.Log("%s was skipped: it has NUL bytes, so it is not text; save it as UTF-8", file)
			continue
		}
		text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
		if text != "" {
			return abi.Item{ID: file, Text: text, Relevance: 1}
		}
	}
	return abi.Item{}
}

// foldersTo lists, once each, the folders from the root down to every target.
func foldersTo(targets []string) []string {
	folders := []string{"."}
	seen := map[string]bool{}
	for _, target := range targets {
		folder := "."
		for _, name := range split(target) {
			folder = path.Join(folder, name)
			if !seen[folder] {
				seen[folder] = true
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// distance counts the steps up and down the tree between two folders.
func distance(from, to string) int {
	a, b := split(from), split(to)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return len(a) + len(b)
}

func split(folder string) []string {
	folder = path.Clean(folder)
	if folder == "." {
		return nil
	}
	return strings.Split(folder, "/")
}

// head shortens text to at most size bytes, at the end of a line if one is near.
func head(text string, size int) string {
	if i := strings.LastIndexByte(text[:size+1], '\n'); i > size/2 {
		return text[:i]
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}
