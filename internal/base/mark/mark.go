// Package mark lets an error match a sentinel without changing its text.
package mark

// As returns an error with err's text, which [errors.Is] finds to be both err and kind.
func As(err, kind error) error { return marked{err, kind} }

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }
