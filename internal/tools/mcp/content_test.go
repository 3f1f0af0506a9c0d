package mcp

import (
	"bytes"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOnlyRealImagesWithinTheBoundsAreKept(t *testing.T) {
	gif := func(rest []byte) sdk.Content {
		return &sdk.ImageContent{MIMEType: "image/claimed", Data: append([]byte("GIF89a"), rest...)}
	}
	half, small := gif(make([]byte, maxImageBytes/2)), gif(nil)
	many := make([]sdk.Content, maxImages+1)
	for i := range many {
		many[i] = small
	}
	for name, c := range map[string]struct {
		content []sdk.Content
		want    int
	}{
		"too large": {[]sdk.Content{half, half, small}, 2},
		"too many":  {many, maxImages},
		"text":      {[]sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("words")}, &sdk.ImageContent{}}, 0},
		"a secret":  {[]sdk.Content{gif([]byte("swordfish"))}, 0},
	} {
		blobs := images(&sdk.CallToolResult{Content: c.content}, strings.NewReplacer("swordfish", "***").Replace)
		if len(blobs) != c.want {
			t.Errorf("%s: %d are kept, want %d", name, len(blobs), c.want)
		}
		for _, blob := range blobs {
			if blob.MediaType != "image/gif" || !bytes.HasPrefix(blob.Data, []byte("GIF")) {
				t.Errorf("%s: a blob has the type %q", name, blob.MediaType)
			}
		}
	}
}
