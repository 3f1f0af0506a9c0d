package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
	"github.com/bridle/bridle/internal/text/plainjson"
)

// record is an event as it is stored.
type record struct {
	seq  int64
	time int64 // microseconds since 1970
	kind string
	data []byte
	hash []byte
	// blobs are stored with the record. One that was read back has none.
	blobs []event.Blob
}

// newRecord makes the record that follows previous.
func newRecord(session string, previous record, at time.Time, data event.Data) (record, error) {
	if s, ok := data.(event.SessionStart); ok && strings.Contains(s.Workspace+s.Tenant+s.Principal, "\x00") {
		return record{}, errors.New("the name of a workspace, a tenant or a principal cannot hold a NUL")
	}
	encoded, err := plainjson.Marshal(data)
	if err != nil {
		return record{}, fmt.Errorf("encode %s event: %w", data.Type(), err)
	}
	r := record{
		seq: previous.seq + 1, time: at.UnixMicro(), kind: data.Type(), blobs: event.Blobs(data),
		data: bytes.ToValidUTF8(encoded, []byte("\ufffd")),
	}
	r.hash = r.sum(session, previous.hash)
	return r, checkBlobs(r.blobs)
}

// size is about how many bytes the record takes.
func (r record) size() int {
	size := len(r.data)
	for _, blob := range r.blobs {
		size += blob.Size
	}
	return size
}

// sum links a record to the one before it. It covers the blobs through their digests.
func (r record) sum(session string, previous []byte) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%x\n%s\n%d\n%d\n%s\n", previous, session, r.seq, r.time, r.kind)
	h.Write(r.data)
	return h.Sum(nil)
}

// event decodes the record. Live folds get their events this way too, so that
// they cannot see anything that a replay would not.
func (r record) event(session string) (event.Event, error) {
	data, err := event.Decode(r.kind, r.data)
	return event.Event{Session: session, Seq: r.seq, Time: time.UnixMicro(r.time).UTC(), Data: data}, err
}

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
