package hook

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/base/mark"
)

// ErrBlocked says that a hook blocked a text or a change.
var ErrBlocked = errors.New("blocked")

// Err returns an [ErrBlocked] if a hook blocked the event. The subject names what
// that was about, such as "prompt".
func (o Outcome) Err(subject string) error {
	if o.Block == nil {
		return nil
	}
	return mark.As(fmt.Errorf("the %s was %s", subject, o.Block), ErrBlocked)
}
