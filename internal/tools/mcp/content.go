package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	maxResult = 1 << 20
	maxLabel  = 500
	// maxImages and maxImageBytes bound the images that are kept of one result.
	maxImages, maxImageBytes = 16, 10 << 20
)

// toolResult puts a result into words. What is not text is named, not dropped.
func toolResult(r *sdk.CallToolResult) abi.ToolResult {
	if r.NeedsInput() {
		return failure("The MCP server asks for input of its own, which Bridle does not give. Try other arguments or another tool.")
	}
	var parts []string
	// Servers are meant to repeat structured content as text, so it is only a fallback.
	structured := r.StructuredContent != nil
	for _, content := range r.Content {
		if text, ok := content.(*sdk.TextContent); ok && repeats(text.Text, r.StructuredContent) {
			structured = false
		}
		parts = append(parts, contentText(content))
	}
	if structured {
		data, _ := json.Marshal(r.StructuredContent) // it came from JSON
		parts = append(parts, string(data))
	}
	return abi.ToolResult{Content: shorten(cmp.Or(strings.Join(parts, "\n"), "(no content)"), maxResult), IsError: r.IsError}
}

// images returns the images of a result that fit the bounds. Hooks and masks see no
// blob, so it passes over one that holds a secret, and judges the media type by the bytes.
func images(r *sdk.CallToolResult, hideSecrets func(string) string) (blobs []event.Blob) {
	room := maxImageBytes
	for _, content := range r.Content {
		image, ok := content.(*sdk.ImageContent)
		if !ok || len(image.Data) > room || len(blobs) == maxImages {
			continue
		}
		mediaType, raw := http.DetectContentType(image.Data), string(image.Data)
		if strings.HasPrefix(mediaType, "image/") && hideSecrets(raw) == raw {
			blobs = append(blobs, event.NewBlob(mediaType, image.Data))
			room -= len(image.Data)
		}
	}
	return blobs
}

// repeats reports whether text says all that structured content does: it is
// JSON itself, or the content only wraps it.
func repeats(text string, structured any) bool {
	if fields, ok := structured.(map[string]any); ok && len(fields) == 1 {
		for _, value := range fields {
			if value == text {
				return true
			}
		}
	}
	return structured != nil && json.Valid([]byte(text))
}

func contentText(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return notShown("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return notShown("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return label("link to the resource "+c.URI, c.Name, c.MIMEType, c.Description)
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			return notShown("resource "+r.URI, r.MIMEType, r.Blob)
		} else if r != nil {
			return label("resource "+r.URI, r.MIMEType) + "\n" + r.Text
		}
	}
	return label("content of another kind", "not shown")
}

func notShown(what, mimeType string, data []byte) string {
	return label(what, mimeType, humanize.IBytes(uint64(len(data))), "not shown: only text can be read here")
}

func label(what string, details ...string) string {
	for _, detail := range details {
		if detail != "" {
			what += ", " + detail
		}
	}
	return "[" + shorten(what, maxLabel) + "]"
}

func progressText(p *sdk.ProgressNotificationParams) string {
	text := humanize.FtoaWithDigits(p.Progress, 2)
	if p.Total > 0 {
		text += "/" + humanize.FtoaWithDigits(p.Total, 2)
	}
	return strings.Join(strings.Fields(shorten(text+" "+p.Message, maxLabel)), " ")
}

// shorten cuts text to at most limit bytes of valid UTF-8, and says so.
func shorten(text string, limit int) string {
	if kept := clip.Head(text, limit); len(kept) < len(text) {
		text = fmt.Sprintf("%s… (%d more bytes were cut, at the limit of %d)", kept, len(text)-len(kept), limit)
	}
	return strings.ToValidUTF8(text, "")
}
