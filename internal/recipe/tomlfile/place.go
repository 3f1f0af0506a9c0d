package tomlfile

import "fmt"

// Place is where a table, a key or a list's element stands in a file:
//
//	file.Key("guest").Index(1).Key("source").Errorf("no such file")
//
// The place of something absent has the line of the nearest thing around it.
type Place struct {
	file string
	path string
	line int
	node *node // nil if absent
}

// Named returns a place in no file, which messages call by a name.
func Named(name string) Place { return Place{file: name} }

// Key returns the place of a key of this table, or of a key nested in it.
func (p Place) Key(names ...string) Place {
	for _, name := range names {
		var child *node
		if p.node != nil {
			child = p.node.keys[name]
		}
		p = p.enter(child)
		if p.path != "" {
			p.path += "."
		}
		p.path += name
	}
	return p
}

// Index returns the place of a list's element or of a [[table]] entry,
// counting from 0.
func (p Place) Index(i int) Place {
	if p.node == nil || i < 0 || i >= len(p.node.items) {
		return p.enter(nil)
	}
	return p.enter(p.node.items[i])
}

func (p Place) enter(child *node) Place {
	p.node = child
	if child != nil {
		p.line = child.line
	}
	return p
}

// Exists reports whether the file has anything at this place.
func (p Place) Exists() bool { return p.node != nil }

// Path returns the dotted key, without indexes: "guest.source".
func (p Place) Path() string { return p.path }

// String returns "FILE:LINE", or a flag's name.
func (p Place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// Errorf is [fmt.Errorf] with "FILE:LINE: " in front.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}
