package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxWork bounds one check, in units of about one byte looked at.
	maxWork = 64 << 20
	// stepWork is the cost of a step that takes constant time.
	stepWork = 64
	// maxCalls bounds the stack.
	maxCalls = 16 * maxDepth
)

var errTooCostly = errors.New("they take too long to check: the tool's schema loops, or is too intricate for arguments of this size")

// problem is how a value fails a schema. Its text is put together only if it
// is read, since most problems are those of alternatives that do not apply.
type problem struct {
	// path leads to the value, innermost step first.
	path   []string
	format string
	args   []any
}

func fail(format string, args ...any) *problem { return &problem{format: format, args: args} }

// in notes the key or index under which the problem lies.
func (p *problem) in(step string) *problem {
	if p != nil {
		p.path = append(p.path, step)
	}
	return p
}

func (p *problem) Error() string {
	var text strings.Builder
	for i, step := range slices.Backward(p.path) {
		separator := "."
		if i == 0 {
			separator = ": "
		}
		fmt.Fprintf(&text, "%.80s%s", step, separator)
	}
	fmt.Fprintf(&text, p.format, p.args...)
	return text.String()
}

// later is a part of a problem's text that is costly to make.
type later func() string

func (l later) String() string { return l() }

// checker is one pass over a call's arguments.
type checker struct {
	*Schema
	fuel, calls int
	// fatal ends the pass, whichever alternative it arose in.
	fatal error
	// unchecked counts what was passed without a check. A result that rests on
	// one of those must not be turned into a refusal, as not and oneOf would.
	unchecked          int
	dropNulls, dropped bool
}

// spend takes fuel, and reports whether the pass can go on.
func (c *checker) spend(work int) bool {
	c.fuel -= work
	if c.fatal == nil && (c.fuel < 0 || c.calls > maxCalls) {
		c.fatal = errTooCostly
	}
	return c.fatal == nil
}

// check returns the first problem of a value, or nil. After a fatal error its
// result means nothing.
func (c *checker) check(n *node, value any) *problem {
	if !c.spend(stepWork) || n == nil {
		return nil
	}
	c.calls++
	defer func() { c.calls-- }()
	if n.DynamicRef != "" || n.UnevaluatedProperties != nil || n.UnevaluatedItems != nil {
		c.unchecked++
	}
	if p := c.checkValue(n, value); p != nil {
		return p
	}
	if n.Ref != "" && c.spend(len(n.Ref)) {
		if p := c.check(c.refs[n.Ref], value); p != nil {
			return p
		}
	}
	for _, sub := range n.AllOf {
		if p := c.check(sub, value); p != nil {
			return p
		}
	}
	return c.checkChoices(n, value)
}

func (c *checker) checkChoices(n *node, value any) *problem {
	if _, p := c.fitting(n.AnyOf, value); p != nil {
		return p
	}
	if sure, p := c.fitting(n.OneOf, value); p != nil {
		return p
	} else if sure > 1 {
		return fail("fits more than one of the alternatives")
	}
	if n.Not != nil {
		if p, sure := c.try(n.Not, value); p == nil && sure {
			return fail("is not allowed")
		}
	}
	if n.If != nil {
		if p, sure := c.try(n.If, value); p != nil {
			return c.check(n.Else, value)
		} else if sure {
			return c.check(n.Then, value)
		}
	}
	return nil
}

// try checks a value without changing it, and says whether all was checked.
func (c *checker) try(n *node, value any) (p *problem, sure bool) {
	before, dropNulls := c.unchecked, c.dropNulls
	c.dropNulls = false
	p = c.check(n, value)
	c.dropNulls = dropNulls
	return p, c.unchecked == before
}

// fitting counts the alternatives that a value surely fits. If it fits none,
// the problem is that of the one which it got furthest into.
func (c *checker) fitting(alternatives []*node, value any) (sure int, nearest *problem) {
	fits := len(alternatives) == 0
	for _, n := range alternatives {
		p, checked := c.try(n, value)
		switch {
		case p == nil && checked:
			sure, fits = sure+1, true
		case p == nil:
			fits = true
		case nearest == nil || len(p.path) > len(nearest.path):
			nearest = p
		}
	}
	if fits {
		return sure, nil
	}
	if len(nearest.path) == 0 && len(alternatives) > 1 {
		nearest = fail("fits none of the alternatives (the first: %.300v)", nearest)
	}
	return 0, nearest
}
