package foreign

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// call is a call of one of Bridle's tools that stands for the agent's call, or
// for a part of it.
type call struct {
	tool string
	args object
	// from is the object in the agent's input that gave the arguments, and fields
	// has their names there. An argument that it lacks cannot be rewritten.
	from   object
	fields fields
	// verbatim says that the arguments are from itself.
	verbatim bool
}

// fields maps Bridle's names of arguments to the agent's.
type fields map[string]string

// mapped returns a call whose arguments are the fields of from, and the fixed ones.
func mapped(tool string, from object, names fields, fixed object) call {
	args := object{}
	maps.Copy(args, fixed)
	for ours, theirs := range names {
		if value := from[theirs]; value != nil {
			args[ours] = value
		}
	}
	return call{tool: tool, args: args, from: from, fields: names}
}

// calls returns what an event's call comes to: at least one call. A tool that
// is not known here stays as it is.
func (e *Event) calls() ([]call, error) {
	in := e.Input
	one := func(tool string, names fields, fixed object) ([]call, error) {
		return []call{mapped(tool, in, names, fixed)}, nil
	}
	switch e.Tool {
	case "Bash", "PowerShell", "Monitor":
		command, _ := in["command"].(string)
		patched, err := patchesInShell(command)
		return append([]call{mapped("shell", in, fields{"command": "command", "background": "run_in_background"}, nil)}, patched...), err
	case "apply_patch":
		patch, _ := in["command"].(string)
		return patchCalls(patch, "")
	case "Read":
		return one("read", fields{"path": "file_path", "offset": "offset", "limit": "limit"}, nil)
	case "NotebookRead":
		return one("read", fields{"path": "notebook_path"}, nil)
	case "LSP":
		return one("read", fields{"path": "filePath"}, nil)
	case "view_image":
		return one("read", fields{"path": "path"}, nil)
	case "Write":
		return one("write", fields{"path": "file_path", "content": "content"}, nil)
	case "NotebookEdit":
		return one("write", fields{"path": "notebook_path", "content": "new_source"}, object{"content": ""})
	case "Edit":
		return []call{edit(in, fields{"path": "file_path"}, nil)}, nil
	case "MultiEdit":
		return multiEdit(in)
	case "Grep":
		return one("grep", fields{"pattern": "pattern", "path": "path", "glob": "glob"}, nil)
	case "Glob":
		return one("glob", fields{"pattern": "pattern", "path": "path"}, nil)
	case "LS":
		return one("glob", fields{"path": "path"}, object{"pattern": "*"})
	case "WebFetch":
		return one("http", fields{"url": "url"}, object{"method": "GET"})
	}
	return []call{{tool: e.Tool, args: maps.Clone(in), from: in, verbatim: true}}, nil
}

// edit maps one replacement. With no old text it makes a file.
func edit(from object, names fields, fixed object) call {
	if from["old_string"] == "" {
		names["content"] = "new_string"
		return mapped("write", from, names, fixed)
	}
	maps.Copy(names, fields{"old_text": "old_string", "new_text": "new_string", "replace_all": "replace_all"})
	return mapped("edit", from, names, fixed)
}

func multiEdit(in object) (calls []call, err error) {
	edits, _ := in["edits"].([]any)
	if len(edits) > maxParts {
		return nil, fmt.Errorf("MultiEdit has more than %d edits; split it", maxParts)
	}
	for _, each := range edits {
		from, _ := each.(object) // the gate refuses an edit with no texts
		calls = append(calls, edit(from, fields{}, object{"path": in["file_path"]}))
	}
	if len(calls) == 0 {
		return nil, errors.New("MultiEdit has no edits")
	}
	return calls, nil
}

// rewrite puts a hook's arguments into the agent's input, and leaves the
// input's other fields as they are.
func (c call) rewrite(rewritten []byte) error {
	var args object
	if err := decode(rewritten, &args); err != nil {
		return err
	}
	if c.verbatim {
		clear(c.from)
		maps.Copy(c.from, args)
		return nil
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(args)), slices.Sorted(maps.Keys(c.args))) {
		theirs, carried := c.fields[name]
		switch value := args[name]; {
		case reflect.DeepEqual(value, c.args[name]):
		case !carried:
			return fmt.Errorf("cannot take a change of %q from a hook", name)
		case value == nil:
			delete(c.from, theirs)
		default:
			c.from[theirs] = value
		}
	}
	return nil
}
