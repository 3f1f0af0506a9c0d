package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

const (
	maxTools       = 256
	maxDescription = 4 << 10
	// maxName is the longest name that providers take.
	maxName = 64
)

// adopt turns a server's list into tools for the gate. They are sorted, so that
// a restart does not change the request and lose the provider's cache.
func (s *Server) adopt(listed []*sdk.Tool) (tools []*gate.Tool, problems []string) {
	if len(listed) > maxTools {
		listed, problems = listed[:maxTools], []string{fmt.Sprintf("only its first %d tools are offered", maxTools)}
	}
	taken := map[string]bool{}
	for _, t := range listed {
		name := toolName(s.spec.Name, t.Name)
		tool, err := s.tool(name, t)
		if err == nil && taken[name] {
			err = fmt.Errorf("tool %q: an earlier one has that name", name)
		}
		if err != nil {
			problems = append(problems, "left out "+shorten(err.Error(), maxError))
			continue
		}
		tools = append(tools, tool)
		taken[name] = true
	}
	slices.SortFunc(tools, func(a, b *gate.Tool) int { return strings.Compare(a.Spec().Name, b.Spec().Name) })
	return tools, problems
}

func sameTools(a, b []*gate.Tool) bool {
	return slices.EqualFunc(a, b, func(a, b *gate.Tool) bool { return reflect.DeepEqual(a.Spec(), b.Spec()) })
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// toolName returns the name that the model and the rules know. An alias depends
// on nothing but the two names, so a rule keeps its meaning when the list changes.
func toolName(server, tool string) string {
	prefix := rule.MCPPrefix + server + "__"
	name := prefix + unsafeInName.ReplaceAllString(tool, "_")
	if name == prefix+tool && len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(tool))
	suffix := fmt.Sprintf("_%x", sum[:3])
	return name[:min(len(name), maxName-len(suffix))] + suffix
}

func (s *Server) tool(name string, t *sdk.Tool) (*gate.Tool, error) {
	if t.Name == "" {
		return nil, errors.New("a tool with no name")
	}
	schema, err := json.Marshal(t.InputSchema)
	if err != nil {
		return nil, err
	}
	spec := abi.ToolSpec{Name: name, Description: shorten(cmp.Or(t.Description, t.Title), maxDescription), InputSchema: schema}
	// Never ReadOnly, since a server's own claim to be read-only cannot be trusted.
	return gate.NewTool(spec, gate.Traits{Guest: "mcp:" + s.spec.Name}, func(_ *rule.Set, args json.RawMessage) (gate.Plan, error) {
		var images []event.Blob
		var used atomic.Pointer[conn]
		run := func(ctx context.Context) (result abi.ToolResult) {
			c, err := s.connection(ctx)
			if err != nil {
				return failure("The call was not sent, as the MCP server %q is not running: %v", s.spec.Name, err)
			}
			used.Store(c)
			result, images = c.use(ctx, t.Name, args)
			return result
		}
		shields := func(path string) bool {
			c := used.Load()
			return c != nil && c.shields(path)
		}
		// The server has the rules of the session that started it, also when a sub-agent calls.
		now := standingOf(s.spec, s.opts.Rules())
		return gate.Plan{Run: run, Opaque: now.writes, Confined: now.confined, Shields: shields, Blobs: func() []event.Blob { return images }}, nil
	})
}

// use makes a call, and returns its result in words, and the images that came with it.
func (c *conn) use(ctx context.Context, tool string, args json.RawMessage) (answer abi.ToolResult, blobs []event.Blob) {
	late := fmt.Errorf("no answer came within %s (timeout)", c.spec.Timeout)
	bounded, cancel := c.clock.WithTimeoutCause(ctx, c.spec.Timeout, late)
	defer cancel()
	done := c.audience.join(bounded)
	result, err := c.call(bounded, tool, args, throttled(func(text string) { gate.Progress(ctx, text) }))
	done()
	if errors.Is(err, late) {
		c.fit() // so that a stuck server is stopped now, and not at its next call
	}
	if err == nil {
		answer, blobs = toolResult(result), images(result, c.vars.hideSecrets)
	} else {
		answer = failure("The call to the MCP server %q failed, and may or may not have taken effect: %v", c.spec.Name, err)
	}
	var failed string
	if answer.IsError {
		failed = answer.Content
	}
	answer.Content = c.vars.hideSecrets(withHints(answer.Content, c.hints(failed)))
	return answer, blobs
}

// throttled passes on a call's first few reports, and then one a second.
func throttled(report func(text string)) func(text string) {
	const burst = 10
	var count int
	var last time.Time
	return func(text string) {
		count++
		if count <= burst || time.Since(last) >= time.Second {
			last = time.Now()
			report(text)
		}
	}
}

func failure(format string, args ...any) abi.ToolResult {
	return abi.ToolResult{Content: fmt.Sprintf(format, args...), IsError: true}
}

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
