package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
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
	var encoded bytes.Buffer
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(data); err != nil {
		return record{}, fmt.Errorf("encode %s event: %w", data.Type(), err)
	}
	r := record{
		seq: previous.seq + 1, time: at.UnixMicro(), kind: data.Type(), blobs: event.Blobs(data),
		data: bytes.ToValidUTF8(bytes.TrimSpace(encoded.Bytes()), []byte("\ufffd")),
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
