package foreign

import (
	"maps"
	"slices"
	"strings"
)

// result is a tool's response, which may have any shape, seen as one text.
// Claude Code takes only a replacement of the same shape.
type result struct {
	response any
	// texts are what the hooks are shown, and media is encoded images and the like.
	texts, media []leaf
	// echoes are the strings of the call itself, which the model has written.
	echoes map[string]bool
}

type leaf struct {
	text string
	set  func(string)
}

func split(e *Event) *result {
	r := &result{response: e.Response, echoes: map[string]bool{"": true}}
	if _, whole := e.Response.(string); !whole {
		for _, key := range []string{"file_path", "notebook_path", "url", "old_string", "new_string", "content"} {
			if text, ok := e.Input[key].(string); ok {
				r.echoes[text] = true
			}
		}
	}
	r.walk(r.response, func(text string) { r.response = text })
	return r
}

func (r *result) walk(value any, set func(string)) {
	switch value := value.(type) {
	case string:
		if !r.echoes[value] {
			r.texts = append(r.texts, leaf{value, set})
		}
	case []any:
		for i, item := range value {
			r.walk(item, func(text string) { value[i] = text })
		}
	case object:
		// Claude Code would show the file that this names in place of a replacement.
		delete(value, "persistedOutputPath")
		delete(value, "persistedOutputSize")
		keys := slices.Sorted(maps.Keys(value))
		if i := slices.Index(keys, "stdout"); i > 0 {
			keys = slices.Insert(slices.Delete(keys, i, i+1), 0, "stdout")
		}
		for _, key := range keys {
			set := func(text string) { value[key] = text }
			switch text, isText := value[key].(string); {
			case isText && isTag(key, text):
			case isText && (key == "base64" || key == "data" && slices.Contains([]any{"image", "audio", "base64"}, value["type"])):
				r.media = append(r.media, leaf{text, set})
			default:
				r.walk(value[key], set)
			}
		}
	}
}

// isTag reports whether a field is part of a response's shape.
func isTag(key, text string) bool {
	const longest = 24
	return slices.Contains([]string{"type", "mode", "status", "mimeType", "media_type"}, key) &&
		len(text) <= longest && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_/") == ""
}

func (r *result) text() string {
	var texts []string
	for _, l := range r.texts {
		texts = append(texts, l.text)
	}
	return strings.Join(texts, "\n")
}

// replace returns the output that puts text in place of the result's. Each
// field gets its own lines back, if there are as many lines as before.
func (r *result) replace(text string) []byte {
	lines := strings.Split(text, "\n")
	if len(r.texts) == 0 || len(lines) != strings.Count(r.text(), "\n")+1 {
		return r.gather(text)
	}
	for _, l := range r.texts {
		n := strings.Count(l.text, "\n") + 1
		l.set(strings.Join(lines[:n], "\n"))
		lines = lines[n:]
	}
	return r.output()
}

// withhold returns the output that leaves nothing of the result but a reason.
func (r *result) withhold(reason string) []byte {
	for _, l := range r.media {
		l.set("")
	}
	return r.gather(reason)
}

// gather puts text in the longest field, and empties the others.
func (r *result) gather(text string) []byte {
	for _, l := range r.texts {
		l.set("")
	}
	if len(r.texts) > 0 {
		slices.MaxFunc(r.texts, func(a, b leaf) int { return len(a.text) - len(b.text) }).set(text)
	}
	return r.output()
}

func (r *result) output() []byte {
	return specific(postToolUse, object{"updatedToolOutput": r.response})
}
