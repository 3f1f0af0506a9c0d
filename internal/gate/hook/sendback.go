package hook

import (
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
)

// maxSendBacks is how often pre_turn_end can send the model back to work.
const maxSendBacks = 3

// SendBack returns the message with which a block at pre_turn_end sends the model
// back to work, given how often that has happened already. An error says that the
// turn is to end unfinished instead.
func SendBack(block event.Finding, earlier int) (event.ContextMessage, error) {
	if earlier >= maxSendBacks {
		return event.ContextMessage{}, fmt.Errorf("the end of the turn is still %s", block)
	}
	return event.ContextMessage{
		Source: fold.SendBackPrefix + block.Name,
		Text:   fmt.Sprintf("The end of your turn was %s\nDeal with that, then answer again.", block),
	}, nil
}
