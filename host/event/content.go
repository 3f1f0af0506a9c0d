package event

import (
	"crypto/sha256"
	"fmt"
)

// Blob is a part of some content that is not text, such as an image. An event
// names it by its digest, and the journal keeps its bytes beside the session.
type Blob struct {
	// SHA256 is the digest of the bytes, in hex, and Size their number.
	SHA256    string `json:"sha256"`
	Size      int    `json:"size"`
	MediaType string `json:"media_type"`
	// Data holds the bytes on their way into the journal. It is nil in an [Event].
	Data []byte `json:"-"`
}

// NewBlob returns the blob that holds data.
func NewBlob(mediaType string, data []byte) Blob {
	return Blob{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Size: len(data), MediaType: mediaType, Data: data}
}

// Blobs returns the blobs that an event names.
func Blobs(data Data) []Blob {
	result, _ := data.(ToolResult)
	return result.Blobs
}

// ContextMessage is text for the model that is neither the user's nor a
// call's result. The model sees it in a frame that names its source.
type ContextMessage struct {
	Source string `json:"source"`
	ID     string `json:"id,omitempty"`
	Text   string `json:"text"`
	// Queued is the number of the [InputQueued] event, if this is an inject.
	Queued int64 `json:"queued,omitempty"`
}

// SkillLoad says that a skill is loaded for the rest of the session.
type SkillLoad struct {
	Name string `json:"name"`
	// Dir is the folder of its other files, which may be read from now on.
	Dir string `json:"dir,omitempty"`
	// Text is its body, as the hooks left it.
	Text string `json:"text"`
}

// KnowledgeBind binds the session permanently to one version of a knowledge package.
type KnowledgeBind struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
	// Source is the package's file, as it was called then.
	Source string `json:"source"`
}
