package dotenv

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
)

// value is a text that a secret file holds.
type value struct {
	key  string
	from []*file
	// commit is HEAD as the value was first met. What a command adds to git later makes nothing public.
	commit string
	// public says that it is no secret after all. That is checked when a result first holds it.
	checked, public bool
}

func (k *Keeper) hide(e entry, from *file, commit string) {
	for _, piece := range pieces(e) {
		if k.values[piece] == nil {
			k.values[piece] = &value{key: cmp.Or(e.key, "dotenv"), commit: commit}
		}
		if v := k.values[piece]; !slices.Contains(v.from, from) {
			v.from = append(v.from, from)
		}
	}
}

// Mask returns the text of an event with each hidden value replaced by its marker.
func (k *Keeper) Mask(ctx context.Context, ev abi.Hook) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refreshFor(ctx, ev)
	var found []string
	for text, v := range k.values {
		if strings.Contains(ev.Text, text) && k.masks(text, v) {
			found = append(found, text)
		}
	}
	if len(found) == 0 {
		return ev.Text
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) // one may start another
	var pairs []string
	for _, text := range found {
		pairs = append(pairs, text, marker(k.values[text].key))
	}
	return strings.NewReplacer(pairs...).Replace(ev.Text)
}

// refreshFor reads the secret files whose values could be in an event's text. A search
// of the workspace is slow, so it is left for calls that may have met any file.
func (k *Keeper) refreshFor(ctx context.Context, ev abi.Hook) {
	var written []string
	for _, e := range ev.Effects {
		if e.Kind == abi.Write {
			written = append(written, k.workspace.From(k.workspace.Root, e.Path))
		}
	}
	namesItsFiles := len(ev.Effects) > 0 && !slices.ContainsFunc(ev.Effects, func(e abi.Effect) bool { return e.Kind != abi.Read && e.Kind != abi.Write })
	if len(written) > 0 || !namesItsFiles {
		k.recordCall(string(ev.Args))
	}
	// If a command was brief, the search for its sandbox is still fresh.
	justSearched := ev.Tool == "shell" && time.Since(k.mounted) < 250*time.Millisecond
	if !k.scanned || ev.Event == abi.PreToolResult && !namesItsFiles && !justSearched {
		k.scan(ctx)
	} else {
		k.refreshAmong(written)
	}
}

func (k *Keeper) masks(text string, v *value) bool {
	if !v.checked {
		v.checked = true
		// The system text names the workspace, and most paths in results start with it.
		v.public = strings.Contains(k.workspace.Dir, text) || k.inCommit(v.commit, text, v.from[0])
	}
	return !v.public && !slices.ContainsFunc(v.from, func(f *file) bool { return k.opened(f.path) })
}

var unquote = strings.NewReplacer(`\`, "", `"`, "", "'", "", "`", "")

// recordCall notes a call's arguments, if they may have put settings in a .env file.
func (k *Keeper) recordCall(args string) {
	const kept, longest = 8, 64 << 10
	if strings.Contains(args, ".env") && len(args) < longest {
		k.recentCalls = append(k.recentCalls[max(0, len(k.recentCalls)-kept+1):], unquote.Replace(args))
	}
}

// modelWrote reports whether the model had spelt an entry out before a file had
// it. The first answer holds, so that the model cannot guess at a value.
func (k *Keeper) modelWrote(e entry) bool {
	id := [2]string{e.key, e.value}
	if _, met := k.known[id]; !met {
		k.known[id] = slices.ContainsFunc(k.recentCalls, func(args string) bool {
			return strings.Contains(args, unquote.Replace(strings.TrimSpace(e.head+e.value)))
		})
	}
	return k.known[id]
}
