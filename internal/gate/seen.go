package gate

import (
	"crypto/sha256"
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// SeenWhole is what [Plan.Seen] returns for a caller that knows all of a file,
// given the file's real path and content.
func SeenWhole(w workspace.Workspace, path string, data []byte) *event.FileSeen {
	seen := &event.FileSeen{Path: SeenPath(w, path), SHA256: SeenDigest(data)}
	if total := textfile.LineCount(textfile.Decode(data)); total > 0 {
		seen.Lines = []event.LineRange{{First: 1, Last: total}}
	}
	return seen
}

// SeenPath is the name under which an [event.FileSeen] records a real path.
func SeenPath(w workspace.Workspace, path string) string { return textfile.EscapeName(w.Name(path)) }

// SeenDigest is how an [event.FileSeen] records a file's content.
func SeenDigest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
