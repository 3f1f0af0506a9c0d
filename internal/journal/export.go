package journal

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

const (
	// ExportSuffix ends the name of an export's file.
	ExportSuffix = ".jsonl"

	// exportVersion 2 adds blobs. An export without any has version 1, which older releases read.
	exportVersion = 2
	exportFormat  = "bridle-session"
)

// exportHeader is an export's first line.
type exportHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Session string `json:"session"`
}

// exportLine is any later line: an event, a rating, or the end.
type exportLine struct {
	Session string          `json:"session,omitempty"`
	Seq     int64           `json:"seq,omitempty"`
	Time    int64           `json:"time,omitempty"`
	Type    string          `json:"type,omitempty"`
	Hash    string          `json:"hash,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	// Blobs holds the bytes of the blobs that the event names, in their order.
	Blobs [][]byte `json:"blobs,omitempty"`

	Rating *Rating `json:"rating,omitempty"`
	// End is the SHA-256 of all the lines before it.
	End string `json:"end,omitempty"`
}

// Walk is [Store.Read] that also gives the events of each sub-agent's session,
// directly after the event that starts it.
func (s *Store) Walk(ctx context.Context, id string, yield func(event.Event) error) error {
	return s.walk(ctx, id, map[string]bool{}, func(_ record, e event.Event) error { return yield(e) })
}

// walk enters no session twice: imported ones may name each other in a circle.
func (s *Store) walk(ctx context.Context, id string, entered map[string]bool, yield func(record, event.Event) error) error {
	entered[id] = true
	_, err := s.span(ctx, id, 0, math.MaxInt64, func(r record, e event.Event) error {
		started, ok := e.Data.(event.AgentStart)
		if err := yield(r, e); err != nil || !ok || entered[started.Session] {
			return err
		}
		switch child, err := s.Start(ctx, started.Session); {
		case errors.Is(err, ErrNotFound): // the process died before the sub-agent began
			return nil
		case err != nil || child.Parent != id: // a fork names the sub-agents of its original
			return err
		}
		return s.walk(ctx, started.Session, entered, yield)
	})
	return err
}

// Export writes a session as lines of JSON, in the order of [Store.Walk] and
// with its blobs and ratings. The session may be in use.
func (s *Store) Export(ctx context.Context, id string, to io.Writer) error {
	root, err := s.Session(ctx, id)
	if err != nil {
		return err
	}
	header, last := exportHeader{exportFormat, 1, id}, map[string]int64{}
	if err := s.survey(ctx, root, &header, last); err != nil {
		return err
	}
	var sessions []string
	buffered, sum := bufio.NewWriter(to), sha256.New()
	enc := json.NewEncoder(io.MultiWriter(buffered, sum))
	enc.SetEscapeHTML(false) // so that an event's data keeps its bytes
	if err := enc.Encode(header); err != nil {
		return err
	}
	err = s.walk(ctx, id, map[string]bool{}, func(r record, e event.Event) error {
		if e.Seq > last[e.Session] {
			return nil
		}
		if e.Seq == 1 {
			sessions = append(sessions, e.Session)
		}
		if err := s.loadBlobs(ctx, e); err != nil {
			return err
		}
		blobs := column(event.Blobs(e.Data), func(b event.Blob) []byte { return b.Data })
		return enc.Encode(exportLine{Session: e.Session, Seq: r.seq, Time: r.time, Type: r.kind, Hash: fmt.Sprintf("%x", r.hash), Data: r.data, Blobs: blobs})
	})
	if err != nil {
		return err
	}
	for _, session := range sessions {
		ratings, err := s.Ratings(ctx, session)
		for _, r := range ratings {
			if err == nil && r.Message <= last[session] {
				err = enc.Encode(exportLine{Rating: &r})
			}
		}
		if err != nil {
			return err
		}
	}
	if err := enc.Encode(exportLine{End: fmt.Sprintf("%x", sum.Sum(nil))}); err != nil {
		return err
	}
	return buffered.Flush()
}

// survey notes in last where a session and those of its sub-agents end now, and
// raises the header's version if one has a blob. It decodes only agent/start events.
func (s *Store) survey(ctx context.Context, session Session, header *exportHeader, last map[string]int64) error {
	last[session.ID] = session.Events
	if !s.predatesBlobs {
		found, err := query(ctx, s, sqlrow.Only[int], `SELECT 1 FROM bridle_blobs WHERE session = $1 LIMIT 1`, session.ID)
		if err != nil {
			return err
		} else if len(found) > 0 {
			header.Version = exportVersion
		}
	}
	starts, err := query(ctx, s, sqlrow.Only[[]byte], `SELECT data FROM bridle_events WHERE session = $1 AND type = 'agent/start'`, session.ID)
	for _, data := range starts {
		var started event.AgentStart
		_ = json.Unmarshal(data, &started) // the export itself finds any damage
		child, err := s.Session(ctx, started.Session)
		if err == nil && child.Parent == session.ID && last[child.ID] == 0 {
			err = s.survey(ctx, child, header, last)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return err
}
