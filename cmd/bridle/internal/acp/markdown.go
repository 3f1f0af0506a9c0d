package acp

import (
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/lazy"
)

// An editor shows text as Markdown, in which what a tool, a file or a guest
// wrote could hide words, fetch an image or pass for words of Bridle's.

var markup = lazy.Regexp("[\\\\`*_\\[\\]<>&~#]")

// literal returns Markdown that shows text as it is, on one line.
func literal(text string) string { return markup().ReplaceAllString(render.Line(text), `\$0`) }

// fenced returns Markdown that shows text as it is, in a block.
func fenced(text string) string { return fence(render.Text(text)) }

var backticks = lazy.Regexp("`{3,}")

// fence puts text in a block that it cannot close.
func fence(text string) string {
	length := 3
	for _, run := range backticks().FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	mark := strings.Repeat("`", length)
	return mark + "\n" + strings.TrimSuffix(text, "\n") + "\n" + mark
}

func paragraph(markdown string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(markdown)) }
