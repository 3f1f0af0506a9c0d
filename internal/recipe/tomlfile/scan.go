package tomlfile

import (
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	maxDepth = 32
	maxKey   = 1024 // bytes, with the tables around it
)

// node is the line of one value, and of everything in it.
type node struct {
	line         int
	depth, width int // of the dotted key that leads here
	keys         map[string]*node
	items        []*node
}

// scanner finds the lines that the parser does not report. It judges no
// syntax: on text that is not TOML it merely comes to an end.
type scanner struct {
	rest string
	line int
	outline
}

// outline is what a scan finds. A line of 0 means that there is none.
type outline struct {
	root *node
	// tooFar is the line at which a key passed maxDepth or maxKey.
	tooFar int
	// garbled is the line of the first string that holds U+FFFD.
	garbled int
}

func scan(text string) outline {
	// The parser reads over one byte order mark.
	s := &scanner{rest: strings.TrimPrefix(text, "\ufeff"), line: 1}
	s.root = &node{line: 1}
	table := s.root
	for s.more() {
		switch {
		case s.take("[["):
			table = s.item(s.key(s.root))
			s.take("]]")
		case s.take("["):
			table = s.key(s.root)
			s.take("]")
		default:
			s.pair(table)
		}
	}
	return s.outline
}

func (s *scanner) pair(table *node) {
	n := s.key(table)
	if s.take("=") {
		s.value(n)
	} else {
		s.skip(1)
	}
}

// key reads a dotted key, and returns its node under n.
func (s *scanner) key(n *node) *node {
	for s.more() {
		name := s.name()
		if len(n.items) > 0 {
			n = n.items[len(n.items)-1]
		}
		if n.keys[name] == nil {
			if n.keys == nil {
				n.keys = map[string]*node{}
			}
			n.keys[name] = s.child(n, name)
		}
		n = n.keys[name]
		if !s.take(".") {
			break
		}
	}
	return n
}

func (s *scanner) name() string {
	if s.rest[0] != '"' && s.rest[0] != '\'' {
		return s.until(".=[]{},# \t\r\n")
	}
	quoted := s.quoted()
	var parsed struct{ Name string }
	if _, err := toml.Decode("Name="+quoted, &parsed); err != nil {
		return quoted
	}
	return parsed.Name
}

func (s *scanner) value(n *node) {
	switch {
	case !s.more():
	case s.take("["):
		for s.more() && !s.take("]") {
			s.value(s.item(n))
			s.take(",")
		}
	case s.take("{"):
		for s.more() && !s.take("}") {
			s.pair(n)
			s.take(",")
		}
	case s.rest[0] == '"' || s.rest[0] == '\'':
		s.quoted()
	default:
		s.skip(1)
		s.until(",]}#\n")
	}
}

// quoted reads a string of any of the four kinds, quotes included.
func (s *scanner) quoted() string {
	mark := s.rest[:1]
	if long := strings.Repeat(mark, 3); strings.HasPrefix(s.rest, long) {
		mark = long
	}
	end := len(mark)
	for end < len(s.rest) && !strings.HasPrefix(s.rest[end:], mark) {
		if s.rest[end] == '\\' && mark[0] == '"' {
			end++
		}
		end++
	}
	end += len(mark)
	// A long string may end in quotes of its own.
	for len(mark) > 1 && end < len(s.rest) && s.rest[end] == mark[0] {
		end++
	}
	line := s.line
	quoted := s.skip(end)
	if s.garbled == 0 && strings.Contains(quoted, "\ufffd") {
		s.garbled = line
	}
	return quoted
}

func (s *scanner) item(list *node) *node {
	n := s.child(list, "")
	list.items = append(list.items, n)
	return n
}

func (s *scanner) child(parent *node, name string) *node {
	n := &node{line: s.line, depth: parent.depth + 1, width: parent.width + len(name)}
	if (n.depth > maxDepth || n.width > maxKey) && s.tooFar == 0 {
		s.tooFar, s.rest = s.line, ""
	}
	return n
}

// more skips blanks and comments, and reports whether anything follows.
func (s *scanner) more() bool {
	for {
		s.skip(len(s.rest) - len(strings.TrimLeft(s.rest, " \t\r\n")))
		if !strings.HasPrefix(s.rest, "#") {
			return s.rest != ""
		}
		s.until("\r\n")
	}
}

func (s *scanner) take(token string) bool {
	if !s.more() || !strings.HasPrefix(s.rest, token) {
		return false
	}
	s.skip(len(token))
	return true
}

func (s *scanner) until(stops string) string {
	if i := strings.IndexAny(s.rest, stops); i >= 0 {
		return s.skip(i)
	}
	return s.skip(len(s.rest))
}

func (s *scanner) skip(n int) string {
	skipped := s.rest[:min(n, len(s.rest))]
	s.rest = s.rest[len(skipped):]
	s.line += strings.Count(skipped, "\n")
	return skipped
}
