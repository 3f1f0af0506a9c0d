package files

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/text/textfile"
)

var (
	errSecretReplaced = errors.New("you see only a stand-in for this secret file, and a write would destroy its real values, " +
		"so it was left as it is. Use edit on the text that you can see")
	errSecretMissed = errors.New("the real file differs from its stand-in there, so it was left as it is. " +
		"Keep old_text within one line, and leave the hidden values out")
)

// applyTo makes a change to t's text. In a secret file it can change only what the
// stand-in shows, and a failure tells nothing of the real text.
func (t target) applyTo(c change, text string) (changed string, starts []int, err error) {
	standIn, secret := t.rules.Workspace.StandIn(t.Real)
	if !secret {
		return c.apply(text)
	}
	_, shown, err := c.apply(textfile.Decode(standIn))
	if err != nil {
		return "", nil, fmt.Errorf("in the stand-in for this secret file, %w", err)
	}
	changed, starts, err = c.apply(text)
	if err != nil || len(starts) != len(shown) { // a further match would lie in a hidden value
		return "", nil, errSecretMissed
	}
	return changed, starts, nil
}
