package journal

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// maxBlobBytes bounds the blobs of one event, so that it fits a line of an export.
const maxBlobBytes = 128 << 20

// Blob returns the bytes of a blob that one of a session's events names. It fails
// with [ErrDamaged] if they are missing or do not match their digest.
func (s *Store) Blob(ctx context.Context, session string, blob event.Blob) ([]byte, error) {
	found, err := query(ctx, s, sqlrow.Only[[]byte], `SELECT data FROM bridle_blobs WHERE session = $1 AND digest = $2`, session, blob.SHA256)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, s.missing(ctx, session, "blob "+blob.SHA256)
	case !matches(blob, found[0]):
		return nil, damaged(session, "blob "+blob.SHA256, "does not match its digest")
	}
	return found[0], nil
}

// VerifyBlobs checks every blob that a session's events name.
func (s *Store) VerifyBlobs(ctx context.Context, session string) error {
	return s.Read(ctx, session, func(e event.Event) error { return s.loadBlobs(ctx, e) })
}

// loadBlobs fills in the Data of the blobs that a stored event names.
func (s *Store) loadBlobs(ctx context.Context, e event.Event) (err error) {
	blobs := event.Blobs(e.Data)
	for i := 0; i < len(blobs) && err == nil; i++ {
		blobs[i].Data, err = s.Blob(ctx, e.Session, blobs[i])
	}
	return err
}

func matches(blob event.Blob, data []byte) bool {
	return len(data) == blob.Size && event.NewBlob(blob.MediaType, data).SHA256 == blob.SHA256
}

// checkBlobs refuses blobs that could not be read back, or exported.
func checkBlobs(blobs []event.Blob) error {
	size := 0
	for _, blob := range blobs {
		size += len(blob.Data)
		if !matches(blob, blob.Data) {
			return fmt.Errorf("blob %.64s comes without the bytes that match its digest", blob.SHA256)
		}
	}
	if size > maxBlobBytes {
		return fmt.Errorf("the blobs of one event are over the limit of %d MiB", maxBlobBytes>>20)
	}
	return nil
}
