package journal

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"slices"
	"strings"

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

// maxExportLine bounds the memory that one line of an export can take.
const maxExportLine = 256 << 20

// ExportReader reads what [Store.Export] wrote, once, and checks it as it goes.
type ExportReader struct {
	// Session is the ID of the exported session.
	Session string

	lines  *bufio.Scanner
	number int
	sum    hash.Hash
	// last holds each session's latest record, without its data.
	last map[string]record
	// open holds the session that is being read, after those above it.
	open []string
	// announced is the session that the line before said would start.
	announced string
}

// OpenExport reads an export's first line.
func OpenExport(from io.Reader) (*ExportReader, error) {
	x := &ExportReader{lines: bufio.NewScanner(from), sum: sha256.New(), last: map[string]record{}}
	x.lines.Buffer(nil, maxExportLine)
	var header exportHeader
	switch {
	case !x.next() && x.failure() != nil:
		return nil, x.failure()
	case json.Unmarshal(x.lines.Bytes(), &header) != nil || header.Format != exportFormat || header.Version < 1:
		return nil, errors.New(`it is not an exported session; "bridle sessions export" writes those`)
	case header.Version > exportVersion:
		return nil, fmt.Errorf("it has version %d, and this version of Bridle knows only up to %d: upgrade Bridle", header.Version, exportVersion)
	}
	x.Session, x.announced = header.Session, header.Session
	return x, nil
}

// next adds the current line to the sum, and moves on.
func (x *ExportReader) next() bool {
	x.number++
	if x.number > 1 {
		x.sum.Write(x.lines.Bytes())
		x.sum.Write([]byte{'\n'})
	}
	return x.lines.Scan()
}

// failure says why there are no more lines, unless the file has ended.
func (x *ExportReader) failure() error {
	if errors.Is(x.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB, which is the limit for an event", x.number, maxExportLine>>20)
	}
	return x.lines.Err()
}

func (x *ExportReader) damaged(what string) error {
	return fmt.Errorf("it is damaged at line %d: %s; export the session again", x.number, what)
}

// Walk gives the events to yield in the order of [Store.Walk], until that fails.
// The export is known to be whole only if Walk returns nil.
func (x *ExportReader) Walk(yield func(event.Event) error) error {
	return x.walk(func(_ record, e event.Event) error { return yield(e) }, func(Rating) error { return nil })
}

func (x *ExportReader) walk(onEvent func(record, event.Event) error, onRating func(Rating) error) error {
	for x.next() {
		var line exportLine
		err := json.Unmarshal(x.lines.Bytes(), &line)
		switch rating := line.Rating; {
		case err != nil:
			return x.damaged("the line is cut off or garbled")
		case line.End != "":
			return x.end(line.End)
		case rating == nil:
			err = x.event(line, onEvent)
		case rating.Message < 1 || rating.Message > x.last[rating.Session].seq:
			return x.damaged("a rating has no message")
		default:
			err = onRating(*rating)
		}
		if err != nil {
			return err
		}
	}
	if err := x.failure(); err != nil {
		return err
	}
	return x.damaged("its end is missing")
}

func (x *ExportReader) end(sum string) error {
	if sum != hex.EncodeToString(x.sum.Sum(nil)) || len(x.last) == 0 {
		return x.damaged("the lines before it do not match their hash")
	}
	for x.next() {
		if len(x.lines.Bytes()) > 0 {
			return x.damaged("it goes on after its end")
		}
	}
	return x.failure()
}

func (x *ExportReader) event(line exportLine, yield func(record, event.Event) error) error {
	previous := x.last[line.Session]
	r := record{seq: line.Seq, time: line.Time, kind: line.Type, data: line.Data}
	r.hash = r.sum(line.Session, previous.hash)
	if r.seq != previous.seq+1 {
		return x.damaged("an event is missing")
	}
	if hex.EncodeToString(r.hash) != line.Hash {
		return x.damaged(fmt.Sprintf("event %d does not match its hash", r.seq))
	}
	e, err := r.event(line.Session)
	if err != nil {
		return x.damaged(err.Error())
	}
	if !x.place(e) {
		return x.damaged("an event does not belong there")
	}
	r.blobs = slices.Clone(event.Blobs(e.Data))
	if !slices.EqualFunc(r.blobs, line.Blobs, matches) {
		return x.damaged(fmt.Sprintf("a blob of event %d is missing, or does not match its digest", r.seq))
	}
	for i, data := range line.Blobs {
		r.blobs[i].Data = data
	}
	x.last[line.Session] = record{seq: r.seq, hash: r.hash}
	return yield(r, e)
}

// place follows the nesting of sessions, and reports whether an event fits it.
func (x *ExportReader) place(e event.Event) bool {
	start, starts := e.Data.(event.SessionStart)
	expected := x.announced
	started, _ := e.Data.(event.AgentStart)
	x.announced = started.Session
	if starts != (e.Seq == 1) {
		return false
	}
	if starts {
		x.open = append(x.open, e.Session)
		n := len(x.open)
		return e.Session == expected && validID(e.Session) && (n == 1 || start.Parent == x.open[n-2])
	}
	for len(x.open) > 0 && x.open[len(x.open)-1] != e.Session {
		x.open = x.open[:len(x.open)-1]
	}
	return len(x.open) > 0
}

// validID reports whether an ID can be the name of a file.
func validID(id string) bool {
	return id != "" && len(id) <= 128 && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
