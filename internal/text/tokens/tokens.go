// Package tokens estimates how many tokens a text takes, without a network.
package tokens

import (
	"sync"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"

	"github.com/bridle/bridle/internal/text/clip"
)

// pieceSize bounds what the encoder sees at once, since its time is quadratic
// in the length of an unbroken run.
const pieceSize = 512

// encoder uses cl100k_base, which takes half the time and memory of o200k_base
// to load. Either is only an estimate for most models.
var encoder = sync.OnceValue(func() *tiktoken.Tiktoken {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	enc, err := tiktoken.GetEncoding(tiktoken.MODEL_CL100K_BASE)
	if err != nil {
		panic("tokens: the embedded table does not load: " + err.Error())
	}
	return enc
})

// Count returns the number of tokens in text, in time linear in its length.
// Special tokens count as plain text. It is safe for concurrent use.
//
// The first call with any text loads a table, which takes about 100 ms.
func Count(text string) int {
	count := 0
	for text != "" {
		end := pieceEnd(text)
		count += len(encoder().EncodeOrdinary(text[:end]))
		text = text[end:]
	}
	return count
}

// pieceEnd returns where to cut the first piece off text. It prefers a place
// where the encoder would start a new token anyway, so that the cut adds none.
func pieceEnd(text string) int {
	if len(text) <= pieceSize {
		return len(text)
	}
	for i := pieceSize; i > pieceSize/2; i-- {
		if before, after := text[i-1], text[i]; before > ' ' && after == ' ' || before == '\n' && after > ' ' {
			return i
		}
	}
	return len(clip.Head(text, pieceSize))
}
